#include "kernels/_rnn/cell_binding.h"

NB_MODULE(_native_lstm, module) { kernels::bind_cell(module, 4, /*has_own_state=*/true, /*only_adds_products=*/true); }
