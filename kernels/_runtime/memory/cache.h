// The sizes of this machine's data caches.
#pragma once

#include <cstdint>

#include "kernels/_runtime/export.h"

namespace kernels {

KERNELS_EXPORT int64_t first_level_cache_bytes();
KERNELS_EXPORT int64_t second_level_cache_bytes();

// How much data stays cached from one pass to the next, if `threads` threads each keep to their own part.
KERNELS_EXPORT int64_t cached_bytes(int threads);

}  // namespace kernels
