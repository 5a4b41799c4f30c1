// The backward pass of a stack: lays out the buffers, packs and checks the weights, and runs the sweeps last first.
#pragma once

#include <stdexcept>
#include <string>

#include "kernels/_rnn/backward_sweep.h"
#include "kernels/_rnn/forward.h"

namespace kernels::KERNELS_ISA {

template <class T>
class Backward {
 public:
  Backward(const Forward<T>& forward, const std::vector<Weights<const T>>& weights, Signals<const T> dout,
           Signals<T> din, const std::vector<Weights<T>>& dweights)
      : forward_(forward),
        architecture_(forward.architecture),
        schedule_(forward.schedule),
        dout_(dout),
        din_(din),
        sweeps_(architecture_.sweeps()),
        spaces_(schedule_.shards.size()),
        fingerprints_(architecture_.sweeps()) {
    for (int64_t index = 0; index < architecture_.sweeps(); ++index) {
      describe(index, weights[index]);
      if (!dweights.empty()) sweeps_[index].dweights = dweights[index];
    }
  }

  void run(const Caller& caller) {
    Arena<T> scratch;
    scratch.lay_out([&] {
      lay_out_workspaces(scratch);
      lay_out_weights(scratch);
      lay_out_signals(scratch);
    });
    const bool finished = launch(schedule_, caller, [&](const Crews& crews) {
      for (int64_t index = architecture_.sweeps() - 1; index >= 0; --index) {
        prepare_weights(index, crews.all);
        crews.for_my_shards(schedule_,
                            [&](const Shard& shard) { sweeps_[index].run(shard, spaces_[shard.index], crews); });
        if (spaces_.size() > 1) add_up_shards(index, crews.all);
      }
      if (!din_.sequence) return;
      crews.for_my_shards(schedule_, [&](const Shard& shard) {
        clear_padding(schedule_, shard, crews.shard, Sequence<T>::of_caller(din_), architecture_.inputs);
      });
    });
    for (int64_t index = 0; finished && index < architecture_.sweeps(); ++index) {
      if (fingerprints_[index] == forward_.fingerprints[index]) continue;
      throw std::runtime_error("the weights of layer " + std::to_string(index / architecture_.directions) +
                               " were changed in place between vjp and backward; update them after backward");
    }
  }

 private:
  void describe(int64_t index, const Weights<const T>& weights) {
    BackwardSweep<T>& sweep = sweeps_[index];
    static_cast<Sweep<T>&>(sweep) = forward_.sweeps[index];
    sweep.layer.input.matrix = weights[kInput];
    sweep.layer.recurrent.matrix = weights[kRecurrent];
    sweep.layer.projection.matrix = weights[kProjection];
    const bool wants_dx = index >= architecture_.directions || din_.sequence;
    sweep.input = {forward_.terms, architecture_.gate_rows(), wants_dx ? architecture_.inputs_of(index) : 0};
    sweep.recurrent = {forward_.terms, architecture_.gate_rows(), architecture_.h_size(), schedule_.steppers};
    sweep.projection = {forward_.terms, architecture_.projected, architecture_.projected ? architecture_.units : 0,
                        schedule_.steppers};
    const auto states = [&](auto* all, int64_t size) { return all ? all + index * schedule_.batch * size : nullptr; };
    sweep.given_dh = states(dout_.h, architecture_.h_size());
    sweep.given_dc = states(dout_.c, architecture_.units);
    sweep.dh0 = states(din_.h, architecture_.h_size());
    sweep.dc0 = states(din_.c, architecture_.units);
  }

  void lay_out_workspaces(Arena<T>& scratch) {
    const int64_t rows = schedule_.chunk_rows, last = architecture_.sweeps() - 1;
    const bool wants_dweights = sweeps_[0].dweights[kInput];
    int64_t packed_columns = 0;
    for (int64_t width :
         {architecture_.widest_input(), architecture_.h_size(), architecture_.projected ? architecture_.units : 0}) {
      packed_columns += round_up(width, kLanes<T>);
    }
    const auto gradient = [&](int64_t width) {
      return Gradient<T>{scratch.matrix(rows, width), scratch.matrix(rows, narrowed_width<T>(forward_.terms, width)),
                         width};
    };
    for (Workspace<T>& space : spaces_) {
      space.da = gradient(architecture_.gate_rows());
      space.du = architecture_.cell->only_adds_products ? space.da : gradient(architecture_.gate_rows());
      space.dprojected = gradient(architecture_.projected);
      space.packed = scratch.array(wants_dweights ? rows * packed_columns : 0);
      for (int k = 0; wants_dweights && &space != &spaces_[0] && k < kParameters; ++k) {
        space.sums[k] =
            scratch.array(std::max(architecture_.extent(k, 0).size(), architecture_.extent(k, last).size()));
      }
    }
    const Matrix<T> tiles = scratch.matrix(schedule_.threads, kBlockRows * std::min(rows, kBlockDepth));
    const Matrix<T> dh = scratch.matrix(schedule_.batch, architecture_.h_size()),
                    dc = scratch.matrix(schedule_.batch, architecture_.units);
    const Matrix<T> dunprojected = scratch.matrix(architecture_.projected ? schedule_.batch : 0, architecture_.units);
    for (BackwardSweep<T>& sweep : sweeps_)
      sweep.tiles = tiles, sweep.dh = dh, sweep.dc = dc, sweep.dunprojected = dunprojected;
  }

  void lay_out_weights(Arena<T>& scratch) {
    for (Panels<T> BackwardSweep<T>::* which :
         {&BackwardSweep<T>::input, &BackwardSweep<T>::recurrent, &BackwardSweep<T>::projection}) {
      T* panels = scratch.array(std::max((sweeps_.front().*which).size(), (sweeps_.back().*which).size()));
      for (BackwardSweep<T>& sweep : sweeps_) (sweep.*which).data = panels;
    }
  }

  // With one direction, a chunk of `dx` takes the place of the chunk of `dy` that it came from. With two, two
  // buffers take turns. At either end, the caller's arrays are used if they will do.
  void lay_out_signals(Arena<T>& scratch) {
    const int64_t directions = architecture_.directions;
    const bool reads_in_place = schedule_.in_order(), writes_in_place = reads_in_place && spaces_.size() == 1;
    const bool copies_out = din_.sequence && !writes_in_place;
    const int64_t width = std::max(copies_out ? architecture_.inputs : 0,
                                   !reads_in_place || architecture_.layers > 1 ? architecture_.outputs() : 0);
    const bool turns_in_dx =
        din_.sequence && writes_in_place && directions == 1 && architecture_.inputs >= architecture_.outputs();
    Sequence<T> turn = turns_in_dx ? Sequence<T>::of_caller(din_) : Sequence<T>{scratch.matrix(schedule_.rows, width)};
    Sequence<T> other = directions == 1 ? turn : Sequence<T>{scratch.matrix(schedule_.rows, width)};

    Sequence<const T> dy = Sequence<const T>::of_caller(dout_);
    if (!reads_in_place) sweeps_.back().source = std::exchange(dy, sweeps_.back().gathered = other);
    for (int64_t first = architecture_.sweeps() - directions; first >= 0; first -= directions) {
      const Sequence<T> dx = first > 0 || copies_out ? turn : Sequence<T>::of_caller(din_);
      for (int64_t direction = 0; direction < directions; ++direction) {
        BackwardSweep<T>& sweep = sweeps_[first + direction];
        sweep.dy = dy.from_column(direction * architecture_.h_size());
        sweep.dx = dx;
        sweep.adds_to_dx = direction < directions - 1;
      }
      dy = dx;
      std::swap(turn, other);
    }
    if (copies_out) sweeps_[0].sink = Sequence<T>::of_caller(din_);
  }

  void prepare_weights(int64_t index, Crew& crew) {
    const BackwardSweep<T>& sweep = sweeps_[index];
    const Layer<T>& layer = sweep.layer;
    const int64_t parts = std::min<int64_t>(crew.parts(), layer.recurrent.panels.count);
    crew.round(parts, [&](int64_t part) {
      uint64_t sum = 0;
      layer.for_each_panel(part, parts, [&](const Linear<T>& linear, int64_t panel) {
        const Panels<T>& target = &linear == &layer.input       ? sweep.input
                                  : &linear == &layer.recurrent ? sweep.recurrent
                                                                : sweep.projection;
        linear.for_each_vector(panel, [&](Range rows, int64_t) {
          sum += linear.fingerprint_of(rows);
          pack_rows<T>({linear.matrix + rows.begin * linear.panels.depth, linear.panels.depth}, target, rows);
        });
      });
      fingerprints_[index] += sum;
    });
  }

  void add_up_shards(int64_t index, Crew& crew) const {
    crew.meet();
    crew.round(crew.size(), [&](int64_t part) {
      for (int k = 0; k < kParameters; ++k) {
        T* total = sweeps_[index].dweights[k];
        const Range mine = piece(architecture_.extent(k, index).size(), part, crew.size());
        for (size_t shard = 1; total && shard < spaces_.size(); ++shard)
          add<T>(spaces_[shard].sums[k] + mine.begin, mine.size(), total + mine.begin);
      }
    });
  }

  const Forward<T>& forward_;
  const Architecture& architecture_;
  const Schedule& schedule_;
  Signals<const T> dout_;
  Signals<T> din_;
  std::vector<BackwardSweep<T>> sweeps_;
  std::vector<Workspace<T>> spaces_;
  std::vector<std::atomic<uint64_t>> fingerprints_;
};

}  // namespace kernels::KERNELS_ISA
