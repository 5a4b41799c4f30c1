// One element of a Summary is `0A size 0A tag_size tag 15 float32`, with both sizes as varints.
// An empty tag leaves out `0A tag_size`.
#include "kernels/summary/encoder.h"

#include "kernels/summary/utf8.h"
#include "kernels/summary/values.h"

namespace kernels::KERNELS_ISA {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "floats are copied as they lie in memory");

constexpr char kFirstFieldKey = 0x0A;  // of Summary.value and of Value.tag
constexpr char kValueKey = 0x15;
constexpr int kValueBytes = 5;  // with its key
constexpr int kBatch = 256;     // elements; their texts and floats stay in the L1 cache

constexpr int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// Calls `visit(item, stride, position, count)` on evenly spaced runs of at most kBatch items, in row-major
// order, until it returns false.
template <class Visit>
KERNELS_INLINE bool for_each_run(const Strided& array, int64_t begin, int64_t end, const Visit& visit) {
  const int last = array.rank - 1;
  while (begin < end) {
    const char* item = array.data;
    int64_t rest = begin;
    for (int axis = last; axis > 0; rest /= array.shape[axis--]) {
      item += rest % array.shape[axis] * array.strides[axis];
    }
    item += rest * array.strides[0];
    const int64_t count = least(least(kBatch, end - begin), array.shape[last] - begin % array.shape[last]);
    if (!visit(item, array.strides[last], begin, count)) return false;
    begin += count;
  }
  return true;
}

template <class Unit>
KERNELS_INLINE Text unpadded(const char* item, int64_t item_bytes) {
  int64_t units = item_bytes / sizeof(Unit);
  while (units > 0 && read<Unit>(item + (units - 1) * sizeof(Unit)) == 0) --units;
  return {item, units, sizeof(Unit) == 1 ? Text::kBytes : Text::kUcs4};
}

void find_texts(const Tags& tags, const char* item, int64_t stride, int64_t count, Text* texts) {
  if (tags.kind == Tags::kIndirect) return tags.resolve(tags.context, item, stride, count, texts);
  for (int64_t i = 0; i < count; ++i) {
    texts[i] = tags.kind == Tags::kPaddedBytes ? unpadded<uint8_t>(item + i * stride, tags.array.item_bytes)
                                               : unpadded<uint32_t>(item + i * stride, tags.array.item_bytes);
  }
}

KERNELS_INLINE int64_t field_bytes(int64_t content_bytes) {
  return 2 + (63 - __builtin_clzll(content_bytes | 1)) / 7 + content_bytes;
}

KERNELS_INLINE int64_t content_bytes(int64_t tag_bytes) {
  return (tag_bytes ? field_bytes(tag_bytes) : 0) + kValueBytes;
}

KERNELS_INLINE char* start_field(char* out, int64_t size) {
  *out++ = kFirstFieldKey;
  for (; size > 0x7F; size >>= 7) *out++ = size | 0x80;
  *out++ = size;
  return out;
}

KERNELS_INLINE char* write_value(char* out, float value) {
  *out = kValueKey;
  store(out + 1, value);
  return out + kValueBytes;
}

// Returns the end of the element, or null if it does not fit.
char* write_element(const Text& text, float value, char* out, const char* out_end) {
  const int64_t size = utf8_size<false>(text);
  if (size == kInvalidText || field_bytes(content_bytes(size)) > out_end - out) return nullptr;
  out = start_field(out, content_bytes(size));
  if (size > 0) {
    out = start_field(out, size);
    write_utf8(text, out, size);
  }
  return write_value(out + size, value);
}

}  // namespace

Measurement measure_summary(const Tags& tags, int64_t begin, int64_t end, int64_t max_bytes) {
  Measurement found{0, -1};
  for_each_run(tags.array, begin, end, [&](const char* item, int64_t stride, int64_t position, int64_t count) {
    Text texts[kBatch];
    find_texts(tags, item, stride, count, texts);
    for (int64_t i = 0; i < count && found.bytes <= max_bytes; ++i) {
      const int64_t size = utf8_size<true>(texts[i]);
      if (size == kInvalidText) {
        found.bad_tag = position + i;
        return false;
      }
      found.bytes += field_bytes(content_bytes(size));
    }
    return found.bytes <= max_bytes;
  });
  return found;
}

bool write_summary(const Tags& tags, const Values& values, int64_t begin, int64_t end, char* out, char* out_end) {
  const Rounder round = rounder(values.type);
  for_each_run(tags.array, begin, end, [&](const char* item, int64_t stride, int64_t position, int64_t count) {
    float rounded[kBatch];
    for_each_run(values.array, position, position + count,
                 [&](const char* value, int64_t value_stride, int64_t first, int64_t value_count) {
                   round(value, value_stride, value_count, rounded + (first - position));
                   return true;
                 });
    Text texts[kBatch];
    find_texts(tags, item, stride, count, texts);
    for (int64_t i = 0; i < count && out; ++i) out = write_element(texts[i], rounded[i], out, out_end);
    return out != nullptr;
  });
  return out == out_end;
}

}  // namespace kernels::KERNELS_ISA
