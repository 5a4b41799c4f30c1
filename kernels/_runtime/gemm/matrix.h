// Row-major views and ranges of indices.
#pragma once

#include <cstdint>

#include "kernels/_runtime/threads/thread_pool.h"

namespace kernels {

template <class T>
struct Matrix {
  T* data;  // may be null, for a matrix that is left out; so is then every view of it
  int64_t stride;

  T* row(int64_t index) const { return data + index * stride; }
  Matrix from(int64_t first_row, int64_t first_column) const {
    return {data ? row(first_row) + first_column : nullptr, stride};
  }
  operator Matrix<const T>() const { return {data, stride}; }
};

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// The `index`th of `pieces` nearly equal runs of `count` things.
inline Range piece(int64_t count, int64_t index, int64_t pieces) {
  return pieces == 1 ? Range{0, count} : Range{count * index / pieces, count * (index + 1) / pieces};
}

// The `index`th of `range`, counted from its start or its end.
inline int64_t nth(Range range, int64_t index, bool from_end) {
  return from_end ? range.end - 1 - index : range.begin + index;
}

// Up to `most` of `range` that follow the first `done`, counted likewise.
inline Range next_run(Range range, int64_t done, int64_t most, bool from_end) {
  return from_end ? Range{std::max(range.begin, range.end - done - most), range.end - done}
                  : Range{range.begin + done, std::min(range.end, range.begin + done + most)};
}

}  // namespace kernels
