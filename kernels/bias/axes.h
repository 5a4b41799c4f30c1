// Index spaces over strided memory: how they are simplified, cut into tiles and walked.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/_runtime/threads/thread_pool.h"

namespace kernels {

// One axis of two arrays of the same shape, with its stride in bytes in each.
struct Axis {
  int64_t length, from, to;
};

// Axes from the slowest to the fastest. None at all stand for one element.
class Axes {
 public:
  static constexpr int kMost = 64;

  Axes() {}
  Axes(const Axis* first, const Axis* last) : rank_(last - first) { std::copy(first, last, axes_); }
  Axes(const Axes& other) : Axes(other.begin(), other.end()) {}  // most of the room is unused
  Axes& operator=(const Axes&) = delete;

  int rank() const { return rank_; }
  Axis* begin() { return axes_; }
  Axis* end() { return axes_ + rank_; }
  const Axis* begin() const { return axes_; }
  const Axis* end() const { return axes_ + rank_; }
  Axis& operator[](int i) { return axes_[i]; }
  const Axis& operator[](int i) const { return axes_[i]; }
  Axis last() const { return rank_ ? axes_[rank_ - 1] : Axis{1, 0, 0}; }

  int64_t size() const {
    int64_t size = 1;
    for (const Axis& axis : *this) size *= axis.length;
    return size;
  }

  // Adds a faster axis, as part of the last one if it carries on from that in both arrays.
  void append(const Axis& axis) {
    if (axis.length == 1) return;
    const Axis slower = last();
    if (rank_ && slower.from == axis.length * axis.from && slower.to == axis.length * axis.to) {
      axes_[rank_ - 1] = {slower.length * axis.length, axis.from, axis.to};
    } else {
      axes_[rank_++] = axis;
    }
  }

  void append(const Axes& faster) {
    for (const Axis& axis : faster) append(axis);
  }

  Axis take(int i) {
    const Axis axis = axes_[i];
    for (--rank_; i < rank_; ++i) axes_[i] = axes_[i + 1];
    return axis;
  }

  Axis take_last() { return rank_ ? axes_[--rank_] : last(); }

  // Calls `visit(from, to)` with the offsets of each element, in row-major order.
  template <class Visitor>
  void for_each(const Visitor& visit) const {
    int64_t index[kMost], from = 0, to = 0;
    for (int i = 0; i < rank_; ++i) index[i] = axes_[i].length;
    for (int i = 0; i >= 0;) {
      visit(from, to);
      for (i = rank_ - 1; i >= 0; --i) {
        const Axis& axis = axes_[i];
        from += axis.from, to += axis.to;
        if (--index[i] > 0) break;
        index[i] = axis.length, from -= axis.length * axis.from, to -= axis.length * axis.to;
      }
    }
  }

 private:
  int rank_ = 0;
  Axis axes_[kMost];
};

// Sorts by the strides on one side, and returns where the axis at `followed` has gone.
inline int sort_slowest_first(int64_t Axis::*side, Axis* axes, int rank, int followed) {
  for (int next = 1; next < rank; ++next) {
    for (int i = next; i > 0 && axes[i - 1].*side < axes[i].*side; --i) {
      std::swap(axes[i - 1], axes[i]);
      followed += (followed == i - 1) - (followed == i);
    }
  }
  return followed;
}

// A box of elements that are consecutive in row-major order.
struct Tile {
  Axes axes;
  int64_t index = 0, from = 0, to = 0;  // the position of its first element, and that element's offsets
};

// Cuts an index space into tiles of nearly equal size, of at most `most` elements.
class Tiling {
 public:
  Tiling(const Axes& axes, int64_t most) : axes_(axes), cut_(axes.rank() - 1) {
    for (; cut_ >= 0 && uncut_size_ * axes[cut_].length <= most; --cut_) uncut_size_ *= axes[cut_].length;
    if (cut_ < 0) return;
    count_ = pieces_ = ceil_div(axes[cut_].length, std::max<int64_t>(1, most / uncut_size_));
    shortest_ = axes[cut_].length / pieces_, longer_ = axes[cut_].length % pieces_;
    for (int i = 0; i < cut_; ++i) count_ *= axes[i].length;
  }

  int64_t count() const { return count_; }

  Tile operator[](int64_t number) const {
    Tile tile;
    int64_t step = uncut_size_;
    for (int i = cut_; i >= 0; step *= axes_[i--].length) {
      const int64_t radix = i == cut_ ? pieces_ : axes_[i].length;
      int64_t position = i ? number % radix : number;
      if (i) number /= radix;
      if (i == cut_) {
        tile.axes.append({shortest_ + (position < longer_), axes_[i].from, axes_[i].to});
        position = position * shortest_ + std::min(position, longer_);
      }
      tile.index += position * step, tile.from += position * axes_[i].from, tile.to += position * axes_[i].to;
    }
    for (int i = cut_ + 1; i < axes_.rank(); ++i) tile.axes.append(axes_[i]);
    return tile;
  }

 private:
  const Axes& axes_;
  int cut_;  // the axis that is cut into pieces; faster ones stay whole
  int64_t uncut_size_ = 1, count_ = 1, pieces_ = 1;
  int64_t shortest_ = 0, longer_ = 0;  // the first `longer_` pieces have one more than the shortest
};

}  // namespace kernels
