// Runs blocks one after another, with a fiber for each thread. A warp runs as far as it can, through its
// shuffles to the next barrier, before the next warp starts. So in one of the two orders, a thread that
// lacks a barrier reads before its writer has written, or after it has written again.
#include "fibers.h"

#include <ucontext.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace shim {
namespace {

constexpr unsigned kWarp = 32, kMostThreads = 1024;
constexpr std::size_t kStackBytes = 64 << 10;

enum class Stop { kShuffle, kBarrier, kExit };

struct Copy {
  void* to;
  const void* from;
  std::size_t size;
  int group;
};

using Jump = void* [5];

struct Fiber {
  Jump jump;
  std::vector<char> stack;
  Stop stop;
  int line, exchanges, groups;
  std::vector<Copy> copies;
};

Fiber fibers[kMostThreads];
Jump scheduler;
void (*kernel)(void**);
void** kernel_arguments;
std::map<int, void*> shared_variables;
// Two sets in turn, since a lane offers its next value before the others have read this one.
std::uint64_t offers[2][kMostThreads];

// `swapcontext` makes a system call each time, so it only starts a fiber, and these do the switching.
// `noipa` keeps the compiler from assuming that any register or variable survives a switch.
[[gnu::noinline, gnu::noipa]] void jump_to(Jump target) { __builtin_longjmp(target, 1); }

[[gnu::noinline, gnu::noipa]] void transfer(Jump from, Jump to) {
  if (!__builtin_setjmp(from)) jump_to(to);
}

void stop_at(Stop stop, int line) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.stop = stop, fiber.line = line;
  transfer(fiber.jump, scheduler);
}

void fiber_main() {
  for (;;) {
    stop_at(Stop::kExit, 0);
    kernel(kernel_arguments);
  }
}

[[gnu::noinline, gnu::noipa]] void create(unsigned thread) {
  static ucontext_t context;
  fibers[thread].stack.resize(kStackBytes);
  getcontext(&context);
  context.uc_stack = {};
  context.uc_stack.ss_sp = fibers[thread].stack.data();
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, fiber_main, 0);
  threadIdx.x = thread;
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

bool stopped_together(unsigned first, unsigned count) {
  for (unsigned i = first; i < first + count; ++i) {
    if (fibers[i].stop != fibers[first].stop || fibers[i].line != fibers[first].line) return false;
  }
  return true;
}

unsigned nth(unsigned n, unsigned count, bool descending) { return descending ? count - 1 - n : n; }

const char* run_block(unsigned threads, bool descending) {
  for (unsigned i = 0; i < threads; ++i) {
    if (fibers[i].stack.empty()) create(i);
    fibers[i].exchanges = fibers[i].groups = 0;
    fibers[i].copies.clear();
  }
  do {
    for (unsigned warp = 0; warp < threads / kWarp; ++warp) {
      const unsigned first = nth(warp, threads / kWarp, descending) * kWarp;
      do {
        for (unsigned lane = 0; lane < kWarp; ++lane) {
          threadIdx.x = first + nth(lane, kWarp, descending);
          transfer(scheduler, fibers[threadIdx.x].jump);
        }
        if (!stopped_together(first, kWarp)) return "the lanes of a warp diverged at a shuffle or barrier";
      } while (fibers[first].stop == Stop::kShuffle);
    }
    if (!stopped_together(0, threads)) return "the threads of a block diverged at a barrier";
  } while (fibers[0].stop == Stop::kBarrier);
  return nullptr;
}

}  // namespace

void barrier(int line) { stop_at(Stop::kBarrier, line); }

const std::uint64_t* exchange(std::uint64_t value, int line) {
  const unsigned thread = threadIdx.x;
  std::uint64_t* values = offers[fibers[thread].exchanges++ % 2];
  values[thread] = value;
  stop_at(Stop::kShuffle, line);
  return values + thread / kWarp * kWarp;
}

void* shared(int line, std::size_t size) {
  void*& memory = shared_variables[line];
  if (!memory) memory = std::memset(std::malloc(size), 0xff, size);
  return memory;
}

void start_copy(void* to, const void* from_or_null, std::size_t size) {
  Fiber& fiber = fibers[threadIdx.x];
  std::memset(to, 0xff, size);
  fiber.copies.push_back({to, from_or_null, size, fiber.groups});
}

void commit_copies() { ++fibers[threadIdx.x].groups; }

void await_copies(int pending) {
  Fiber& fiber = fibers[threadIdx.x];
  auto copy = fiber.copies.begin();
  for (; copy != fiber.copies.end() && copy->group < fiber.groups - pending; ++copy) {
    copy->from ? std::memcpy(copy->to, copy->from, copy->size) : std::memset(copy->to, 0, copy->size);
  }
  fiber.copies.erase(fiber.copies.begin(), copy);
}

const char* launch(void (*body)(void**), void** arguments, dim3 grid, unsigned threads, bool descending) {
  kernel = body, kernel_arguments = arguments;
  gridDim = grid, blockDim = {threads, 1, 1};
  const unsigned blocks = grid.x * grid.y * grid.z;
  for (unsigned n = 0; n < blocks; ++n) {
    const unsigned block = nth(n, blocks, descending);
    blockIdx = {block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y};
    const char* fault = run_block(threads, descending);
    for (auto [line, memory] : shared_variables) std::free(memory);
    shared_variables.clear();
    if (fault) {
      for (Fiber& fiber : fibers) fiber.stack.clear();  // they are stuck inside the kernel
      return fault;
    }
  }
  return nullptr;
}

}  // namespace shim
