// Checks, measures and writes a tag as UTF-8.
#pragma once

#include "kernels/summary/encoder.h"
#include "kernels/summary/read.h"

namespace kernels::KERNELS_ISA {

constexpr int64_t kInvalidText = -1;

constexpr int utf8_width(uint32_t code) { return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000); }

// Surrogates and anything past U+10FFFF have no UTF-8 form.
constexpr bool is_encodable(uint32_t code) { return (code >> 11 != 0xD800 >> 11) & (code <= 0x10FFFF); }

inline bool is_utf8(const char* text, int64_t size) {
  for (int64_t i = 0; i < size;) {
    if (size - i >= 8 && !(read<uint64_t>(text + i) & 0x8080808080808080)) {
      i += 8;
      continue;
    }
    const uint8_t lead = text[i++];
    if (lead < 0x80) continue;
    const int width = 2 + (lead >= 0xE0) + (lead >= 0xF0);
    if (lead < 0xC0 || lead >= 0xF8 || size - i < width - 1) return false;
    uint32_t code = lead & (0x7F >> width);
    for (int k = 1; k < width; ++k) {
      const uint8_t next = text[i++];
      if (next >> 6 != 2) return false;
      code = code << 6 | (next & 0x3F);
    }
    if (utf8_width(code) != width || !is_encodable(code)) return false;  // overlong forms are invalid too
  }
  return true;
}

template <class Unit>
int64_t transcoded_size(const Text& text) {
  int64_t size = 0;
  uint32_t encodable = 1;
  for (int64_t i = 0; i < text.units; ++i) {
    const uint32_t code = read<Unit>(text.data + i * sizeof(Unit));
    size += utf8_width(code);
    encodable &= is_encodable(code);
  }
  return encodable ? size : kInvalidText;
}

// Writes at most `size` bytes, even if the text is being changed.
template <class Unit>
void transcode(const Text& text, char* out, int64_t size) {
  const char* const end = out + size;
  for (int64_t i = 0; i < text.units; ++i) {
    const uint32_t code = read<Unit>(text.data + i * sizeof(Unit));
    const int width = utf8_width(code);
    if (width > end - out) return;
    if (width == 1) {
      *out++ = code;
      continue;
    }
    *out++ = 0xFF00 >> width | code >> 6 * (width - 1);
    for (int k = width - 2; k >= 0; --k) *out++ = 0x80 | (code >> 6 * k & 0x3F);
  }
}

// The size of `text` as UTF-8, or kInvalidText. Bytes are taken on trust unless `Validate` is set.
template <bool Validate>
KERNELS_INLINE int64_t utf8_size(const Text& text) {
  if (text.form == Text::kUtf8) return text.units;
  if (text.form == Text::kBytes) return !Validate || is_utf8(text.data, text.units) ? text.units : kInvalidText;
  if (text.form == Text::kUcs1) return transcoded_size<uint8_t>(text);
  if (text.form == Text::kUcs2) return transcoded_size<uint16_t>(text);
  if (text.form == Text::kUcs4) return transcoded_size<uint32_t>(text);
  return kInvalidText;
}

inline void write_utf8(const Text& text, char* out, int64_t size) {
  if (text.form == Text::kUcs1) return transcode<uint8_t>(text, out, size);
  if (text.form == Text::kUcs2) return transcode<uint16_t>(text, out, size);
  if (text.form == Text::kUcs4) return transcode<uint32_t>(text, out, size);
  std::memcpy(out, text.data, size);
}

}  // namespace kernels::KERNELS_ISA
