// Finds where a NUL-padded tag ends and whether it is ASCII, a vector at a time. Real tags differ in
// length from one to the next, so nothing here branches on it.
#pragma once

#include "kernels/summary/utf8.h"

namespace kernels::KERNELS_ISA {

using Bytes = Vec<uint8_t>;

// Bit i is the top bit of byte i.
KERNELS_INLINE uint64_t top_bits(Bytes bytes) {
#if defined(__AVX512F__)
  return _mm512_movepi8_mask(bit_cast<__m512i>(bytes));
#elif defined(__AVX2__)
  return static_cast<uint32_t>(_mm256_movemask_epi8(bit_cast<__m256i>(bytes)));
#elif defined(__x86_64__)
  return _mm_movemask_epi8(bit_cast<__m128i>(bytes));
#else
  // The product gathers a word's eight top bits in its highest byte.
  const Vec<uint64_t> words = (bit_cast<Vec<uint64_t>>(bytes) & 0x8080808080808080) * 0x0002040810204081 >> 56;
  return words[0] | words[1] << 8;
#endif
}

KERNELS_INLINE uint64_t nonzero_bits(Bytes bytes) {
#if defined(__AVX512F__)
  return _mm512_test_epi8_mask(bit_cast<__m512i>(bytes), bit_cast<__m512i>(bytes));
#else
  return top_bits(bit_cast<Bytes>(bytes != 0));
#endif
}

// The position of the highest set bit, counted from 1; 0 if there is none.
KERNELS_INLINE int64_t bit_width(uint64_t bits) {
#if defined(__AVX2__)
  // Every CPU with AVX2 has LZCNT. The compiler would choose BSR, which AMD's run from microcode.
  asm("lzcnt %0, %0" : "+r"(bits) : : "cc");
  return 64 - bits;
#else
  return (64 - __builtin_clzll(bits | 1)) & -int64_t{bits != 0};
#endif
}

// Reads items as whole vectors, and so up to `reach()` bytes from an item's start. `Narrow` promises that an
// item fits in one, which removes the loops.
template <class Unit, bool Narrow>
class PaddedReader {
 public:
  explicit PaddedReader(int64_t item_bytes) : last_((item_bytes - 1) / kVectorBytes * kVectorBytes) {
    for (int i = 0; i < kVectorBytes; ++i) last_mask_[i] = last_ + i < item_bytes ? 0xFF : 0;
  }

  int64_t reach() const { return last() + kVectorBytes; }

  // The length of the item's text if that is ASCII, and otherwise kInvalidText.
  KERNELS_INLINE int64_t ascii_length(const char* item) const {
    uint64_t end_bits = 0;  // of the last vector that is not all padding
    int64_t end_offset = 0;
    Bytes seen{};
    const auto scan = [&](int64_t offset, Bytes bytes) {
      const uint64_t nonzero = nonzero_bits(bytes);
      const int64_t only_padding = -int64_t{nonzero == 0};
      end_bits = nonzero | (end_bits & only_padding);
      end_offset = offset + ((end_offset - offset) & only_padding);
      seen |= bytes;
    };
    for (int64_t offset = 0; offset < last(); offset += kVectorBytes) scan(offset, read<Bytes>(item + offset));
    scan(last(), read<Bytes>(item + last()) & last_mask_);
    const uint64_t beyond_ascii =
        sizeof(Unit) == 1 ? top_bits(seen) : nonzero_bits(bit_cast<Bytes>(bit_cast<Vec<Unit>>(seen) >> 7));
    return beyond_ascii ? kInvalidText : (end_offset + bit_width(end_bits) + sizeof(Unit) - 1) / sizeof(Unit);
  }

  // Copies ASCII text as bytes, followed by rubbish up to `reach() / sizeof(Unit)` bytes in all.
  KERNELS_INLINE void copy_ascii(const char* item, char* out) const {
    for (int64_t offset = 0; offset <= last(); offset += kVectorBytes) {
      const auto narrowed = __builtin_convertvector(read<Vec<Unit>>(item + offset), Vec<uint8_t, kLanes<Unit>>);
      store(out + offset / sizeof(Unit), narrowed);
    }
  }

 private:
  int64_t last() const { return Narrow ? 0 : last_; }

  int64_t last_;  // the offset of the vector in which an item ends
  Bytes last_mask_;
};

}  // namespace kernels::KERNELS_ISA
