// Python's view of the machine: a `Program` is built from assembly.py's tuples, and run on blocks.
#include <deque>
#include <optional>

#include "kernels/data/backends/native/block_run.h"
#include "kernels/data/binding.h"

namespace kernels {
namespace {

// The start of `PyUFuncObject`, which NumPy's C API fixes. The build does not depend on NumPy for its header.
struct Ufunc {
  PyObject_HEAD
  int nin, nout, nargs, identity;
  NumpyLoop* functions;
  void* const* data;
  int ntypes;
};

// Reads a tuple's fields in turn.
class Fields {
 public:
  explicit Fields(nb::handle tuple) : tuple_(nb::cast<nb::tuple>(tuple)) {}
  nb::handle next() { return PyTuple_GetItem(tuple_.ptr(), index_++); }
  int64_t integer() { return nb::cast<int64_t>(next()); }

 private:
  nb::tuple tuple_;
  Py_ssize_t index_ = 0;
};

Operand read_operand(nb::handle tuple) {
  Fields fields(tuple);
  return {fields.integer(), fields.integer(), fields.integer(), fields.integer()};
}

Move read_move(nb::handle tuple) {
  Fields fields(tuple);
  return {read_operand(fields.next()), read_operand(fields.next())};
}

// Null if the ufunc lists a loop that it keeps elsewhere.
NumpyLoop numpy_loop(nb::handle ufunc, int64_t index) {
  const Ufunc& fields = *reinterpret_cast<const Ufunc*>(ufunc.ptr());
  return index < fields.ntypes && fields.functions ? fields.functions[index] : nullptr;
}

Instruction read_instruction(nb::handle tuple, Phase& phase) {
  Fields fields(tuple);
  Instruction instruction;
  const nb::handle ufunc = fields.next();
  instruction.loop = fields.integer();
  if (!ufunc.is_none()) {
    void* const* data = reinterpret_cast<const Ufunc*>(ufunc.ptr())->data;
    instruction.numpy_loop = numpy_loop(ufunc, instruction.loop);
    instruction.numpy_data = data ? data[instruction.loop] : nullptr;
  }
  int count = 0;
  for (nb::handle operand : fields.next()) instruction.operands[count++] = read_operand(operand);
  instruction.inputs = count - 1;
  count = 0;
  for (nb::handle parameter : fields.next()) instruction.parameters[count++] = nb::cast<uint64_t>(parameter);
  instruction.reports = fields.integer();
  instruction.sets_flags = fields.next().ptr() == Py_True;
  const nb::handle when = fields.next();
  if ((instruction.is_conditional = !when.is_none())) instruction.when = read_operand(when);
  instruction.number = phase.instructions++;
  return instruction;
}

Step read_step(nb::handle tuple, Phase& phase) {
  Fields fields(tuple);
  const auto is = [kind = fields.next()](const char* name) { return !PyUnicode_CompareWithASCIIString(kind.ptr(), name); };
  if (is("strips")) {
    Strips step{fields.integer(), {}};
    for (nb::handle each : fields.next()) step.instructions.push_back(read_instruction(each, phase));
    return step;
  }
  if (is("one by one")) {
    OneByOne step{fields.integer(), read_instruction(fields.next(), phase), {}};
    int count = 0;
    for (nb::handle each : fields.next()) step.steps[count++] = nb::cast<intptr_t>(each);
    return step;
  }
  if (is("gather")) {
    Gather step{read_operand(fields.next()), read_operand(fields.next()), fields.integer(), read_operand(fields.next()), false, {}};
    const nb::handle positions = fields.next();
    if ((step.by_position = !positions.is_none())) step.positions = read_operand(positions);
    return step;
  }
  if (is("look up")) return LookUp{read_operand(fields.next()), read_operand(fields.next()), read_operand(fields.next())};
  if (is("point")) return Point{read_operand(fields.next()), read_operand(fields.next()), fields.integer()};
  if (is("number")) return Number{read_operand(fields.next())};
  Keep step{read_operand(fields.next()), {}, read_move(fields.next())};
  for (nb::handle each : fields.next()) step.moves.push_back(read_move(each));
  return step;
}

Phase read_phase(nb::handle tuple) {
  Fields fields(tuple);
  Phase phase;
  for (nb::handle bytes : fields.next()) phase.source_bytes.push_back(nb::cast<int64_t>(bytes));
  for (nb::handle bytes : fields.next()) phase.target_bytes.push_back(nb::cast<int64_t>(bytes));
  phase.tile = fields.integer();
  phase.strip = fields.integer();
  phase.scratch_bytes = fields.integer();
  phase.areas = fields.integer();
  phase.nanoseconds = nb::cast<double>(fields.next());
  for (nb::handle step : fields.next()) phase.steps.push_back(read_step(step, phase));
  return phase;
}

class Program {
 public:
  Program(nb::handle select, nb::handle finish, bool reads_positions, nb::bytes constants) {
    if (!select.is_none()) code_.select = read_phase(select);
    code_.finish = read_phase(finish);
    code_.reads_positions = reads_positions;
    code_.constants.assign(constants.c_str(), constants.c_str() + constants.size());
  }

  // Runs on inputs `start` to `stop`, for at most `most` results, and a `multiple` of them if more can follow.
  // `allocate(count)` makes their columns. Returns those, the count, how many inputs that took, and the signals.
  nb::tuple run(nb::tuple columns, int64_t length, int64_t start, int64_t stop, int64_t most, int64_t multiple,
                nb::handle allocate) const {
    std::deque<ArrayBytes> pinned;
    BlockRun run(code_, inputs(columns, length, start, stop, pinned), stop - start);
    int64_t passed = stop - start;
    if (!code_.select.steps.empty()) in_turn(code_.select, passed, [&] { passed = run.select(); });
    int64_t count = std::min(passed, most), used = stop - start;
    const bool is_all_that_is_left = stop == length && count == passed;
    if (count > multiple && !is_all_that_is_left) count -= count % multiple;

    const nb::int_ number(count);
    const nb::object results = nb::steal(or_sleep_forever([&] { return PyObject_CallOneArg(allocate.ptr(), number.ptr()); }));
    if (!results.is_valid()) throw nb::python_error();
    std::vector<Column> outputs;
    for (const int64_t bytes : code_.finish.target_bytes) {
      outputs.push_back({pinned.emplace_back(results[outputs.size()], count * bytes, ArrayBytes::kWrite).data<char>()});
    }
    in_turn(code_.finish, count, [&] {
      run.finish(outputs, count);
      if (count < passed) used = run.inputs_for(count);
    });
    return nb::make_tuple(results, count, used, run.signals());
  }

  // How many of these inputs it takes to get `count` results.
  int64_t inputs_for(nb::tuple columns, int64_t length, int64_t start, int64_t stop, int64_t count) const {
    std::deque<ArrayBytes> pinned;
    BlockRun run(code_, inputs(columns, length, start, stop, pinned), stop - start);
    if (count > run.select()) throw std::invalid_argument("fewer elements pass than were drawn");
    return run.inputs_for(count);
  }

 private:
  // Getting the GIL back from a busy thread takes milliseconds, so short work keeps it.
  template <class Work>
  static void in_turn(const Phase& phase, int64_t elements, const Work& work) {
    constexpr double kShortNanoseconds = 5000;
    std::optional<ReleasedGil> released;
    if (elements * phase.nanoseconds >= kShortNanoseconds) released.emplace();
    work();
  }

  std::vector<Column> inputs(nb::tuple columns, int64_t length, int64_t start, int64_t stop,
                             std::deque<ArrayBytes>& pinned) const {
    if (start < 0 || stop <= start || stop > length || stop - start > INT32_MAX) throw std::invalid_argument("no such inputs");
    std::vector<Column> inputs;
    for (const int64_t bytes : (code_.select.steps.empty() ? code_.finish : code_.select).source_bytes) {
      const nb::object column = columns[inputs.size()];
      if (PyRange_Check(column.ptr())) {
        const auto wrapped = [&](const char* name) { return PyLong_AsUnsignedLongLongMask(column.attr(name).ptr()); };
        inputs.push_back({nullptr, wrapped("start") + start * wrapped("step"), length > 1 ? wrapped("step") : 1});
      } else {
        inputs.push_back({pinned.emplace_back(column, length * bytes).data<char>() + start * bytes});
      }
    }
    return inputs;
  }

  Code code_;
};

nb::dict loop_numbers() {
  nb::dict numbers;
  for (const NamedLoop* loop = baseline::loops(); loop->name; ++loop) {
    numbers[nb::make_tuple(loop->name, +loop->types[0], +loop->types[1])] = loop - baseline::loops();
  }
  return numbers;
}

}  // namespace

void bind_program(nb::module_ module) {
  module.attr("LOOPS") = loop_numbers();
  module.def("has_loop", [](nb::handle ufunc, int64_t index) { return numpy_loop(ufunc, index) != nullptr; });
  nb::class_<Program>(module, "Program")
      .def(nb::init<nb::handle, nb::handle, bool, nb::bytes>(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("run", &Program::run)
      .def("inputs_for", &Program::inputs_for);
}

}  // namespace kernels
