#include "kernels/_runtime/binding.h"

#include <cstring>
#include <optional>

#include "kernels/bias/bias.h"

namespace kernels {
namespace {

// Below this, handing the GIL over and taking it back can cost more than the kernel.
constexpr int64_t kReleaseGilFromBytes = 64 << 10;

void add(nb::handle x, nb::handle bias, nb::handle out, bool is_float, int element_bytes, int64_t outer,
         int64_t channels, int64_t inner) {
  const BiasProblem problem{is_float, element_bytes, outer, channels, inner};
  const int64_t bytes = problem.size() * element_bytes;
  const ArrayBytes x_bytes(x, bytes), bias_bytes(bias, channels * element_bytes);
  const ArrayBytes out_bytes(out, bytes, ArrayBytes::kWrite);
  if (bytes == 0) return;
  std::optional<nb::gil_scoped_release> released;
  if (bytes >= kReleaseGilFromBytes) released.emplace();

  const char* source = x_bytes.data<char>();
  char* target = out_bytes.data<char>();
  if (source != target && source < target + bytes && target < source + bytes) {
    std::memmove(target, source, bytes);  // a shifted overlap becomes an add in place, with no temporary
    source = target;
  }
  KERNELS_DISPATCH(bias_add)(problem, source, bias_bytes.data(), target);
}

void gradient(nb::handle dy, nb::handle sums, bool is_float, int element_bytes, int64_t outer, int64_t channels,
              int64_t inner) {
  const BiasProblem problem{is_float, element_bytes, outer, channels, inner};
  const int64_t bytes = problem.size() * element_bytes;
  const ArrayBytes dy_bytes(dy, bytes), sums_bytes(sums, channels * element_bytes, ArrayBytes::kWrite);
  if (bytes == 0) {
    std::memset(sums_bytes.data(), 0, channels * element_bytes);
    return;
  }
  std::optional<nb::gil_scoped_release> released;
  if (bytes >= kReleaseGilFromBytes) released.emplace();
  KERNELS_DISPATCH(bias_add_grad)(problem, dy_bytes.data(), sums_bytes.data());
}

}  // namespace

NB_MODULE(_native_bias, module) {
  module.def("add", add);
  module.def("gradient", gradient);
}

}  // namespace kernels
