// What all kernels share. NVRTC has no standard library, hence the type names.
#pragma once

#include "_runtime/cuda/ptx.cuh"

using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned int;
using uint64 = unsigned long long;
using Index = long long;

constexpr int kThreads = 256;  // of every block; THREADS in launch.py
constexpr int kWarp = 32;
constexpr int kWarps = kThreads / kWarp;
constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kPackBytes = 16;

// Elements that one instruction loads or stores.
template <typename T, int Width>
struct alignas(sizeof(T) * Width < kPackBytes ? sizeof(T) * Width : kPackBytes) Pack {
  T items[Width];
};

template <int Width, typename T>
__device__ inline Pack<T, Width> load_pack(const T* from) {
  return *reinterpret_cast<const Pack<T, Width>*>(from);
}

template <typename T, int Width>
__device__ inline void store_pack(T* to, const Pack<T, Width>& pack) {
  *reinterpret_cast<Pack<T, Width>*>(to) = pack;
}

__device__ inline Index global_thread() { return Index{blockIdx.x} * kThreads + threadIdx.x; }

__device__ constexpr int at_most(int limit, int value) { return value < limit ? value : limit; }
__device__ constexpr int at_least(int limit, int value) { return value > limit ? value : limit; }
__device__ constexpr int ceil_div(int count, int size) { return (count + size - 1) / size; }
