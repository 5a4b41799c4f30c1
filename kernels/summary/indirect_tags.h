// Finds the text behind the items of object and StringDType arrays, without copying it.
// The calling thread holds the GIL throughout, so the pool's threads may read the objects as well.
#pragma once

#include <cstring>

#include "kernels/_runtime/numpy.h"
#include "kernels/summary/encoder.h"

namespace kernels {

// Not PyUnicode_AsUTF8: that would leave a second copy inside every string that is not ASCII.
inline Text object_text(PyObject* object) {
  if (object && PyUnicode_Check(object)) {
    const char* data = static_cast<const char*>(PyUnicode_DATA(object));
    const Text::Form form = PyUnicode_IS_ASCII(object)                       ? Text::kUtf8
                            : PyUnicode_KIND(object) == PyUnicode_1BYTE_KIND ? Text::kUcs1
                            : PyUnicode_KIND(object) == PyUnicode_2BYTE_KIND ? Text::kUcs2
                                                                             : Text::kUcs4;
    return {data, PyUnicode_GET_LENGTH(object), form};
  }
  if (object && PyBytes_Check(object)) return {PyBytes_AS_STRING(object), PyBytes_GET_SIZE(object), Text::kBytes};
  return {nullptr, 0, Text::kNotText};
}

inline void resolve_objects(const void*, const char* item, int64_t stride, int64_t count, Text* texts) {
  for (int64_t i = 0; i < count; ++i) {
    PyObject* object;
    std::memcpy(&object, item + i * stride, sizeof object);
    texts[i] = object_text(object);
  }
}

// Holds the lock on a StringDType's storage.
class StringStorage {
 public:
  explicit StringStorage(nb::handle dtype)
      : missing_(nb::getattr(dtype, "na_object", nb::none())),
        load_(numpy::api<int (*)(void*, const char*, Loaded*)>(numpy::kStringLoad)),
        allocator_(numpy::api<void* (*)(PyObject*)>(numpy::kStringAcquireAllocator)(dtype.ptr())) {}
  ~StringStorage() { numpy::api<void (*)(void*)>(numpy::kStringReleaseAllocator)(allocator_); }
  StringStorage(const StringStorage&) = delete;
  StringStorage& operator=(const StringStorage&) = delete;

  static void resolve(const void* context, const char* item, int64_t stride, int64_t count, Text* texts) {
    const auto& self = *static_cast<const StringStorage*>(context);
    for (int64_t i = 0; i < count; ++i) {
      Loaded string;
      // NumPy does not check what a cast from bytes stores, so this is not known to be UTF-8.
      texts[i] = self.load_(self.allocator_, item + i * stride, &string) == 0
                     ? Text{string.data, static_cast<int64_t>(string.size), Text::kBytes}
                     : object_text(self.missing_.ptr());
    }
  }

 private:
  struct Loaded {  // npy_static_string
    size_t size;
    const char* data;
  };

  nb::object missing_;  // what a missing item reads as; it is a tag only if it is text
  int (*load_)(void*, const char*, Loaded*);
  void* allocator_;
};

}  // namespace kernels
