// The engine's entry points for one instruction set: a pass over weights that may change, and a frozen copy of them.
#include "kernels/_rnn/backward.h"

namespace kernels::KERNELS_ISA {
namespace {

template <class T>
Terms terms_for(Precision precision) {
  const DotProducts has = dot_products();
  const Terms terms = precision == Precision::int8                       ? has.int8 ? Terms::int8 : Terms::int8_paired
                      : precision == Precision::bfloat16 && has.bfloat16 ? Terms::bfloat16
                                                                         : Terms::whole;
  return is_built<T>(terms) ? terms : Terms::whole;
}

template <class T>
struct ForwardTape : Tape<T> {
  Forward<T> forward;

  ForwardTape(const Architecture& architecture, const Problem<T>& problem, Pass pass, Terms terms)
      : forward(architecture, problem, pass, terms) {}

  void backward(const std::vector<Weights<const T>>& weights, Signals<const T> dout, Signals<T> din,
                const std::vector<Weights<T>>& dweights, Caller caller) const override {
    Backward<T>(forward, weights, dout, din, dweights).run(caller);
  }
};

template <class T>
std::unique_ptr<Tape<T>> run(const Architecture& architecture, const std::vector<Weights<const T>>& weights,
                             const Problem<T>& problem, Precision precision, bool keep) {
  auto pass = std::make_unique<ForwardTape<T>>(architecture, problem, keep ? Pass::training : Pass::inference,
                                            terms_for<T>(precision));
  for (int64_t sweep = 0; sweep < architecture.sweeps(); ++sweep)
    pass->forward.sweeps[sweep].layer = {architecture, weights[sweep], sweep, pass->forward.terms};
  pass->forward.run(problem, false);
  return keep ? std::move(pass) : nullptr;
}

template <class T>
class PackedStack : public Frozen<T> {
 public:
  PackedStack(const Architecture& architecture, const std::vector<Weights<const T>>& weights, Terms terms)
      : architecture_(architecture), terms_(terms) {
    for (int64_t sweep = 0; sweep < architecture.sweeps(); ++sweep)
      layers_.emplace_back(architecture, weights[sweep], sweep, terms);
    arena_.lay_out([&] {
      for (Layer<T>& layer : layers_) {
        for (Linear<T>* linear : {&layer.input, &layer.recurrent, &layer.projection}) {
          linear->panels.data = arena_.array(linear->panels.size());
          linear->packed_bias = arena_.array(linear->bias_size());
        }
        layer.copy_vectors(architecture, arena_);
      }
    });
    for (const Layer<T>& layer : layers_) {
      layer.for_each_panel(0, 1, [](const Linear<T>& linear, int64_t panel) { linear.prepare(panel, false); });
    }
  }

  void run(const Problem<T>& problem) const override {
    Forward<T> forward(architecture_, problem, Pass::frozen, terms_);
    for (size_t sweep = 0; sweep < layers_.size(); ++sweep) forward.sweeps[sweep].layer = layers_[sweep];
    const bool from_end = from_end_.load(std::memory_order_relaxed);
    from_end_.store(!from_end, std::memory_order_relaxed);
    forward.run(problem, from_end);
  }

  void unpack(const std::vector<Weights<T>>& weights) const override {
    for (size_t sweep = 0; sweep < layers_.size(); ++sweep) {
      const Layer<T>& layer = layers_[sweep];
      layer.input.unpack(weights[sweep][kInput], weights[sweep][kInputBias]);
      layer.recurrent.unpack(weights[sweep][kRecurrent], weights[sweep][kRecurrentBias]);
      layer.projection.unpack(weights[sweep][kProjection], nullptr);
      for (int k = 0; k < architecture_.vectors; ++k)
        copy(layer.vectors[k], architecture_.units, weights[sweep][kVectors + k]);
    }
  }

 private:
  const Architecture architecture_;
  const Terms terms_;
  std::vector<Layer<T>> layers_;
  Arena<T> arena_;
  // Calls go to and fro over the weights, as steps do. This only guides the cache, so a race for it is harmless.
  alignas(kCacheLineBytes) mutable std::atomic<bool> from_end_{false};
};

template <class T>
std::unique_ptr<Frozen<T>> freeze(const Architecture& architecture, const std::vector<Weights<const T>>& weights,
                                  Precision precision) {
  return std::make_unique<PackedStack<T>>(architecture, weights, terms_for<T>(precision));
}

}  // namespace

template <class T>
rnn::Engine<T> engine() {
  return {Isa::KERNELS_ISA, kLanes<T>, run<T>, freeze<T>};
}

template rnn::Engine<float> engine();
template rnn::Engine<double> engine();

}  // namespace kernels::KERNELS_ISA
