// Encodes straight from the caller's arrays into the bytes object that is returned, and reads event records.
#include "kernels/_runtime/binding.h"

#include <sys/mman.h>

#include <optional>
#include <vector>

#include "kernels/_runtime/threads/thread_pool.h"
#include "kernels/summary/arguments.h"
#include "kernels/summary/events.h"
#include "kernels/summary/indirect_tags.h"

namespace kernels {
namespace {

constexpr int64_t kHugePageBytes = 2 << 20;
constexpr int64_t kShortestElementBytes = 7;

// The result must be a bytes object, so it cannot come from the buffer pool. Faulting it in 4 KiB at a time
// would cost more than filling it.
nb::object uninitialised_bytes(int64_t size) {
  nb::object bytes = nb::steal(PyBytes_FromStringAndSize(nullptr, size));
  if (!bytes) throw nb::python_error();
#if defined(MADV_HUGEPAGE)
  const auto start = reinterpret_cast<intptr_t>(PyBytes_AS_STRING(bytes.ptr()));
  const intptr_t first = round_up(start, kHugePageBytes), last = (start + size) / kHugePageBytes * kHugePageBytes;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
  return bytes;
}

// The elements, cut into ranges that threads take in turn.
class Ranges {
 public:
  explicit Ranges(int64_t elements)
      : elements_(elements), length_(std::max(kLeastLength, ceil_div(elements, kPerThread * num_threads()))) {}

  int64_t count() const { return ceil_div(elements_, length_); }

  // Calls `task(index, begin, end)` for each range. Indirect tags keep the GIL: it is what stops other
  // threads from freeing their text.
  template <class Task>
  void run(const Tags& tags, const Task& task) const {
    std::optional<ReleasedGil> released;
    const bool is_brief = elements_ <= kReleaseGilFromBytes / std::max<int64_t>(tags.array.item_bytes, 1);
    if (tags.kind != Tags::kIndirect && !is_brief) released.emplace();
    if (count() == 1) return task(0, 0, elements_);
    parallel_for(count(), [&](int64_t i) { task(i, i * length_, std::min(elements_, (i + 1) * length_)); });
  }

 private:
  static constexpr int64_t kLeastLength = 16384;  // less is done before another thread has woken
  static constexpr int64_t kPerThread = 4;        // few, so that threads seldom wait on the same huge page
  static constexpr int64_t kReleaseGilFromBytes = 64 << 10;

  int64_t elements_;
  int64_t length_;
};

// Returns no summary if `found` shows a bad tag or too many bytes.
nb::object encode(const Tags& tags, const Values& values, int64_t count, int64_t max_bytes, Measurement& found) {
  const Ranges ranges(count);
  std::vector<Measurement> measured(ranges.count());
  std::atomic<int64_t> bytes_left{max_bytes};
  ranges.run(tags, [&](int64_t i, int64_t begin, int64_t end) {
    measured[i] = KERNELS_DISPATCH(measure_summary)(tags, begin, end, bytes_left);
    bytes_left -= measured[i].bytes;
  });

  found = {0, -1};
  std::vector<int64_t> offsets{0};
  for (const Measurement& range : measured) {
    found = {found.bytes + range.bytes, range.bad_tag};
    if (found.bad_tag >= 0 || found.bytes > max_bytes) return nb::none();
    offsets.push_back(found.bytes);
  }

  nb::object summary = uninitialised_bytes(found.bytes);
  char* out = PyBytes_AS_STRING(summary.ptr());
  std::atomic<bool> filled{true};
  ranges.run(tags, [&](int64_t i, int64_t begin, int64_t end) {
    if (!KERNELS_DISPATCH(write_summary)(tags, values, begin, end, out + offsets[i], out + offsets[i + 1])) {
      filled = false;
    }
  });
  if (!filled) throw std::runtime_error("the tags changed while they were being encoded");
  return summary;
}

// Takes the caller's arguments as they are: with cold caches, checking them in Python costs more than encoding
// thousands. Returns None for those that need converting or are invalid, and the members of `Measurement` for a
// bad tag or too many bytes.
nb::object scalar_summary(nb::handle tag_argument, nb::handle value_argument, int64_t max_bytes) {
  Items tag_items(tag_argument), value_items(value_argument);
  if (!tag_items.has_shape_of(value_items) || tag_items.size() > max_bytes / kShortestElementBytes) return nb::none();
  const char kind = tag_kind(tag_items), type = value_type(value_items);
  if (!kind || !type) return nb::none();

  Tags tags{tag_items.strided(), Tags::kIndirect, resolve_objects, nullptr};
  if (kind == 'S') tags.kind = Tags::kPaddedBytes;
  if (kind == 'U') tags.kind = Tags::kPaddedUcs4;
  std::optional<StringStorage> storage;
  if (kind == 'T') {
    tags.resolve = StringStorage::resolve;
    tags.context = &storage.emplace(tag_argument.attr("dtype"));
  }

  Measurement found;
  const nb::object summary = encode(tags, {value_items.strided(), type}, tag_items.size(), max_bytes, found);
  storage.reset();  // making a tuple can start a garbage collection, which may need the lock
  return summary.is_none() ? nb::make_tuple(found.bytes, found.bad_tag) : summary;
}

// Returns the members of `Progress`.
nb::tuple read(nb::handle records, nb::type_object scalar_type, nb::list scalars, nb::set scalar_tags) {
  const size_t size = nb::len(records);
  const ArrayBytes bytes(records, size);
  const Progress progress = read_records({bytes.data<char>(), size}, scalar_type, scalars, scalar_tags);
  return nb::make_tuple(progress.sound_bytes, progress.wanted_bytes);
}

}  // namespace

NB_MODULE(_native_summary, module) {
  numpy::import_api();
  module.def("scalar_summary", scalar_summary, nb::arg().none(), nb::arg().none(), nb::arg());
  module.def("read_records", read);
}

}  // namespace kernels
