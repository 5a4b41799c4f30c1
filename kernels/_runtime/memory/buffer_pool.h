// Large buffers on huge pages, kept for reuse: faulting in a fresh page costs more than filling it.
#pragma once

#include <cstddef>

#include "kernels/_runtime/export.h"

namespace kernels {

// Uninitialised memory, aligned to a cache line at least. Throws std::bad_alloc.
class Buffer {
 public:
  KERNELS_EXPORT explicit Buffer(size_t bytes);
  KERNELS_EXPORT ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  template <class T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  void* data_;
  size_t capacity_;
};

// Freed buffers are kept up to this many bytes in all; the oldest go first.
void set_buffer_pool_limit(size_t bytes);
size_t pooled_bytes();
void release_pooled_buffers();

}  // namespace kernels
