// Encodes straight from the caller's arrays into the bytes object that is returned.
#include "kernels/_runtime/binding.h"

#include <sys/mman.h>

#include <optional>
#include <vector>

#include "kernels/_runtime/threads/thread_pool.h"
#include "kernels/summary/encoder.h"
#include "kernels/summary/indirect_tags.h"

namespace kernels {
namespace {

// An array of any dtype and strides, pinned while this lives. Axes that follow on in memory are joined.
class PinnedArray {
 public:
  explicit PinnedArray(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_STRIDES) != 0) throw nb::python_error();
    for (int axis = 0; axis < view_.ndim; ++axis) {
      const int64_t length = view_.shape[axis], stride = view_.strides[axis];
      size_ *= length;
      if (length <= 1) continue;
      if (stride > 0) highest_offset_ += (length - 1) * stride;
      if (shape_[last_] > 1 && strides_[last_] != length * stride) shape_[++last_] = 1;
      shape_[last_] *= length;
      strides_[last_] = stride;
    }
  }
  ~PinnedArray() { PyBuffer_Release(&view_); }
  PinnedArray(const PinnedArray&) = delete;
  PinnedArray& operator=(const PinnedArray&) = delete;

  int64_t size() const { return size_; }
  Strided strided() const {
    const char* data = static_cast<const char*>(view_.buf);
    return {data, data + highest_offset_ + view_.itemsize, view_.itemsize, last_ + 1, shape_, strides_};
  }

 private:
  Py_buffer view_;
  int64_t size_ = 1;
  int64_t highest_offset_ = 0;
  int last_ = 0;
  int64_t shape_[PyBUF_MAX_NDIM] = {1};
  int64_t strides_[PyBUF_MAX_NDIM] = {};
};

constexpr int64_t kHugePageBytes = 2 << 20;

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
    std::optional<nb::gil_scoped_release> released;
    if (tags.kind != Tags::kIndirect) released.emplace();
    parallel_for(count(), [&](int64_t i) { task(i, i * length_, std::min(elements_, (i + 1) * length_)); });
  }

 private:
  static constexpr int64_t kLeastLength = 16384;  // less is done before another thread has woken
  static constexpr int64_t kPerThread = 4;        // few, so that threads seldom wait on the same huge page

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

// Returns (summary or None, bytes counted, position of the first bad tag or -1).
nb::tuple scalar_summary(nb::handle tag_array, char tag_kind, nb::handle value_array, char value_type,
                         int64_t max_bytes) {
  const PinnedArray pinned_tags(tag_array), pinned_values(value_array);
  if (pinned_tags.size() != pinned_values.size()) throw std::invalid_argument("tags and values differ in size");
  const Values values{pinned_values.strided(), value_type};
  Tags tags{pinned_tags.strided(), Tags::kIndirect, resolve_objects, nullptr};
  if (tag_kind == 'S') tags.kind = Tags::kPaddedBytes;
  if (tag_kind == 'U') tags.kind = Tags::kPaddedUcs4;
  std::optional<StringStorage> storage;
  if (tag_kind == 'T') {
    tags.resolve = StringStorage::resolve;
    tags.context = &storage.emplace(tag_array.attr("dtype"));
  }

  Measurement found;
  const nb::object summary = encode(tags, values, pinned_tags.size(), max_bytes, found);
  storage.reset();  // making a tuple can start a garbage collection, which may need the lock
  return nb::make_tuple(summary, found.bytes, found.bad_tag);
}

}  // namespace

NB_MODULE(_native_summary, module) { module.def("scalar_summary", scalar_summary); }

}  // namespace kernels
