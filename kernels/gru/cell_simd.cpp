// The equations of equations.py on vectors. The carried state is h itself.
#include "kernels/_rnn/cell_loops.h"

namespace kernels::KERNELS_ISA {
namespace {

enum Gate { kR, kZ, kN, kKeptU };

template <class T>
[[gnu::flatten]] void forward(const CellForward<T>& given) {
  const CellForward<T> step = given;  // a copy, which the compiler knows that no store can change
  for_each_place(step, [&](Place<T> at) {
    at.set(step.gates, sigmoid<T>(at.get(step.a, kR) + at.get(step.u, kR)), kR);
    at.set(step.gates, sigmoid<T>(at.get(step.a, kZ) + at.get(step.u, kZ)), kZ);
  });
  // A loop of its own, because two activations in a row are too long a chain for the CPU to overlap with the next.
  for_each_place(step, [&](Place<T> at) {
    const Vec<T> h = at.get(step.c), u = at.get(step.u, kN);
    const Vec<T> n = tanh<T>(at.get(step.a, kN) + at.get(step.gates, kR) * u);
    const Vec<T> new_h = n + at.get(step.gates, kZ) * (h - n);
    if (step.keep) at.set(step.gates, n, kN), at.set(step.gates, u, kKeptU);
    if (step.kept_c.data) at.set(step.kept_c, h);
    at.set(step.new_c, new_h), at.set(step.new_h, new_h);
  });
}

template <class T>
[[gnu::flatten]] void backward(const CellBackward<T>& given) {
  const CellBackward<T> step = given;
  for_each_place(step, [&](Place<T> at) {
    const Vec<T> r = at.get(step.gates, kR), z = at.get(step.gates, kZ), n = at.get(step.gates, kN);
    Vec<T> dh = at.get(step.dh) + at.get(step.dc);
    if (step.dy.data) dh += at.get(step.dy);
    const Vec<T> da_n = dh * (1 - z) * (1 - n * n);
    const Vec<T> da_r = da_n * at.get(step.gates, kKeptU) * (r * (1 - r));
    const Vec<T> da_z = dh * (at.get(step.c) - n) * (z * (1 - z));
    at.set(step.old_dc, dh * z);
    at.set(step.da, da_r, kR), at.set(step.da, da_z, kZ), at.set(step.da, da_n, kN);
    at.set(step.du, da_r, kR), at.set(step.du, da_z, kZ), at.set(step.du, da_n * r, kN);
  });
}

}  // namespace

KERNELS_DEFINE_CELL(forward, backward)

}  // namespace kernels::KERNELS_ISA
