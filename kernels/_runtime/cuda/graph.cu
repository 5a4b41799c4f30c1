#include "_runtime/cuda/common.cuh"

template <int Count>
struct Words {
  Index words[Count];
};

// An argument is copied at the launch, so this needs neither pinned memory nor a wait.
template <int Count>
__global__ void __launch_bounds__(kThreads) write_plan(const Words<Count> plan, Index* device_plan) {
  for (int i = threadIdx.x; i < Count; i += kThreads) device_plan[i] = plan.words[i];
}
