#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace kernels {

// How much of the last-level cache a call can count on. A server reports its whole socket's,
// which other cores and other guests are using too.
inline int64_t shared_cache_bytes() {
  constexpr int64_t kMost = 32 << 20;
#if defined(_SC_LEVEL3_CACHE_SIZE)
  static const int64_t reported = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (reported > 0) return std::min(reported, kMost);
#endif
  return kMost;
}

}  // namespace kernels
