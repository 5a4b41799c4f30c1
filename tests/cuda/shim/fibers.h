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
// Every lane of the warp makes an offer, and gets all 32.
struct Offer {
  std::uint64_t words[3];
};
const Offer* exchange(const Offer& offer, int line);
// The block stops until another has raised `*counter` to `count`.
void await_count(const unsigned* counter, unsigned count);
// This block's variable that is declared at `line`. It starts as 0xff bytes: NaN, as a float.
void* shared(int line, std::size_t size);

// The destination is garbage from now until the copy is awaited.
void start_copy(void* to, const void* from_or_null, std::size_t size);
void commit_copies();
void await_copies(int pending);

// Runs `body(arguments)` as every thread of a grid. Returns what went wrong, or null.
// Blocks can wait for each other only if they run `together`.
const char* launch(void (*body)(void**), void** arguments, dim3 grid, unsigned threads, bool descending, bool together);

}  // namespace shim
