// All the arrays of a pass in one buffer.
#pragma once

#include <optional>

#include "kernels/_runtime/gemm/gemm.h"
#include "kernels/_runtime/memory/buffer_pool.h"

namespace kernels::KERNELS_ISA {

template <class T>
class Arena {
 public:
  // `take_arrays` runs twice: once to measure, when every array is null, and once to get them.
  template <class TakeArrays>
  void lay_out(const TakeArrays& take_arrays) {
    for (int pass = 0; pass < 2; ++pass) {
      if (pass == 1 && used_ == 0) return;
      if (pass == 1) buffer_.emplace(std::exchange(used_, 0) * sizeof(T));
      take_arrays();
    }
  }

  // Null if `size` is 0.
  T* array(int64_t size) {
    const int64_t start = std::exchange(used_, used_ + round_up(size, kLine));
    return buffer_ && size > 0 ? buffer_->template data<T>() + start : nullptr;
  }

  // Rows are an odd number of cache lines long, so that a column spreads over all of the cache's sets.
  Matrix<T> matrix(int64_t rows, int64_t columns) {
    const int64_t stride = columns > 0 ? (ceil_div(columns, kLine) | 1) * kLine : 0;
    return {array(rows * stride), stride};
  }

 private:
  static constexpr int64_t kLine = kCacheLineBytes / sizeof(T);

  std::optional<Buffer> buffer_;
  int64_t used_ = 0;
};

}  // namespace kernels::KERNELS_ISA
