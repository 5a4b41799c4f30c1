// Encodes straight from the caller's arrays into the bytes object that is returned.
#include "kernels/_runtime/binding.h"

#include <sys/mman.h>

#include <optional>

#include "kernels/_runtime/thread_pool.h"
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

// Indirect tags keep the GIL: it is what stops other threads from freeing their text.
template <class Pass>
auto run_pass(const Tags& tags, const Pass& pass) {
  std::optional<nb::gil_scoped_release> released;
  if (tags.kind != Tags::kIndirect) released.emplace();
  return pass();
}

// Returns no summary if `found` shows a bad tag or too many bytes.
nb::object encode(const Tags& tags, const Values& values, int64_t count, int64_t max_bytes, Measurement& found) {
  found = run_pass(tags, [&] { return KERNELS_DISPATCH(measure_summary)(tags, 0, count, max_bytes); });
  if (found.bad_tag >= 0 || found.bytes > max_bytes) return nb::none();

  nb::object summary = uninitialised_bytes(found.bytes);
  char* out = PyBytes_AS_STRING(summary.ptr());
  const bool filled =
      run_pass(tags, [&] { return KERNELS_DISPATCH(write_summary)(tags, values, 0, count, out, out + found.bytes); });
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

void bind_summary(nb::module_ module) { module.def("scalar_summary", scalar_summary); }

}  // namespace kernels
