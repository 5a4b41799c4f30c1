// The runtime's settings and pooled arrays, for native.py.
#include <nanobind/ndarray.h>

#include <memory>

#include "kernels/_runtime/binding.h"
#include "kernels/_runtime/memory/buffer_pool.h"
#include "kernels/_runtime/simd/isa.h"
#include "kernels/_runtime/threads/thread_pool.h"

namespace kernels {

static nb::ndarray<nb::numpy, uint8_t> pooled_array(size_t bytes) {
  auto buffer = std::make_unique<Buffer>(bytes);
  nb::capsule owner(buffer.get(), [](void* owned) noexcept { delete static_cast<Buffer*>(owned); });
  return {buffer.release()->data(), {bytes}, owner};
}

}  // namespace kernels

NB_MODULE(_native_runtime, module) {
  using namespace kernels;
  module.def("num_threads", num_threads);
  module.def("set_num_threads", set_num_threads);
  module.def("best_isa", [] { return static_cast<int>(best_isa()); });
  module.def("active_isa", [] { return static_cast<int>(active_isa()); });
  module.def("set_active_isa", [](int isa) { set_active_isa(static_cast<Isa>(isa)); });
  module.def("dot_products", [] { return nb::make_tuple(dot_products().int8, dot_products().bfloat16); });
  module.def("allow_dot_products", allow_dot_products);
  module.def("pooled_array", pooled_array);
  module.def("pooled_bytes", pooled_bytes);
  module.def("set_buffer_pool_limit", set_buffer_pool_limit);
  module.def("release_pooled_buffers", release_pooled_buffers);
}
