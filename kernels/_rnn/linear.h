// The products of a forward pass, x W' + b, with W packed beforehand, packed in passing, or read where it lies.
#pragma once

#include "kernels/_rnn/arena.h"
#include "kernels/_rnn/fingerprint.h"
#include "kernels/_rnn/rnn.h"
#include "kernels/_runtime/gemm/pack.h"

namespace kernels::KERNELS_ISA {

using namespace rnn;

// A "block" is one vector of units. Its gates make one panel, so a tile of the product holds all that a cell needs.
// The last block may have fewer units; its gates then close up, so that hardly any of the product is padding.
template <class T>
struct Linear {
  const T *matrix = nullptr, *bias = nullptr;  // the caller's
  int64_t units = 0, gates = 0;
  uint64_t label = 0;
  Panels<T> panels;          // their data is null unless it is packed beforehand
  T* packed_bias = nullptr;  // then [panels' columns]

  Linear() = default;

  Linear(const Architecture& architecture, const Weights<const T>& weights, Parameter which, int64_t sweep, Terms terms)
      : matrix(weights[which]) {
    const auto [rows, depth] = architecture.extent(which, sweep);
    if (rows == 0) return;
    label = uint64_t(which) << 48;
    if (which == kProjection) {
      units = rows, gates = 1;
      panels = Panels<T>(terms, depth, rows);
    } else {
      units = architecture.units, gates = architecture.cell->gates;
      bias = weights[which == kInput ? kInputBias : kRecurrentBias];
      panels = Panels<T>::of_width(terms, depth, round_up(rows, kLanes<T>), gates);
    }
  }

  int64_t bias_size() const { return bias ? panels.columns : 0; }

  // Calls `visit(rows of the matrix, column of the panel)` for each run of a panel's columns, at most a vector long.
  template <class Visit>
  void for_each_vector(int64_t panel, const Visit& visit) const {
    const Range some = gates == 1 ? panels.columns_of({panel, panel + 1})
                                  : Range{panel * kLanes<T>, std::min(units, (panel + 1) * kLanes<T>)};
    for (int64_t gate = 0, column = 0; gate < gates; ++gate) {
      for (int64_t unit = some.begin; unit < some.end; unit += kLanes<T>) {
        const int64_t first = gate * units + unit, count = std::min<int64_t>(kLanes<T>, some.end - unit);
        visit(Range{first, first + count}, std::exchange(column, column + count));
      }
    }
  }

  uint64_t fingerprint_of(Range rows) const {
    return fingerprint(matrix + rows.begin * panels.depth, rows.size() * panels.depth, label + rows.begin);
  }

  // Packs one panel if there is room for it, and returns its fingerprint if that is wanted.
  uint64_t prepare(int64_t panel, bool wants_fingerprint) const {
    T* const biases = packed_bias ? packed_bias + panels.first_column(panel) : nullptr;
    uint64_t sum = 0;
    for_each_vector(panel, [&](Range rows, int64_t column) {
      if (panels.data) pack(rows, column, panels.panel(panel), biases);
      if (wants_fingerprint) sum += fingerprint_of(rows);
    });
    return sum;
  }

  void unpack(T* to_matrix, T* to_bias) const {
    for (int64_t panel = 0; panel < panels.count; ++panel) {
      for_each_vector(panel, [&](Range rows, int64_t column) {
        for (int64_t row = rows.begin; row < rows.end; ++row, ++column) {
          const Matrix<const T> words = panels.panel(panel).from(0, column);
          for (int64_t k = 0; k < panels.depth; ++k)
            to_matrix[row * panels.depth + k] = widened(panels.terms, words.data, words.stride, panels.words, k);
          if (to_bias) to_bias[row] = packed_bias[panels.first_column(panel) + column];
        }
      });
    }
  }

  // The columns of x W' + b that belong to `some` panels. `x` has been `narrowed`, or is null for zero. Unless the
  // matrix has been packed, `scratch` has room for one panel, or is null for so few rows that packing would not pay;
  // the terms are then whole.
  void apply(const LeftFactor<T>& x, Range some, Columns<T> c, Columns<const T> needed, Upcoming afterwards,
             T* scratch) const {
    if (panels.data && x.data) {
      const Matrix<const T> biases = Matrix<const T>{packed_bias, 0}.from(0, panels.first_column(some.begin));
      return multiply(x, panels, some, {c, {biases}, needed}, afterwards);
    }
    for (int64_t panel = some.begin; panel < some.end; ++panel) {
      const Range columns = panels.columns_of({panel, panel + 1});
      const Matrix<T> target = c.of(0, columns.begin - panels.first_column(some.begin), panel - some.begin);
      (scratch && x.data) ? apply_in_passing(x, panel, target, scratch) : apply_in_place(x, panel, target);
    }
  }

  KERNELS_INLINE Matrix<const T> narrowed(Matrix<const T> x, Range rows, Matrix<T> room) const {
    if (panels.terms == Terms::whole || !x.data) return x;
    narrow(panels.terms, x, rows, panels.depth, room);
    return room;
  }

  Upcoming stretch(int64_t panel) const { return panels.data ? panels.stretch(panel) : Upcoming{}; }

 private:
  Vec<T> bias_of(Range rows) const { return bias ? load_up_to(bias + rows.begin, rows.size()) : Vec<T>{}; }

  void pack(Range rows, int64_t column, Matrix<T> target, T* target_bias) const {
    const Matrix<const T> source{matrix, panels.depth};
    // The next gate of this block, or the first of the next block.
    const int64_t next = rows.begin + units < gates * units ? rows.begin + units : rows.end - (gates - 1) * units;
    pack_columns(panels.terms, source.from(rows.begin, 0), rows.size(), panels.depth, target.from(0, column),
                 source.row(next));
    if (target_bias) store_up_to(target_bias + column, bias_of(rows), rows.size());
  }

  void apply_in_passing(const LeftFactor<T>& x, int64_t panel, Matrix<T> c, T* scratch) const {
    alignas(kCacheLineBytes) T biases[kPanelVectors * kLanes<T>];
    Panels<T> one(panels.terms, panels.depth, panels.columns_of({panel, panel + 1}).size());
    one.data = scratch;
    for_each_vector(panel, [&](Range rows, int64_t column) { pack(rows, column, one.panel(0), biases); });
    multiply<T>(x, one, {0, 1}, {{c}, {{bias ? biases : nullptr, 0}}}, {});
  }

  void apply_in_place(const LeftFactor<T>& x, int64_t panel, Matrix<T> c) const {
    for_each_vector(panel, [&](Range rows, int64_t column) {
      const Vec<T> biases =
          packed_bias ? load_up_to(packed_bias + panels.first_column(panel) + column, rows.size()) : bias_of(rows);
      for (int64_t i = 0; i < x.rows; ++i) {
        Vec<T> sums = biases;
        if (x.data) {
          sums += multiply_unpacked<T>({matrix + rows.begin * panels.depth, panels.depth}, rows.size(),
                                       x.data + i * x.row_stride, panels.depth);
        }
        store_up_to(c.row(i) + column, sums, rows.size());
      }
    });
  }
};

// All that a forward sweep needs of its parameters.
template <class T>
struct Layer {
  Linear<T> input, recurrent, projection;
  const T* vectors[kMostVectors];

  Layer() = default;

  Layer(const Architecture& architecture, const Weights<const T>& weights, int64_t sweep, Terms terms)
      : input(architecture, weights, kInput, sweep, terms),
        recurrent(architecture, weights, kRecurrent, sweep, terms),
        projection(architecture, weights, kProjection, sweep, terms) {
    std::copy_n(&weights.arrays[kVectors], kMostVectors, vectors);
  }

  void copy_vectors(const Architecture& architecture, Arena<T>& arena) {
    for (int k = 0; k < architecture.vectors; ++k) {
      if (T* own = arena.array(architecture.units))
        std::copy_n(std::exchange(vectors[k], own), architecture.units, own);
    }
  }

  // Calls `visit(linear, panel)` for every panel of the `index`th of `count` parts of the matrices. The parts
  // follow the units, so that a thread packs the weights that it will go on to use.
  template <class Visit>
  void for_each_panel(int64_t index, int64_t count, const Visit& visit) const {
    for (const Linear<T>* linear : {&input, &recurrent, &projection}) {
      const Range some = piece(linear->panels.count, index, count);
      for (int64_t panel = some.begin; panel < some.end; ++panel) visit(*linear, panel);
    }
  }
};

}  // namespace kernels::KERNELS_ISA
