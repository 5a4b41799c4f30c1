#include "_runtime/cuda/common.cuh"

template <typename T>
struct Matrices {
  const T* each[16];  // [rows, columns]
};

// A block turns a square of one matrix over. The grid is (squares down, squares across, matrices).
template <typename T>
__global__ void __launch_bounds__(kThreads) transpose(const __grid_constant__ Matrices<T> matrices,
                                                      T* out,  // [matrices, columns, rows]
                                                      Index rows, Index columns) {
  __shared__ T square[kWarp][kWarp + 1];
  const Index top = Index{blockIdx.x} * kWarp, left = Index{blockIdx.y} * kWarp;
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  const T* matrix = matrices.each[blockIdx.z];
#pragma unroll
  for (int first = 0; first < kWarp; first += kWarps) {
    const int i = first + warp;
    if (top + i < rows && left + lane < columns) square[i][lane] = matrix[(top + i) * columns + left + lane];
  }
  __syncthreads();
#pragma unroll
  for (int first = 0; first < kWarp; first += kWarps) {
    const int i = first + warp;
    if (left + i < columns && top + lane < rows) {
      out[(blockIdx.z * columns + left + i) * rows + top + lane] = square[lane][i];
    }
  }
}
