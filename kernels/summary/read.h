// Reads a value at any address, aligned or not.
#pragma once

#include "kernels/_runtime/simd/simd.h"

namespace kernels::KERNELS_ISA {

template <class T>
KERNELS_INLINE T read(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

}  // namespace kernels::KERNELS_ISA
