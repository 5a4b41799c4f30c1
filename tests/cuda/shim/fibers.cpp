// Runs blocks one after another, with a fiber for each thread. A warp runs as far as it can, through its
// shuffles to the next barrier, before the next warp starts. So in one of the two orders, a thread that
// lacks a barrier reads before its writer has written, or after it has written again. Blocks that run
// together do the same: each goes on until it has to wait for another.
#include "fibers.h"

#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <vector>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace shim {
namespace {

constexpr unsigned kWarp = 32, kMostThreads = 256, kMostBlocksTogether = 16;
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
  std::unique_ptr<char[]> stack;
  Stop stop;
  int line, exchanges, groups;
  std::vector<Copy> copies;
};

struct Block {
  Fiber fibers[kMostThreads];
  dim3 index;
  std::map<int, void*> shared_variables;
  const unsigned* awaited;
  unsigned awaited_count;
  bool is_running;

  bool can_go_on() const { return is_running && (!awaited || *awaited >= awaited_count); }
};

Block blocks[kMostBlocksTogether];
Block* block;
Fiber* fibers;  // that block's
Jump scheduler;
void (*kernel)(void**);
void** kernel_arguments;
// Two sets in turn, since a lane offers its next value before the others have read this one.
Offer offers[2][kMostThreads];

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
  fibers[thread].stack.reset(new char[kStackBytes]);
  getcontext(&context);
  context.uc_stack = {};
  context.uc_stack.ss_sp = fibers[thread].stack.get();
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

void switch_to(Block& next) { block = &next, fibers = next.fibers, blockIdx = next.index; }

void start_block(Block& next, dim3 index, unsigned threads) {
  next.index = index, next.awaited = nullptr, next.is_running = true;
  switch_to(next);
  for (auto [line, memory] : next.shared_variables) std::free(memory);
  next.shared_variables.clear();
  for (unsigned i = 0; i < threads; ++i) {
    if (!fibers[i].stack || fibers[i].stop != Stop::kExit) create(i);  // a fault leaves it inside its kernel
    fibers[i].exchanges = fibers[i].groups = 0;
    fibers[i].copies.clear();
  }
}

const char* run_block(Block& next, unsigned threads, bool descending) {
  switch_to(next);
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
    next.is_running = fibers[0].stop == Stop::kBarrier;
  } while (next.can_go_on());
  return nullptr;
}

const char* run_blocks(unsigned count, unsigned threads, bool descending) {
  for (;;) {
    Block* next = std::find_if(blocks, blocks + count, [](const Block& each) { return each.can_go_on(); });
    if (next == blocks + count) break;
    if (const char* fault = run_block(*next, threads, descending)) return fault;
  }
  const bool is_stuck = std::any_of(blocks, blocks + count, [](const Block& each) { return each.is_running; });
  return is_stuck ? "a block waits for what no other block will do" : nullptr;
}

}  // namespace

void barrier(int line) { stop_at(Stop::kBarrier, line); }

void await_count(const unsigned* counter, unsigned count) {
  block->awaited = counter, block->awaited_count = count;
  barrier(0);
}

const Offer* exchange(const Offer& offer, int line) {
  const unsigned thread = threadIdx.x;
  Offer* values = offers[fibers[thread].exchanges++ % 2];
  values[thread] = offer;
  stop_at(Stop::kShuffle, line);
  return values + thread / kWarp * kWarp;
}

void* shared(int line, std::size_t size) {
  void*& memory = block->shared_variables[line];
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

const char* launch(void (*body)(void**), void** arguments, dim3 grid, unsigned threads, bool descending,
                   bool together) {
  kernel = body, kernel_arguments = arguments;
  gridDim = grid, blockDim = {threads, 1, 1};
  const unsigned count = grid.x * grid.y * grid.z, at_once = together ? count : 1;
  if (at_once > kMostBlocksTogether || threads > kMostThreads) return "the launch is too large";
  for (unsigned first = 0; first < count; first += at_once) {
    for (unsigned n = 0; n < at_once; ++n) {
      const unsigned index = nth(first + n, count, descending);
      start_block(blocks[n], {index % grid.x, index / grid.x % grid.y, index / grid.x / grid.y}, threads);
    }
    if (const char* fault = run_blocks(at_once, threads, descending)) return fault;
  }
  return nullptr;
}

}  // namespace shim
