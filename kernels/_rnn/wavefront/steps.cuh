// What one sweep does in one wave, forward and backward: the product that it needs, and the cell after it.
#pragma once

#include "_rnn/wavefront/product.cuh"

// Mirrored in plan.py. A null pointer is something that the network lacks.
template <typename T>
struct Plan {
  Index steps, batch, units, sweeps, directions, keeps, splits;
  const Index* lengths;  // [batch]
  unsigned* arrivals;    // zeros: one for the grid, then one for each tile
  T* partials;           // [jobs, a tile], if the depth is split
  T* y;                  // [steps, batch, directions * units]; backward, its gradient
  // [sweeps, steps, batch, 4 * units]. A sweep that reads x finds its input product there.
  // Unless they are kept, only those sweeps have any.
  T* gates;
  T* states;  // [states, sweeps, slots, batch, units]: one slot between each two steps, or two used in turn
  // Each [sweeps, batch, units]: the initial and the final state; backward, their gradients the other way round.
  const T* given[2];
  T* results[2];
  T* dz[2];  // [sweeps, steps, batch, blocks * units], for the input's product and the recurrent one
  struct {
    const T *input, *recurrent;  // [blocks * units, units]; backward, transposed
    const T *input_bias, *recurrent_bias, *vectors;
  } weights[8];
  double clip;

  __device__ bool is_stack() const { return directions == 1; }
  __device__ bool is_reverse(int sweep) const { return !is_stack() && sweep == 1; }
  __device__ bool reads_x(int sweep) const { return !is_stack() || sweep == 0; }
  __device__ bool writes_y(int sweep) const { return !is_stack() || sweep == sweeps - 1; }
  __device__ bool is_live(int t, int row) const { return !lengths || t < lengths[row]; }

  // State t lies before step t and state t + 1 after it; the other way round in a reverse sweep.
  __device__ T* state(int part, int sweep, int t) const {
    return states + ((part * sweeps + sweep) * (keeps ? steps + 1 : 2) + (keeps ? t : t % 2)) * batch * units;
  }
  __device__ Index row_of(int sweep, int t, int row) const { return (sweep * steps + t) * batch + row; }
  __device__ T& y_at(int sweep, int t, int row, int unit) const {
    return y[((t * batch + row) * directions + is_reverse(sweep)) * units + unit];
  }
};

// A layer needs only the same step of the one below, so it runs one wave behind.
template <typename Cell>
class Forward {
 public:
  using T = typename Cell::T;
  static constexpr int kGroups = kGates, kStates = Cell::kStates, kLastWaves = 0;

  __device__ static void begin(const Plan<T>& plan, int part, int sweep, Index at) {
    const int t = plan.is_reverse(sweep) ? plan.steps : 0;
    plan.state(part, sweep, t)[at] = plan.given[part][sweep * plan.batch * plan.units + at];
  }

  __device__ static void end(const Plan<T>& plan, int part, int sweep, Index at) {
    const int t = plan.is_reverse(sweep) ? 0 : plan.steps;
    plan.results[part][sweep * plan.batch * plan.units + at] = plan.state(part, sweep, t)[at];
  }

  __device__ Forward(const Plan<T>& plan, int sweep, int wave)
      : taken(plan.is_stack() ? wave - sweep : wave), plan_(plan), sweep_(sweep) {
    const bool reverse = plan.is_reverse(sweep);
    t_ = reverse ? plan.steps - 1 - taken : taken, before_ = t_ + reverse, after_ = t_ + !reverse;
  }

  __device__ Operands<T> operands() const {
    const T* below = plan_.reads_x(sweep_) ? nullptr : plan_.state(0, sweep_ - 1, after_);
    return {{{plan_.state(0, sweep_, before_), plan_.weights[sweep_].recurrent, Cell::kRecurrentGap},
             {below, plan_.weights[sweep_].input, Cell::kInputGap}},
            int(plan_.batch), int(plan_.units), int(plan_.units)};
  }

  struct Inputs {
    Gates<T> z;
    T state[kStates];
    bool is_live;
  };

  __device__ Inputs load(int row, int unit) const {
    const auto& weights = plan_.weights[sweep_];
    Inputs in = {};
    in.is_live = plan_.is_live(t_, row);
#pragma unroll
    for (int part = 0; part < kStates; ++part) {
      in.state[part] = plan_.state(part, sweep_, before_)[row * plan_.units + unit];
    }
    if (plan_.reads_x(sweep_)) in.z = Gates<T>::load(gates(row, unit), plan_.units, Cell::kInputGap);
    if (weights.input_bias) {
      in.z = in.z + (Gates<T>::load(weights.input_bias + unit, plan_.units, Cell::kInputGap) +
                     Gates<T>::load(weights.recurrent_bias + unit, plan_.units, Cell::kRecurrentGap));
    }
    return in;
  }

  __device__ void finish(Inputs in, const Gates<T>& product, int row, int unit) const {
    if (in.is_live) {
      const Cell cell{plan_.weights[sweep_].vectors, plan_.units, unit, T(plan_.clip)};
      Gates<T> z = in.z + product;
      in.state[0] = cell.forward(z, in.state[kStates - 1]);
      if (plan_.keeps) z.store(gates(row, unit), plan_.units);
    }
#pragma unroll
    for (int part = 0; part < kStates; ++part) {
      plan_.state(part, sweep_, after_)[row * plan_.units + unit] = in.state[part];
    }
    if (plan_.writes_y(sweep_)) plan_.y_at(sweep_, t_, row, unit) = in.is_live ? in.state[0] : 0;
  }

  const int taken;  // the waves that this sweep has had

 private:
  __device__ T* gates(int row, int unit) const {
    return plan_.gates + plan_.row_of(sweep_, t_, row) * kGates * plan_.units + unit;
  }

  const Plan<T>& plan_;
  int sweep_, t_, before_, after_;
};

// The top layer starts. A sweep's last wave only brings the first step's dz back to the initial h.
// `results` carry the states' gradients from wave to wave, apart from h's way through the product.
template <typename Cell>
class Backward {
  static constexpr int kBlocks = kGates - (Cell::kInputGap != kNoGap);

 public:
  using T = typename Cell::T;
  static constexpr int kGroups = 1, kStates = Cell::kStates, kLastWaves = 1;

  __device__ static void begin(const Plan<T>& plan, int part, int sweep, Index at) {
    at += sweep * plan.batch * plan.units;
    plan.results[part][at] = plan.given[part][at];
  }

  __device__ static void end(const Plan<T>&, int, int, Index) {}

  __device__ Backward(const Plan<T>& plan, int sweep, int wave)
      : taken(plan.is_stack() ? wave - (plan.sweeps - 1 - sweep) : wave), plan_(plan), sweep_(sweep) {
    t_ = plan.is_reverse(sweep) ? taken : plan.steps - 1 - taken;
  }

  __device__ Operands<T> operands() const {
    const int later = plan_.is_reverse(sweep_) ? t_ - 1 : t_ + 1;
    Term<T> above = {nullptr, nullptr, kNoGap};
    if (is_step() && !plan_.writes_y(sweep_)) {
      above.a = dz(0, sweep_ + 1, t_, 0), above.b = plan_.weights[sweep_ + 1].input;
    }
    return {{{taken ? dz(1, sweep_, later, 0) : nullptr, plan_.weights[sweep_].recurrent, kNoGap}, above},
            int(plan_.batch), int(plan_.units), kBlocks * int(plan_.units)};
  }

  struct Inputs {
    Gates<T> gates;
    T carried[kStates], dy;
    T before, after;  // the step: an LSTM's c, a GRU's h
    bool is_live;
  };

  __device__ Inputs load(int row, int unit) const {
    Inputs in = {};
#pragma unroll
    for (int part = 0; part < kStates; ++part) in.carried[part] = carried(part, row, unit);
    if (is_step()) {
      const bool reverse = plan_.is_reverse(sweep_);
      in.is_live = plan_.is_live(t_, row);
      in.gates = Gates<T>::load(plan_.gates + plan_.row_of(sweep_, t_, row) * kGates * plan_.units + unit, plan_.units);
      in.before = plan_.state(kStates - 1, sweep_, t_ + reverse)[row * plan_.units + unit];
      in.after = plan_.state(kStates - 1, sweep_, t_ + !reverse)[row * plan_.units + unit];
      if (plan_.writes_y(sweep_)) in.dy = plan_.y_at(sweep_, t_, row, unit);
    }
    return in;
  }

  // Past a row's length dz is zero, and the gradient is carried across.
  __device__ void finish(Inputs in, const Gates<T>& product, int row, int unit) const {
    const T dh = in.carried[0] + product.items[0];
    in.carried[0] = in.is_live ? 0 : dh;
    Gates<T> gradients = {};
    if (in.is_live) {
      const Cell cell{plan_.weights[sweep_].vectors, plan_.units, unit, T(plan_.clip)};
      gradients = cell.backward(in.gates, in.before, in.after, dh + in.dy, in.carried[kStates - 1]);
    }
#pragma unroll
    for (int part = 0; part < kStates; ++part) carried(part, row, unit) = in.carried[part];
    if (!is_step()) return;
    gradients.store(dz(0, sweep_, t_, row) + unit, plan_.units, Cell::kInputGap);
    if (kBlocks < kGates) gradients.store(dz(1, sweep_, t_, row) + unit, plan_.units, Cell::kRecurrentGap);
  }

  const int taken;

 private:
  __device__ bool is_step() const { return taken < plan_.steps; }
  __device__ T* dz(int side, int sweep, int t, int row) const {
    return plan_.dz[side] + plan_.row_of(sweep, t, row) * kBlocks * plan_.units;
  }
  __device__ T& carried(int part, int row, int unit) const {
    return plan_.results[part][(sweep_ * plan_.batch + row) * plan_.units + unit];
  }

  const Plan<T>& plan_;
  int sweep_, t_;
};
