// The `kernels._native` module: the runtime's settings, and one submodule an op family.
#include <nanobind/ndarray.h>

#include <memory>

#include "kernels/_runtime/binding.h"
#include "kernels/_runtime/buffer_pool.h"
#include "kernels/_runtime/isa.h"
#include "kernels/_runtime/thread_pool.h"

namespace kernels {

void bind_bias(nb::module_ module);
void bind_data(nb::module_ module);
void bind_lstm(nb::module_ module);
void bind_summary(nb::module_ module);

static nb::ndarray<nb::numpy, uint8_t> pooled_array(size_t bytes) {
  auto buffer = std::make_unique<Buffer>(bytes);
  nb::capsule owner(buffer.get(), [](void* owned) noexcept { delete static_cast<Buffer*>(owned); });
  return {buffer.release()->data(), {bytes}, owner};
}

}  // namespace kernels

NB_MODULE(_native, module) {
  using namespace kernels;
  module.attr("compiler") = __VERSION__;
  module.def("num_threads", num_threads);
  module.def("set_num_threads", set_num_threads);
  module.def("best_isa", [] { return static_cast<int>(best_isa()); });
  module.def("active_isa", [] { return static_cast<int>(active_isa()); });
  module.def("set_active_isa", [](int isa) { set_active_isa(static_cast<Isa>(isa)); });
  module.def("pooled_array", pooled_array);
  module.def("pooled_bytes", pooled_bytes);
  module.def("set_buffer_pool_limit", set_buffer_pool_limit);
  module.def("release_pooled_buffers", release_pooled_buffers);
  bind_bias(module.def_submodule("bias"));
  bind_data(module.def_submodule("data"));
  bind_lstm(module.def_submodule("lstm"));
  bind_summary(module.def_submodule("summary"));
}
