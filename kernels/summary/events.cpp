#include "kernels/summary/events.h"

#include <algorithm>
#include <cstring>

#include "kernels/summary/crc32c.h"
#include "kernels/summary/wire.h"

namespace kernels {
namespace {

using namespace wire;

// The keys of wire.py.
constexpr uint64_t kWallTime = key(1, kFixed64), kStep = key(2, kVarint), kSummary = key(5, kDelimited);
constexpr uint64_t kValue = key(1, kDelimited);
constexpr uint64_t kTag = key(1, kDelimited), kSimpleValue = key(2, kFixed32);
constexpr uint64_t kTensor = key(8, kDelimited), kMetadata = key(9, kDelimited);
constexpr uint64_t kPluginData = key(1, kDelimited), kPluginName = key(1, kDelimited);
constexpr uint64_t kDtype = key(1, kVarint), kContent = key(4, kDelimited);
constexpr uint64_t kFloatValues = key(5, kDelimited), kDoubleValues = key(6, kDelimited);

constexpr uint64_t kLengthBytes = 8, kChecksumBytes = 4, kHeaderBytes = kLengthBytes + kChecksumBytes;
constexpr uint64_t kMostMessageBytes = INT32_MAX;

// No bytes stand for zero.
template <class T>
T number(Bytes bytes) {
  T value{};
  if (bytes.empty()) return value;
  if (bytes.size() != sizeof value) throw Malformed{};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

double tensor_number(Bytes tensor) {
  const auto [dtype, content, floats, doubles] = pick<kDtype, kContent, kFloatValues, kDoubleValues>(tensor);
  if (dtype == "\x01") return number<float>(content.empty() ? floats : content);
  if (dtype == "\x02") return number<double>(content.empty() ? doubles : content);
  throw Malformed{};
}

nb::object owned(PyObject* object) {
  if (!object) throw nb::python_error();
  return nb::steal(object);
}

// A run logs the same few tags again and again. A slot keeps only its latest, so no file can make this slow.
class TagCache {
 public:
  nb::handle operator[](Bytes text) {
    Slot& slot = slots_[hash(text) >> (64 - kSlotBits)];
    if (!slot.tag || slot.text != text) slot = {text, interned(text)};
    return slot.tag;
  }

 private:
  // Tags differ in length from one to the next, so most take the same steps here, over words that may overlap.
  static uint64_t hash(Bytes text) {
    uint64_t hash = text.size();
    const auto mix = [&](uint64_t word) { hash = (hash ^ hash >> 32 ^ word) * 0x9E3779B97F4A7C15; };
    if (text.size() < 8) {
      for (const char byte : text) mix(byte);
      return hash;
    }
    for (size_t i = 0; i < std::max<size_t>(text.size(), 48); i += 8) {
      mix(number<uint64_t>({text.data() + std::min(i, text.size() - 8), 8}));
    }
    return hash;
  }

  static nb::object interned(Bytes text) {
    PyObject* tag = PyUnicode_DecodeUTF8(text.empty() ? "" : text.data(), text.size(), nullptr);
    if (!tag && PyErr_ExceptionMatches(PyExc_UnicodeDecodeError)) PyErr_Clear(), throw Malformed{};
    if (tag) PyUnicode_InternInPlace(&tag);
    return owned(tag);
  }

  static constexpr int kSlotBits = 11;
  struct Slot {
    Bytes text;
    nb::object tag;
  } slots_[1 << kSlotBits];
};

class EventReader {
 public:
  EventReader(nb::handle scalar_type, nb::list scalars, nb::set scalar_tags)
      : scalar_type_(reinterpret_cast<PyTypeObject*>(scalar_type.ptr())),
        scalars_(scalars),
        scalar_tags_(scalar_tags) {}

  void read(Bytes event) {
    auto [wall_time_bytes, step_bytes, summary] = pick<kWallTime, kStep, kSummary>(event);
    const int64_t step = step_bytes.empty() ? 0 : take_varint<Excess::kDropped>(step_bytes);
    if (!step_ || step != last_step_) step_ = owned(PyLong_FromLongLong(last_step_ = step));
    wall_time_ = owned(PyFloat_FromDouble(number<double>(wall_time_bytes)));
    for_each_field(summary, [&](uint64_t key, Bytes value) {
      if (key == kValue) read_value(value);
    });
  }

 private:
  void read_value(Bytes value) {
    const auto [text, simple_value, tensor, metadata] = pick<kTag, kSimpleValue, kTensor, kMetadata>(value);
    const nb::handle tag = tags_[text];
    if (metadata.data()) {
      const auto [plugin_data] = pick<kPluginData>(metadata);
      const auto [plugin_name] = pick<kPluginName>(plugin_data);
      const auto change = plugin_name == "scalars" ? PySet_Add : PySet_Discard;
      if (change(scalar_tags_.ptr(), tag.ptr()) < 0) throw nb::python_error();
    }
    if (simple_value.data()) {
      append(tag, number<float>(simple_value));
    } else if (tensor.data() && scalar_tags_.contains(tag)) {
      append(tag, tensor_number(tensor));
    }
  }

  // Not by calling the type, which would take several times as long as all the rest.
  void append(nb::handle tag, double value) {
    const nb::object boxed = owned(PyFloat_FromDouble(value));
    const nb::handle items[] = {tag, boxed, step_, wall_time_};
    // Left untracked: it can be in no cycle, and the collector would visit millions.
    const nb::object scalar = owned(PyObject_GC_NewVar(PyObject, scalar_type_, std::size(items)));
    for (size_t i = 0; i < std::size(items); ++i) PyTuple_SET_ITEM(scalar.ptr(), i, items[i].inc_ref().ptr());
#if PY_VERSION_HEX >= 0x030E0000
    reinterpret_cast<PyTupleObject*>(scalar.ptr())->ob_hash = -1;  // not yet computed
#endif
    if (PyList_Append(scalars_.ptr(), scalar.ptr()) < 0) throw nb::python_error();
  }

  PyTypeObject* scalar_type_;
  nb::list scalars_;
  nb::set scalar_tags_;
  TagCache tags_;
  nb::object step_, wall_time_;
  int64_t last_step_ = 0;
};

}  // namespace

Progress read_records(Bytes records, nb::handle scalar_type, nb::list scalars, nb::set scalar_tags) {
  const auto crc32c = KERNELS_DISPATCH(crc32c);
  const auto take_checked = [&](Bytes& rest, uint64_t count) {
    const Bytes bytes = take(rest, count);
    const uint32_t crc = crc32c(bytes);
    if ((crc >> 15 | crc << 17) + 0xA282EAD8 != number<uint32_t>(take(rest, kChecksumBytes))) throw Malformed{};
    return bytes;
  };

  EventReader reader(scalar_type, scalars, scalar_tags);
  for (Bytes rest = records;;) {
    const int64_t sound_bytes = records.size() - rest.size();
    if (rest.size() < kHeaderBytes) return {sound_bytes, kHeaderBytes};
    const size_t sound_scalars = scalars.size();
    try {
      const uint64_t length = number<uint64_t>(take_checked(rest, kLengthBytes));
      if (length > kMostMessageBytes) throw Malformed{};
      if (length + kChecksumBytes > rest.size()) {
        return {sound_bytes, static_cast<int64_t>(kHeaderBytes + length + kChecksumBytes)};
      }
      reader.read(take_checked(rest, length));
    } catch (Malformed) {
      if (PyList_SetSlice(scalars.ptr(), sound_scalars, scalars.size(), nullptr) < 0) throw nb::python_error();
      return {sound_bytes, 0};
    }
  }
}

}  // namespace kernels
