// CRC-32C. A remainder is a polynomial over GF(2) whose highest bit is the coefficient of x^0.
#include "kernels/summary/crc32c.h"

#include <array>

#include "kernels/summary/read.h"

namespace kernels::KERNELS_ISA {
namespace {

constexpr uint32_t times_x(uint32_t remainder) { return remainder >> 1 ^ (remainder & 1 ? 0x82F63B78 : 0); }

constexpr uint32_t after_zeros(uint32_t remainder, int bytes) {
  for (int bit = 0; bit < 8 * bytes; ++bit) remainder = times_x(remainder);
  return remainder;
}

constexpr uint32_t product(uint32_t a, uint32_t b) {
  uint32_t sum = 0;
  for (; a; a <<= 1, b = times_x(b)) sum ^= a >> 31 ? b : 0;
  return sum;
}

// Moves a remainder past `Zeros` zero bytes, by a table for each of its bytes.
template <int Zeros>
KERNELS_INLINE uint32_t skip(uint32_t remainder) {
  static constexpr auto kTables = [] {
    const uint32_t factor = after_zeros(1u << 31, Zeros);
    std::array<std::array<uint32_t, 256>, 4> tables{};
    for (int place = 0; place < 4; ++place) {
      for (uint32_t byte = 0; byte < 256; ++byte) tables[place][byte] = product(byte << 8 * place, factor);
    }
    return tables;
  }();
  uint32_t moved = 0;
  for (int place = 0; place < 4; ++place) moved ^= kTables[place][remainder >> 8 * place & 0xFF];
  return moved;
}

#if defined(__SSE4_2__)
KERNELS_INLINE uint32_t add(uint32_t remainder, uint8_t byte) { return _mm_crc32_u8(remainder, byte); }
KERNELS_INLINE uint32_t add(uint32_t remainder, uint64_t word) { return _mm_crc32_u64(remainder, word); }
#else
KERNELS_INLINE uint32_t add(uint32_t remainder, uint8_t byte) { return skip<1>(remainder ^ byte); }
KERNELS_INLINE uint32_t add(uint32_t remainder, uint64_t word) {
  return skip<8>(remainder ^ static_cast<uint32_t>(word)) ^ skip<4>(word >> 32);
}
#endif

}  // namespace

uint32_t crc32c(std::string_view bytes) {
  // Each step waits three cycles for the last, so the long records of images are taken as interleaved parts.
  constexpr int kParts = 6, kPartBytes = 512;
  const char *next = bytes.data(), *end = next + bytes.size();
  uint32_t remainder = ~0u;
  for (; end - next >= kParts * kPartBytes; next += kParts * kPartBytes) {
    uint32_t parts[kParts] = {remainder};
    for (int i = 0; i < kPartBytes; i += 8) {
      for (int part = 0; part < kParts; ++part) {
        parts[part] = add(parts[part], read<uint64_t>(next + part * kPartBytes + i));
      }
    }
    remainder = 0;
    for (const uint32_t part : parts) remainder = skip<kPartBytes>(remainder) ^ part;
  }
  for (; end - next >= 8; next += 8) remainder = add(remainder, read<uint64_t>(next));
  for (; next < end; ++next) remainder = add(remainder, read<uint8_t>(next));
  return ~remainder;
}

}  // namespace kernels::KERNELS_ISA
