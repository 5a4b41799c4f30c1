// What a kernel can ask of the scheduler in fibers.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

struct dim3 {
  unsigned x, y, z;
};
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace shim {

void barrier(int line);
// Every lane of the warp offers a value, and gets the 32 values.
const std::uint64_t* exchange(std::uint64_t value, int line);
// This block's variable that is declared at `line`. It starts as 0xff bytes: NaN, as a float.
void* shared(int line, std::size_t size);

// The destination is garbage from now until the copy is awaited.
void start_copy(void* to, const void* from_or_null, std::size_t size);
void commit_copies();
void await_copies(int pending);

// Runs `body(arguments)` as every thread of a grid. Returns what went wrong, or null.
const char* launch(void (*body)(void**), void** arguments, dim3 grid, unsigned threads, bool descending);

}  // namespace shim
