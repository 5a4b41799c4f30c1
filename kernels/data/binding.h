#pragma once

#include "kernels/_runtime/binding.h"

namespace kernels {

void bind_program(nb::module_ module);

}  // namespace kernels
