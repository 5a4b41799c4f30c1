// One element of a Summary is `0A size 0A tag_size tag 15 float32`, with both sizes as varints.
// An empty tag leaves out `0A tag_size`.
#include "kernels/summary/encoder.h"

#include "kernels/summary/padded.h"
#include "kernels/summary/utf8.h"
#include "kernels/summary/values.h"

namespace kernels::KERNELS_ISA {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "floats are copied as they lie in memory");

constexpr uint32_t kFirstFieldKey = 0x0A;  // of Summary.value and of Value.tag
constexpr char kValueKey = 0x15;
constexpr int kValueBytes = 5;  // with its key
constexpr int kShortHeaderBytes = 4;
constexpr int kLongestShortTag = 120;  // up to here, both sizes take one byte
constexpr int kBatch = 256;            // elements; their texts and floats stay in the L1 cache

constexpr int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// Evenly spaced items, the first of them at `position` in row-major order.
struct Run {
  const char* first;
  int64_t stride;
  int64_t position;
  int64_t count;

  const char* operator[](int64_t i) const { return first + i * stride; }
};

// As many of the items from `begin` to `end` as are evenly spaced, and at most kBatch.
KERNELS_INLINE Run next_run(const Strided& array, int64_t begin, int64_t end) {
  const int last = array.rank - 1;
  const char* item = array.data;
  int64_t rest = begin;
  for (int axis = last; axis > 0; rest /= array.shape[axis--]) item += rest % array.shape[axis] * array.strides[axis];
  const int64_t count = least(least(kBatch, end - begin), array.shape[last] - begin % array.shape[last]);
  return {item + rest * array.strides[0], array.strides[last], begin, count};
}

void round_values(const Values& values, int64_t begin, int64_t count, float* out) {
  for (int64_t done = 0; done < count;) {
    const Run run = next_run(values.array, begin + done, begin + count);
    rounder(values.type)(run.first, run.stride, run.count, out + done);
    done += run.count;
  }
}

KERNELS_INLINE bool is_short(int64_t tag_bytes) { return static_cast<uint64_t>(tag_bytes - 1) < kLongestShortTag; }

KERNELS_INLINE int64_t field_bytes(int64_t content_bytes) {
  return 2 + (bit_width(content_bytes | 1) - 1) / 7 + content_bytes;
}

KERNELS_INLINE int64_t content_bytes(int64_t tag_bytes) {
  return (tag_bytes ? field_bytes(tag_bytes) : 0) + kValueBytes;
}

KERNELS_INLINE int64_t element_bytes(int64_t tag_bytes) {
  if (__builtin_expect(is_short(tag_bytes), 1)) return kShortHeaderBytes + tag_bytes + kValueBytes;
  return field_bytes(content_bytes(tag_bytes));
}

KERNELS_INLINE char* start_field(char* out, int64_t size) {
  *out++ = kFirstFieldKey;
  for (; size > 0x7F; size >>= 7) *out++ = size | 0x80;
  *out++ = size;
  return out;
}

KERNELS_INLINE char* write_short_header(char* out, uint32_t tag_bytes) {
  constexpr uint32_t kWithoutTag = kFirstFieldKey | (2 + kValueBytes) << 8 | kFirstFieldKey << 16;
  store(out, kWithoutTag + tag_bytes * 0x01000100);  // adds it to both sizes
  return out + kShortHeaderBytes;
}

KERNELS_INLINE char* write_value(char* out, float value) {
  *out = kValueKey;
  store(out + 1, value);
  return out + kValueBytes;
}

// Takes any tag. Returns the end of the element, or null if it does not fit.
__attribute__((noinline)) char* write_element(const Text& text, float value, char* out, const char* out_end) {
  const int64_t size = utf8_size<false>(text);
  if (size == kInvalidText || element_bytes(size) > out_end - out) return nullptr;
  out = start_field(out, content_bytes(size));
  if (size > 0) {
    out = start_field(out, size);
    write_utf8(text, out, size);
  }
  return write_value(out + size, value);
}

// The items of an S or U array. Short ASCII tags go by whole vectors, away from the ends of both arrays.
template <class Unit, bool Narrow>
class PaddedTags {
 public:
  explicit PaddedTags(const Tags& tags) : array_(tags.array), reader_(tags.array.item_bytes) {}

  void start(const Run&) {}

  KERNELS_INLINE int64_t tag_bytes(const Run& run, int64_t i) const {
    const int64_t length = ascii_length(run[i]);
    return __builtin_expect(length != kInvalidText, 1) ? length : utf8_size<true>(text(run[i]));
  }

  KERNELS_INLINE char* write(const Run& run, int64_t i, float value, char* out, const char* out_end) const {
    const int64_t length = ascii_length(run[i]);
    const int64_t room = kShortHeaderBytes + reader_.reach() / sizeof(Unit) + kValueBytes;
    if (__builtin_expect(!is_short(length) || out_end - out < room, 0)) {
      return write_element(text(run[i]), value, out, out_end);
    }
    out = write_short_header(out, length);
    reader_.copy_ascii(run[i], out);
    return write_value(out + length, value);
  }

 private:
  KERNELS_INLINE int64_t ascii_length(const char* item) const {
    return array_.end - item >= reader_.reach() ? reader_.ascii_length(item) : kInvalidText;
  }

  KERNELS_INLINE Text text(const char* item) const {
    int64_t bytes = array_.item_bytes;
    while (bytes >= 8 && read<uint64_t>(item + bytes - 8) == 0) bytes -= 8;
    while (bytes > 0 && read<Unit>(item + bytes - sizeof(Unit)) == 0) bytes -= sizeof(Unit);
    return {item, bytes / int64_t{sizeof(Unit)}, sizeof(Unit) == 1 ? Text::kBytes : Text::kUcs4};
  }

  const Strided array_;
  const PaddedReader<Unit, Narrow> reader_;
};

// The items of an object or StringDType array. Nothing past the end of their text may be read.
class IndirectTags {
 public:
  explicit IndirectTags(const Tags& tags) : tags_(tags) {}

  void start(const Run& run) { tags_.resolve(tags_.context, run.first, run.stride, run.count, texts_); }

  KERNELS_INLINE int64_t tag_bytes(const Run&, int64_t i) const {
    const Text& text = texts_[i];
    if (kMaskedLoads && text.form == Text::kBytes && text.units <= kVectorBytes && !top_bits(load_text(text))) {
      return text.units;
    }
    return utf8_size<true>(text);
  }

  KERNELS_INLINE char* write(const Run&, int64_t i, float value, char* out, const char* out_end) const {
    const Text& text = texts_[i];
    const bool is_plain = (text.form == Text::kUtf8 || text.form == Text::kBytes) && is_short(text.units);
    if (!is_plain || out_end - out < element_bytes(kLongestShortTag)) return write_element(text, value, out, out_end);
    out = write_short_header(out, text.units);
    if (kMaskedLoads && text.units <= kVectorBytes) {
      store(out, load_text(text));
    } else {
      std::memcpy(out, text.data, text.units);
    }
    return write_value(out + text.units, value);
  }

 private:
  static constexpr bool kMaskedLoads = kVectorBytes == 64;  // only AVX-512 has them for bytes

  static KERNELS_INLINE Bytes load_text(const Text& text) {
    return load_first(reinterpret_cast<const uint8_t*>(text.data), text.units);
  }

  const Tags& tags_;
  Text texts_[kBatch];
};

template <class Source>
Measurement measure(const Tags& tags, int64_t begin, int64_t end, int64_t max_bytes) {
  Source source(tags);
  int64_t bytes = 0;
  while (begin < end) {
    const Run run = next_run(tags.array, begin, end);
    source.start(run);
    for (int64_t i = 0; i < run.count; ++i) {
      const int64_t tag_bytes = source.tag_bytes(run, i);
      if (tag_bytes == kInvalidText) return {bytes, run.position + i};
      bytes += element_bytes(tag_bytes);
      if (bytes > max_bytes) return {bytes, -1};
    }
    begin += run.count;
  }
  return {bytes, -1};
}

template <class Source>
bool write(const Tags& tags, const Values& values, int64_t begin, int64_t end, char* out, char* out_end) {
  Source source(tags);
  while (begin < end) {
    const Run run = next_run(tags.array, begin, end);
    source.start(run);
    float rounded[kBatch];
    round_values(values, run.position, run.count, rounded);
    for (int64_t i = 0; i < run.count; ++i) {
      out = source.write(run, i, rounded[i], out, out_end);
      if (!out) return false;
    }
    begin += run.count;
  }
  return out == out_end;
}

struct Passes {
  decltype(&measure<IndirectTags>) measure_range;
  decltype(&write<IndirectTags>) write_range;
};

template <class Source>
constexpr Passes kPasses{measure<Source>, write<Source>};

Passes passes_for(const Tags& tags) {
  if (tags.kind == Tags::kIndirect) return kPasses<IndirectTags>;
  if (tags.kind == Tags::kPaddedUcs4) return kPasses<PaddedTags<uint32_t, false>>;
  return tags.array.item_bytes <= kVectorBytes ? kPasses<PaddedTags<uint8_t, true>>
                                               : kPasses<PaddedTags<uint8_t, false>>;
}

}  // namespace

Measurement measure_summary(const Tags& tags, int64_t begin, int64_t end, int64_t max_bytes) {
  return passes_for(tags).measure_range(tags, begin, end, max_bytes);
}

bool write_summary(const Tags& tags, const Values& values, int64_t begin, int64_t end, char* out, char* out_end) {
  return passes_for(tags).write_range(tags, values, begin, end, out, out_end);
}

}  // namespace kernels::KERNELS_ISA
