// The equations of equations.py on one vector of units, down the rows of a step. `block` and `fused` share them.
#pragma once

#include "kernels/_runtime/simd/activations.h"
#include "kernels/_runtime/gemm/pack.h"
#include "kernels/lstm/lstm.h"

namespace kernels::KERNELS_ISA {

using namespace lstm;

template <class T>
struct Peepholes {
  Vec<T> i{}, f{}, o{};

  Peepholes(const Cell<T>& cell, int64_t unit) {
    if (!cell.peephole) return;
    i = load_up_to(cell.peephole + unit, cell.units - unit);
    f = load_up_to(cell.peephole + cell.units + unit, cell.units - unit);
    o = load_up_to(cell.peephole + 2 * cell.units + unit, cell.units - unit);
  }
};

// The matrices in `step` start at `unit`, and the vectors at unit 0.
template <class T>
__attribute__((noinline)) void forward_units(const Cell<T> cell, int64_t unit, const CellForward<T> step) {
  const int64_t lanes = cell.units - unit, stride = step.gate_stride;
  const Peepholes<T> peepholes(cell, unit);
  Vec<T> bias[4];
  for (int gate = 0; gate < 4; ++gate) bias[gate] = load_up_to(step.bias + gate * cell.units + unit, lanes);

  const auto z = [&](int64_t row, int gate) { return load_up_to(step.z.row(row) + gate * stride, lanes) + bias[gate]; };
  for (int64_t row = 0; row < step.rows; ++row) {
    const Vec<T> c = load_up_to(step.c.row(row), lanes);
    const Vec<T> i = sigmoid<T>(cell.peephole ? z(row, 0) + peepholes.i * c : z(row, 0));
    const Vec<T> f = sigmoid<T>(cell.peephole ? z(row, 1) + peepholes.f * c : z(row, 1));
    const Vec<T> gates[3] = {i, f, tanh<T>(z(row, 2))};
    Vec<T> new_c = f * c + i * gates[2];
    if (cell.clip) new_c = clamp<T>(new_c, splat(-cell.clip), splat(cell.clip));
    for (int gate = 0; gate < 3; ++gate) store_up_to(step.gates.row(row) + gate * stride, gates[gate], lanes);
    if (step.kept_c.data) store_up_to(step.kept_c.row(row), c, lanes);
    store_up_to(step.new_c.row(row), new_c, lanes);
  }
  // A loop of its own, because two activations in a row are too long a chain for the CPU to overlap with the next.
  for (int64_t row = 0; row < step.rows; ++row) {
    const Vec<T> new_c = load_up_to(step.new_c.row(row), lanes);
    const Vec<T> o = sigmoid<T>(cell.peephole ? z(row, 3) + peepholes.o * new_c : z(row, 3));
    store_up_to(step.gates.row(row) + 3 * stride, o, lanes);
    store_up_to(step.new_h.row(row), o * tanh<T>(new_c), lanes);
  }
}

template <class T>
KERNELS_INLINE void add_up_to(T* target, Vec<T> vector, int64_t count) {
  store_up_to(target, load_up_to(target, count) + vector, count);
}

// The new cell state is worked out again, which is cheaper than fetching it and tells where it was clipped.
template <class T>
__attribute__((noinline)) void backward_units(const Cell<T> cell, int64_t unit, const CellBackward<T> step) {
  const int64_t lanes = cell.units - unit, stride = step.gate_stride;
  const Peepholes<T> peepholes(cell, unit);
  Vec<T> dbias[4] = {}, dpeephole[3] = {};

  for (int64_t row = 0; row < step.rows; ++row) {
    // The gates were written a whole pass ago, and the rows of `dz` are too far apart for the CPU to foresee.
    if (const int64_t ahead = row + 8; ahead < step.rows) {
      for (int gate = 0; gate < 4; ++gate) __builtin_prefetch(step.dz.row(ahead) + gate * cell.units, 1);
      for (int gate = 0; gate < 4; ++gate) __builtin_prefetch(step.gates.row(ahead) + gate * stride);
      __builtin_prefetch(step.c.row(ahead));
      if (step.dy.data) __builtin_prefetch(step.dy.row(ahead));
    }
    Vec<T> gates[4];
    for (int gate = 0; gate < 4; ++gate) gates[gate] = load_up_to(step.gates.row(row) + gate * stride, lanes);
    const Vec<T> i = gates[0], f = gates[1], g = gates[2], o = gates[3];
    const Vec<T> c = load_up_to(step.c.row(row), lanes);
    const Vec<T> unclipped = f * c + i * g;
    const Vec<T> new_c = cell.clip ? clamp<T>(unclipped, splat(-cell.clip), splat(cell.clip)) : unclipped;
    const Vec<T> squashed = tanh<T>(new_c);

    Vec<T> dh = load_up_to(step.dh.row(row), lanes);
    if (step.dy.data) dh += load_up_to(step.dy.row(row), lanes);
    const Vec<T> dz_o = dh * squashed * (o * (1 - o));
    Vec<T> dc = load_up_to(step.dc.row(row), lanes) + dh * o * (1 - squashed * squashed);
    if (cell.peephole) dc += dz_o * peepholes.o;
    if (cell.clip) dc = (unclipped > cell.clip) | (unclipped < -cell.clip) ? Vec<T>{} : dc;
    const Vec<T> dz[4] = {dc * (g * i * (1 - i)), dc * (c * f * (1 - f)), dc * (i * (1 - g * g)), dz_o};
    Vec<T> old_dc = dc * f;
    if (cell.peephole) {
      old_dc += dz[0] * peepholes.i + dz[1] * peepholes.f;
      dpeephole[0] += dz[0] * c;
      dpeephole[1] += dz[1] * c;
      dpeephole[2] += dz_o * new_c;
    }

    store_up_to(step.old_dc.row(row), old_dc, lanes);
    for (int gate = 0; gate < 4; ++gate) {
      store_up_to(step.dz.row(row) + gate * cell.units, dz[gate], lanes);
      dbias[gate] += dz[gate];
    }
  }
  for (int k = 0; step.dbias && k < 4; ++k) add_up_to(step.dbias + k * cell.units + unit, dbias[k], lanes);
  for (int k = 0; step.dpeephole && k < 3; ++k) add_up_to(step.dpeephole + k * cell.units + unit, dpeephole[k], lanes);
}

// The `block` variant's kernels: all the units of a step, in row-major arrays.
template <class T>
void cell_forward(const Cell<T>& cell, const CellForward<T>& step) {
  for (int64_t unit = 0; unit < cell.units; unit += kLanes<T>) {
    forward_units<T>(cell, unit,
                     {step.rows, step.bias, step.z.from(0, unit), step.gates.from(0, unit), step.gate_stride,
                      step.c.from(0, unit), {}, step.new_c.from(0, unit), step.new_h.from(0, unit)});
  }
}

template <class T>
void cell_backward(const Cell<T>& cell, const CellBackward<T>& step) {
  for (int64_t unit = 0; unit < cell.units; unit += kLanes<T>) {
    backward_units<T>(cell, unit,
                      {step.rows, step.gates.from(0, unit), step.gate_stride, step.c.from(0, unit), {},
                       step.dh.from(0, unit), step.dc.from(0, unit), step.old_dc.from(0, unit),
                       step.dz.from(0, unit), nullptr, nullptr});
  }
}

}  // namespace kernels::KERNELS_ISA
