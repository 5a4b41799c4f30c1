#include "kernels/_rnn/cell_binding.h"

NB_MODULE(_native_gru, module) { kernels::bind_cell(module, 3, /*has_own_state=*/false, /*only_adds_products=*/false); }
