// The `block` variant: a thread for each unit of each row. `size` is batch * units.
#include "lstm/cell.cuh"

template <typename T>
__global__ void __launch_bounds__(kThreads)
    cell_forward(const T* z,         // [batch, 4 * units]
                 const T* bias,      // [4 * units]
                 const T* c,         // [batch, units]
                 const T* peephole,  // [3, units], or null
                 T* gates,           // [batch, 4 * units]
                 T* new_c, T* new_h, Index size, Index units, double clip) {
  const Index at = global_thread();
  if (at >= size) return;
  const Index unit = at % units, gates_at = 4 * (at - unit) + unit;
  Gates<T> activated = Gates<T>::load(z + gates_at, units) + Gates<T>::load(bias + unit, units);
  T state = c[at];
  new_h[at] = Cell<T>{peephole, units, unit, T(clip)}.forward(activated, state);
  new_c[at] = state;
  activated.store(gates + gates_at, units);
}

template <typename T>
__global__ void __launch_bounds__(kThreads)
    cell_backward(const T* gates,                                        // [batch, 4 * units]
                  const T* c, const T* new_c, const T* dh, const T* dc,  // [batch, units]
                  const T* peephole,                                     // [3, units], or null
                  T* dz,                                                 // [batch, 4 * units]
                  T* old_dc, Index size, Index units, double clip) {
  const Index at = global_thread();
  if (at >= size) return;
  const Index unit = at % units, gates_at = 4 * (at - unit) + unit;
  const Cell<T> cell{peephole, units, unit, T(clip)};
  T gradient = dc[at];
  const Gates<T> activated = Gates<T>::load(gates + gates_at, units);
  cell.backward(activated, c[at], new_c[at], dh[at], gradient).store(dz + gates_at, units);
  old_dc[at] = gradient;
}
