// The loops over items that NumPy lacks, or runs slowly. For the rest, the machine calls NumPy's own.
#pragma once

#include <cstdint>

#include "kernels/_runtime/simd/isa.h"

namespace kernels {

// What a plain loop might have met. `SIGNALS` in trace/program.py has the same bits.
enum Signal : uint32_t { kDivide = 1, kOver = 2, kUnder = 4, kInvalid = 8, kFailure = 16 };

// A loop takes whole groups of this many items, so it needs no code for a tail.
constexpr int64_t kGroup = 64;

struct LoopArguments {
  char* out;  // overlaps no input
  const char* in[3];
  int64_t groups;
  const uint64_t* parameters;  // each in the low bytes of its word
};

// Returns its signals, but for those that the floating-point flags hold.
using Loop = uint32_t (*)(const LoopArguments&);

struct NamedLoop {
  const char* name;
  char types[2][3];  // as NumPy spells them, such as "f4". Only a cast has a second, its result's.
  Loop loop;
};

// In the same order for every instruction set. The last has no name.
KERNELS_DECLARE_PER_ISA(const NamedLoop* loops())

// Packs the items whose byte in `keep` is set, and returns how many. `out` needs room for them all.
KERNELS_DECLARE_PER_ISA(int64_t compress(char* out, const char* in, const char* keep, int64_t count, int64_t item_bytes))

}  // namespace kernels
