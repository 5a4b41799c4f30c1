// Rounds values of any real dtype to float32.
#pragma once

#include "kernels/summary/encoder.h"
#include "kernels/summary/read.h"

namespace kernels::KERNELS_ISA {

struct Float16 {
  uint16_t bits;
  // By hand, because the CPU's conversion alters a signalling NaN and NumPy's does not.
  explicit operator float() const {
    const uint32_t magnitude = bits & 0x7FFF;
    const uint32_t widened = magnitude < 0x0400 ? bit_cast<uint32_t>(magnitude * 0x1p-24f)
                                                : (magnitude << 13) + (magnitude < 0x7C00 ? 112 << 23 : 224 << 23);
    return bit_cast<float>(widened | uint32_t(bits & 0x8000) << 16);
  }
};

struct BFloat16 {
  uint16_t bits;
  explicit operator float() const { return bit_cast<float>(uint32_t{bits} << 16); }
};

template <class T>
void round_as(const char* item, int64_t stride, int64_t count, float* out) {
  if (stride == sizeof(T)) {  // a constant stride lets the loop be vectorised
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(read<T>(item + i * sizeof(T)));
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(read<T>(item + i * stride));
  }
}

using Rounder = void (*)(const char* item, int64_t stride, int64_t count, float* out);

inline Rounder rounder(char type) {
  switch (type) {
    case 'e': return round_as<Float16>;
    case 'E': return round_as<BFloat16>;
    case 'f': return round_as<float>;
    case 'd': return round_as<double>;
    case 'g': return round_as<long double>;
    case 'b': return round_as<int8_t>;
    case 'B': return round_as<uint8_t>;
    case 'h': return round_as<int16_t>;
    case 'H': return round_as<uint16_t>;
    case 'i': return round_as<int32_t>;
    case 'I': return round_as<uint32_t>;
    case 'l': return round_as<long>;
    case 'L': return round_as<unsigned long>;
    case 'q': return round_as<int64_t>;
    default: return round_as<uint64_t>;
  }
}

}  // namespace kernels::KERNELS_ISA
