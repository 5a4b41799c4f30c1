// The equations of equations.py on vectors. The cell's own parameters are the three peepholes.
#include "kernels/_rnn/cell_loops.h"

namespace kernels::KERNELS_ISA {
namespace {

enum Gate { kI, kF, kG, kO };
enum Peephole { kToI, kToF, kToO };

template <class T>
KERNELS_INLINE Vec<T> clipped(Vec<T> c, T clip) {
  return clip ? clamp<T>(c, splat(-clip), splat(clip)) : c;
}

template <class T>
[[gnu::flatten]] void forward(const CellForward<T>& given) {
  const CellForward<T> step = given;  // a copy, which the compiler knows that no store can change
  const auto z = [&](Place<T> at, Gate gate) { return at.get(step.a, gate) + at.get(step.u, gate); };
  const auto gate = [&](Place<T> at, Gate which, Peephole peephole, Vec<T> c) {
    return sigmoid<T>(step.vectors[0] ? z(at, which) + at.get(step.vectors[peephole]) * c : z(at, which));
  };
  for_each_place(step, [&](Place<T> at) {
    const Vec<T> c = at.get(step.c);
    const Vec<T> i = gate(at, kI, kToI, c), f = gate(at, kF, kToF, c), g = tanh<T>(z(at, kG));
    if (step.keep) at.set(step.gates, i, kI), at.set(step.gates, f, kF), at.set(step.gates, g, kG);
    if (step.kept_c.data) at.set(step.kept_c, c);
    at.set(step.new_c, clipped(f * c + i * g, step.clip));
  });
  // A loop of its own, because two activations in a row are too long a chain for the CPU to overlap with the next.
  for_each_place(step, [&](Place<T> at) {
    const Vec<T> new_c = at.get(step.new_c), o = gate(at, kO, kToO, new_c);
    if (step.keep) at.set(step.gates, o, kO);
    at.set(step.new_h, o * tanh<T>(new_c));
  });
}

// The new cell state is worked out again, which is cheaper than fetching it and tells where it was clipped.
template <class T>
[[gnu::flatten]] void backward(const CellBackward<T>& given) {
  const CellBackward<T> step = given;
  for_each_place(step, [&](Place<T> at) {
    const Vec<T> i = at.get(step.gates, kI), f = at.get(step.gates, kF), g = at.get(step.gates, kG),
                 o = at.get(step.gates, kO);
    const Vec<T> c = at.get(step.c), unclipped = f * c + i * g, new_c = clipped(unclipped, step.clip);
    const Vec<T> squashed = tanh<T>(new_c);

    const Vec<T> dh = step.dy.data ? at.get(step.dh) + at.get(step.dy) : at.get(step.dh);
    const Vec<T> dz_o = dh * squashed * (o * (1 - o));
    Vec<T> dc = at.get(step.dc) + dh * o * (1 - squashed * squashed);
    if (step.vectors[0]) dc += dz_o * at.get(step.vectors[kToO]);
    if (step.clip) dc = (unclipped > step.clip) | (unclipped < -step.clip) ? Vec<T>{} : dc;
    const Vec<T> dz_i = dc * (g * i * (1 - i)), dz_f = dc * (c * f * (1 - f));
    Vec<T> old_dc = dc * f;
    if (step.vectors[0]) old_dc += dz_i * at.get(step.vectors[kToI]) + dz_f * at.get(step.vectors[kToF]);
    if (step.dvectors[0]) {
      at.add(step.dvectors[kToI], dz_i * c), at.add(step.dvectors[kToF], dz_f * c),
          at.add(step.dvectors[kToO], dz_o * new_c);
    }
    at.set(step.old_dc, old_dc);
    at.set(step.da, dz_i, kI), at.set(step.da, dz_f, kF), at.set(step.da, dc * (i * (1 - g * g)), kG),
        at.set(step.da, dz_o, kO);
  });
}

}  // namespace

KERNELS_DEFINE_CELL(forward, backward)

}  // namespace kernels::KERNELS_ISA
