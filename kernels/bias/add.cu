// out = x + bias. `out` may be `x` itself, so no pointer is `__restrict__`.
#include "_runtime/cuda/common.cuh"

// Loads in flight per thread: HBM needs about 32 KiB outstanding on each multiprocessor.
constexpr int kPacksPerThread = 4;

template <typename T>
__device__ inline T add(T a, T b) {
  return a + b;
}

// float has more than twice the digits of Half, so rounding twice gives the correctly rounded sum.
__device__ inline Half add(Half a, Half b) { return to_half(to_float(a) + to_float(b)); }

// The biases of `Width` elements from `first` on, in an array of shape [outer, channels, inner].
template <int Width, typename T>
__device__ inline Pack<T, Width> gather_bias(const T* bias, Index first, Index channels, Index inner) {
  const Index run = first / inner;
  Index position = first - run * inner, channel = run % channels;
  Pack<T, Width> pack;
#pragma unroll
  for (int i = 0; i < Width; ++i) {
    pack.items[i] = bias[channel];
    if (++position == inner) {
      position = 0;
      if (++channel == channels) channel = 0;
    }
  }
  return pack;
}

// With `PackedBias`, inner is 1 and the bias is a whole number of aligned packs.
template <typename T, int Width, bool PackedBias>
__global__ void __launch_bounds__(kThreads)
    add_contiguous(const T* x, const T* bias, T* out, Index size, Index channels, Index inner) {
  constexpr Index kStride = kThreads * Width;
  const Index start = Index{blockIdx.x} * kPacksPerThread * kStride + threadIdx.x * Width;
  Pack<T, Width> packs[kPacksPerThread];
#pragma unroll
  for (int p = 0; p < kPacksPerThread; ++p) {
    const Index first = start + p * kStride;
    if (first + Width <= size) packs[p] = load_pack<Width>(x + first);
  }
#pragma unroll
  for (int p = 0; p < kPacksPerThread; ++p) {
    const Index first = start + p * kStride;
    if (first + Width <= size) {
      const Pack<T, Width> biases =
          PackedBias ? load_pack<Width>(bias + first % channels) : gather_bias<Width>(bias, first, channels, inner);
#pragma unroll
      for (int i = 0; i < Width; ++i) packs[p].items[i] = add(packs[p].items[i], biases.items[i]);
      store_pack(out + first, packs[p]);
    }
  }
  const Index tail = size - size % Width + global_thread();
  if (tail < size) out[tail] = add(x[tail], bias[tail / inner % channels]);
}

// The axes longer than 1, fastest first, with strides in elements. No GPU holds 2^40 elements.
struct Axes {
  struct {
    Index length, x_stride, bias_stride, out_stride;
  } axis[40];
};

template <typename T>
__global__ void __launch_bounds__(kThreads)
    add_strided(const T* x, const T* bias, T* out, Index size, Index rank, const Axes axes) {
  Index rest = global_thread();
  if (rest >= size) return;
  for (int a = 0; a < rank; ++a) {
    const Index position = rest % axes.axis[a].length;
    rest /= axes.axis[a].length;
    x += position * axes.axis[a].x_stride;
    bias += position * axes.axis[a].bias_stride;
    out += position * axes.axis[a].out_stride;
  }
  *out = add(*x, *bias);
}
