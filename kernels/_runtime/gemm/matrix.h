// Row-major views and ranges of indices.
#pragma once

#include <cstdint>

#include "kernels/_runtime/threads/thread_pool.h"

namespace kernels {

template <class T>
struct Matrix {
  T* data;
  int64_t stride;

  T* row(int64_t index) const { return data + index * stride; }
  Matrix from(int64_t first_row, int64_t first_column) const { return {row(first_row) + first_column, stride}; }
  operator Matrix<const T>() const { return {data, stride}; }
};

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// The `index`th of `pieces` nearly equal runs of `count` things.
inline Range piece(int64_t count, int64_t index, int64_t pieces) {
  return {count * index / pieces, count * (index + 1) / pieces};
}

inline Range share(int64_t count, const Team& team) { return piece(count, team.rank, team.size); }

}  // namespace kernels
