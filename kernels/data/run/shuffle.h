// Shuffling. A pass's nth choice depends on its key and n alone, so the order does not depend on how elements arrive.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "kernels/_runtime/integers.h"

namespace kernels {

// From 0 to `size - 1`.
inline int64_t choice(uint64_t key, uint64_t drawn, uint64_t size) {
  return static_cast<unsigned __int128>(split_mix(key, drawn)) * size >> 64;
}

inline void choose_slots(int64_t* slots, int64_t count, uint64_t key, uint64_t drawn, uint64_t size) {
  for (int64_t i = 0; i < count; ++i) slots[i] = choice(key, drawn + i, size);
}

// A permutation, by Fisher and Yates.
inline void choose_order(int64_t* order, int64_t count, uint64_t key, uint64_t drawn) {
  std::iota(order, order + count, 0);
  for (int64_t i = 0; i < count; ++i) std::swap(order[i], order[i + choice(key, drawn + i, count - i)]);
}

// Row i changes places with the buffer's row `slots[i]`, if there is one, for each i from `done` up to `wanted`.
// Going down instead undoes that.
inline void swap_rows(char* buffer, int64_t held, char* rows, int64_t bytes, const int64_t* slots, int64_t done,
                      int64_t wanted) {
  const auto swap_all = [&](auto size) {
    while (done != wanted) {
      const int64_t i = done < wanted ? done++ : --done;
      if (slots[i] >= held) continue;
      char* __restrict row = rows + i * size;
      char* __restrict slot = buffer + slots[i] * size;
      for (int64_t byte = 0; byte < size; ++byte) std::swap(row[byte], slot[byte]);
    }
  };
  if (bytes == 4) return swap_all(std::integral_constant<int64_t, 4>{});
  if (bytes == 8) return swap_all(std::integral_constant<int64_t, 8>{});
  swap_all(bytes);
}

}  // namespace kernels
