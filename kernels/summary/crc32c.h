#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/_runtime/simd/isa.h"

namespace kernels {

KERNELS_DECLARE_PER_ISA(uint32_t crc32c(std::string_view bytes))

}  // namespace kernels
