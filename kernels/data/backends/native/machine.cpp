#include "kernels/data/backends/native/machine.h"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/_runtime/integers.h"

namespace kernels {
namespace {

constexpr int kWatchedFlags = FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID;
constexpr int kSpares = 5, kMaskSpare = 3, kRangeSpare = 4;

uint32_t take_flags() {
  const int flags = std::fetestexcept(kWatchedFlags);
  if (!flags) return 0;
  std::feclearexcept(flags);
  return (flags & FE_DIVBYZERO ? kDivide : 0u) | (flags & FE_OVERFLOW ? kOver : 0u) |
         (flags & FE_UNDERFLOW ? kUnder : 0u) | (flags & FE_INVALID ? kInvalid : 0u);
}

int find_loop(const char* name, int64_t bytes) {
  int index = 0;
  const NamedLoop* loops = baseline::loops();
  while (std::strcmp(loops[index].name, name) != 0 || loops[index].types[0][1] != '0' + bytes) ++index;
  return index;
}

const int kCountUp = find_loop("count_up", 8);
const int kBlends[] = {find_loop("where_else_constant", 1), find_loop("where_else_constant", 2),
                       find_loop("where_else_constant", 4), find_loop("where_else_constant", 8)};

// Calls `body(bytes)`, with a constant for the sizes of items and of pixels, so that a copy needs no call.
template <class Body>
void with_size(int64_t bytes, const Body& body) {
  switch (bytes) {
    case 1: return body(std::integral_constant<int64_t, 1>{});
    case 2: return body(std::integral_constant<int64_t, 2>{});
    case 3: return body(std::integral_constant<int64_t, 3>{});
    case 4: return body(std::integral_constant<int64_t, 4>{});
    case 8: return body(std::integral_constant<int64_t, 8>{});
    case 12: return body(std::integral_constant<int64_t, 12>{});
    default: return body(bytes);
  }
}

}  // namespace

Machine::Machine(const Code& code, const Phase& phase, const std::vector<Column>& columns)
    : phase_(phase),
      columns_(columns),
      selects_(&phase == &code.select),
      reads_inputs_(selects_ || code.select.steps.empty()),
      loops_(KERNELS_DISPATCH(loops)()),
      spare_bytes_(8 * round_up(phase.strip, kGroup)),
      scratch_(phase.scratch_bytes + kSpares * spare_bytes_),
      areas_(phase.areas),
      is_masked_(phase.instructions) {
  areas_[kScratch] = scratch_.data<char>();
  areas_[kConstants] = const_cast<char*>(code.constants.data());
  for (size_t i = 0; i < columns.size(); ++i) areas_[kFirstColumn + i] = columns[i].data;
}

int64_t Machine::run(int64_t source, int64_t count, int64_t target, bool with_positions, int32_t* kept_in_tiles) {
  take_flags();
  int64_t kept = 0;
  for (int64_t first = 0; first < count; first += phase_.tile) {
    const int64_t length = std::min(phase_.tile, count - first);
    next_count_ = std::min(phase_.tile, count - first - length);
    run_tile(source + first, length, target + kept, with_positions);
    if (kept_in_tiles) *kept_in_tiles++ = count_;
    kept += count_;
  }
  settle_flags();
  return kept;
}

void Machine::settle_flags() {
  if (std::exchange(has_unread_flags_, false)) signals_ |= take_flags();
}

void Machine::run_tile(int64_t source, int64_t count, int64_t target, bool with_positions) {
  source_ = source, count_ = count, with_positions_ = with_positions;
  prefetcher_.restart();
  const Column* column = columns_.data();
  char** area = areas_.data() + kFirstColumn;
  for (const int64_t bytes : phase_.source_bytes) {
    *area = column->step ? spare(kRangeSpare) : column->data + source * bytes;
    if (column->step) count_up(*area, column->start + source * column->step, column->step, count);
    const bool is_streamed = !column->step && reads_inputs_ && (!selects_ || bytes <= 8);  // a filter skims an array
    if (is_streamed) prefetcher_.add(*area + count * bytes, next_count_ * bytes);
    ++area, ++column;
  }
  for (const int64_t bytes : phase_.target_bytes) *area++ = column++->data + target * bytes;
  for (const Step& step : phase_.steps) {
    if (count_ == 0) break;
    std::visit([this](const auto& each) { run(each); }, step);
  }
}

void Machine::run(const Strips& step) {
  const int64_t items = count_ * step.size;
  for (int64_t first = 0; first < items; first += phase_.strip) {
    for (const Instruction& instruction : step.instructions) {
      prefetcher_.take_turn();
      run_strip(instruction, step.size, first, std::min(phase_.strip, items - first));
    }
  }
}

void Machine::run_strip(const Instruction& instruction, int64_t size, int64_t first, int64_t items) {
  char* operands[4];
  for (int i = 0; i <= instruction.inputs; ++i) operands[i] = address(instruction.operands[i], first);
  if (!instruction.is_conditional || !is_masked_[instruction.number]) {
    const uint32_t signals = call(instruction, operands, items);
    if (!instruction.is_conditional) signals_ |= signals;
    if (!(signals & ~signals_)) return;
    is_masked_[instruction.number] = true;
  }
  // The signal may come from elements that take the other branch. Those now get the inputs of one that takes this.
  const char* mask = address(instruction.when, size == 1 ? first : 0);
  if (size > 1) {
    for (int64_t item = 0, length; item < items; item += length) {
      length = std::min(size - (first + item) % size, items - item);
      std::memset(spare(kMaskSpare) + item, mask[(first + item) / size], length);
    }
    mask = spare(kMaskSpare);
  }
  const char* taken = std::find_if(mask, mask + items, [](char set) { return set; });
  if (taken == mask + items) return;
  mask_inputs(instruction, mask, taken, operands, items);
  signals_ |= call(instruction, operands, items);
}

void Machine::mask_inputs(const Instruction& instruction, const char* mask, const char* taken, char** operands,
                          int64_t items) {
  for (int i = 0; i < instruction.inputs; ++i) {
    const int64_t bytes = instruction.operands[i].bytes;
    if (bytes == 0) continue;
    Instruction blend;
    blend.loop = kBlends[__builtin_ctzll(bytes)];
    blend.inputs = 2;
    blend.operands[0].bytes = 1;
    blend.operands[1].bytes = blend.operands[2].bytes = bytes;
    std::memcpy(blend.parameters, operands[i] + (taken - mask) * bytes, bytes);
    char* blended[] = {const_cast<char*>(mask), operands[i], spare(i)};
    call_own(blend, blended, items);
    operands[i] = spare(i);
  }
}

uint32_t Machine::call(const Instruction& instruction, char** operands, int64_t items) {
  // Reading the flags waits for all arithmetic under way, so they pile up for as long as all of them count.
  // Some of NumPy's loops clear them.
  const bool piles_up = instruction.reports && !instruction.is_conditional && !instruction.numpy_loop;
  if (instruction.numpy_loop || (instruction.sets_flags && !piles_up)) settle_flags();
  uint32_t signals = 0;
  if (instruction.numpy_loop) {
    const intptr_t count = items;
    intptr_t steps[4];
    char* copies[4];  // a loop may advance them
    for (int i = 0; i <= instruction.inputs; ++i) steps[i] = instruction.operands[i].bytes, copies[i] = operands[i];
    instruction.numpy_loop(copies, &count, steps, instruction.numpy_data);
  } else {
    signals = call_own(instruction, operands, items);
  }
  if (instruction.sets_flags && !piles_up) signals |= take_flags();
  has_unread_flags_ |= instruction.sets_flags && piles_up;
  return signals & instruction.reports;
}

// Every item that a loop sees is a real one, some twice, so the edges add no signals.
uint32_t Machine::call_own(const Instruction& instruction, char** operands, int64_t items) {
  const int inputs = instruction.inputs;
  const auto run_on = [&](char** at, int64_t first, int64_t groups) {
    LoopArguments arguments{at[inputs] + first * instruction.operands[inputs].bytes, {}, groups, instruction.parameters};
    for (int i = 0; i < inputs; ++i) arguments.in[i] = at[i] + first * instruction.operands[i].bytes;
    return loops_[instruction.loop].loop(arguments);
  };
  if (items >= kGroup) {
    const uint32_t signals = run_on(operands, 0, items / kGroup);
    return items % kGroup ? signals | run_on(operands, items - kGroup, 1) : signals;
  }
  alignas(64) char padded[4][kGroup * 8];
  char* places[] = {padded[0], padded[1], padded[2], padded[3]};
  for (int i = 0; i < inputs; ++i) {
    const int64_t bytes = instruction.operands[i].bytes;
    for (int64_t filled = 0, length; filled < kGroup; filled += length) {
      length = std::min(filled ? filled : items, kGroup - filled);
      std::memcpy(padded[i] + filled * bytes, filled ? padded[i] : operands[i], length * bytes);
    }
  }
  const uint32_t signals = run_on(places, 0, 1);
  std::memcpy(operands[inputs], padded[inputs], items * instruction.operands[inputs].bytes);
  return signals;
}

void Machine::count_up(char* out, uint64_t start, uint64_t step, int64_t items) {
  const uint64_t parameters[] = {start, step};
  loops_[kCountUp].loop({out, {}, ceil_div(items, kGroup), parameters});
}

void Machine::run(const OneByOne& step) {
  const Instruction& instruction = step.instruction;
  const intptr_t size = step.size;
  settle_flags();
  for (int64_t element = 0; element < count_; ++element) {
    if (instruction.is_conditional && !*address(instruction.when, element)) continue;
    char* operands[4];
    for (int i = 0; i <= instruction.inputs; ++i) operands[i] = address(instruction.operands[i], element);
    instruction.numpy_loop(operands, &size, step.steps, instruction.numpy_data);
    signals_ |= take_flags();
  }
}

void Machine::run(const Gather& step) {
  char* to = address(step.to);
  const char* const from = address(step.from);
  const int64_t count = count_, from_bytes = step.from.bytes, runs = step.to.bytes / step.run_bytes;
  if (!step.by_position && runs == 1 && step.run_bytes == from_bytes) return void(std::memcpy(to, from, count * from_bytes));
  const auto* starts = step.starts.bytes ? reinterpret_cast<const int32_t*>(address(step.starts)) : nullptr;
  const auto* positions = step.by_position ? reinterpret_cast<const int32_t*>(address(step.positions)) : nullptr;
  with_size(step.run_bytes, [=](auto bytes) {
    char* __restrict out = to;
    for (int64_t element = 0; element < count; ++element) {
      const char* __restrict in = from + (positions ? positions[element] : element) * from_bytes;
      if (starts) {
        for (int64_t run = 0; run < runs; ++run) std::memcpy(out + run * bytes, in + starts[run], bytes);
      } else {
        for (int64_t run = 0; run < runs; ++run) std::memcpy(out + run * bytes, in, bytes);
      }
      out += runs * bytes;
    }
  });
  if (positions && 2 * step.to.bytes >= from_bytes) prefetch_rows(step.from, positions);
}

void Machine::prefetch_rows(const Operand& input, const int32_t* positions) {
  if (selects_) return;  // the next tile's are not known yet
  for (int64_t i = count_; i < count_ + next_count_; ++i) prefetcher_.add(address(input, positions[i]), input.bytes);
}

void Machine::run(const LookUp& step) {
  const auto* rows = reinterpret_cast<const int32_t*>(address(step.rows));
  const int64_t count = count_ * step.rows.bytes / sizeof *rows;
  with_size(step.table.bytes, [=, to = address(step.to), table = address(step.table)](auto bytes) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * bytes, table + rows[i] * bytes, bytes);
  });
}

void Machine::run(const Point& step) {
  const auto* position = reinterpret_cast<const int32_t*>(address(step.positions));
  areas_[step.area] = address(step.from, *position);
  prefetch_rows(step.from, position);
}

void Machine::run(const Number& step) {
  auto* positions = reinterpret_cast<int32_t*>(address(step.positions));
  if (with_positions_) std::iota(positions, positions + count_, static_cast<int32_t>(source_));
}

void Machine::run(const Keep& step) {
  prefetcher_.take_turn();
  const char* keep = address(step.condition);
  const auto compress = [&](const Move& move) {
    return KERNELS_DISPATCH(compress)(address(move.to), address(move.from), keep, count_, move.from.bytes);
  };
  int64_t kept = -1;
  for (const Move& move : step.moves) kept = compress(move);
  if (with_positions_) kept = compress(step.positions);
  count_ = kept >= 0 ? kept : count_ - std::count(keep, keep + count_, 0);
}

}  // namespace kernels
