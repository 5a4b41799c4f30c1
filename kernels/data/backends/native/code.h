// A traced stage as the machine runs it. assembly.py writes it.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

namespace kernels {

// What an operand's offset counts from. After these come a phase's sources, its targets, the block's inputs,
// and those that `Point` makes.
enum Area { kScratch, kConstants, kFirstColumn };

// Item i is at `area + offset + i * bytes`, with i taken modulo `period` if there is one.
// So a period of 1 is a place that every strip uses anew, and a longer one is a pattern of constants.
struct Operand {
  int64_t area, offset, bytes, period;
};

using NumpyLoop = void (*)(char** operands, const intptr_t* count, const intptr_t* steps, void* data);

struct Instruction {
  int loop = 0;                    // an index into `loops()`, unused if there is a `numpy_loop`
  NumpyLoop numpy_loop = nullptr;  // or null
  void* numpy_data = nullptr;
  int inputs = 0;
  Operand operands[4];  // the inputs, then the result. One of 0 bytes is the same for all items.
  uint64_t parameters[4] = {};
  uint32_t reports = 0;  // the signals that count
  bool sets_flags = false;
  // Under a branch, a bool for each element. All are computed, but only the signals of these count.
  bool is_conditional = false;
  Operand when;
  int64_t number = 0;  // in its phase
};

// Instructions over values of `size` items an element, a strip of items at a time.
struct Strips {
  int64_t size;
  std::vector<Instruction> instructions;
};

// A loop of NumPy's that is called for each element, since its bits depend on how much it is given.
struct OneByOne {
  int64_t size;
  Instruction instruction;  // its operands' `bytes` are an element's
  intptr_t steps[4];
};

// Builds each element from runs of another's bytes.
struct Gather {
  Operand from, to;  // their `bytes` are an element's
  int64_t run_bytes;
  Operand starts;    // of the runs, as int32; if it has 0 bytes, they all start at 0
  bool by_position;  // whether `from` is an input of the whole block, to be read at `positions`
  Operand positions;
};

// Copies the rows of a constant table that some int32 pick.
struct LookUp {
  Operand table;     // its `bytes` are a row's
  Operand rows, to;  // their `bytes` are an element's
};

// For a tile of one element: makes an area of its row in an input of the whole block, in place of a copy.
struct Point {
  Operand from, positions;
  int64_t area;
};

// Where each element stands in the block, as int32.
struct Number {
  Operand positions;
};

struct Move {
  Operand from, to;  // their `bytes` are an element's
};

// Drops elements from all values that are still needed.
struct Keep {
  Operand condition;
  std::vector<Move> moves;
  Move positions;
};

using Step = std::variant<Strips, OneByOne, Gather, LookUp, Point, Number, Keep>;

struct Phase {
  std::vector<int64_t> source_bytes, target_bytes;  // for each element
  int64_t tile = 1;                                 // the elements that go through all steps together
  int64_t strip = 1;                                // the items that go through a `Strips` together
  int64_t scratch_bytes = 0, areas = 0;
  int64_t instructions = 0;
  double nanoseconds = 0;  // a guess at the time for one element
  std::vector<Step> steps;
};

// `select` runs up to the last filter. Only then is it known where each result belongs, so `finish` can write it there.
struct Code {
  Phase select;  // has no steps if there is no filter. Its targets are `finish`'s sources; the first is the positions.
  Phase finish;
  bool reads_positions = false;
  std::vector<char> constants;
};

}  // namespace kernels
