// Walks protobuf messages that may be malformed, as `fields` in wire.py does.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace kernels::wire {

using Bytes = std::string_view;

struct Malformed {};  // thrown

enum Type { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr uint64_t key(int number, Type type) { return number << 3 | type; }

inline Bytes take(Bytes& rest, uint64_t count) {
  if (count > rest.size()) throw Malformed{};
  const Bytes taken(rest.data(), count);
  rest.remove_prefix(count);
  return taken;
}

// Ten bytes hold 70 bits. The excess is dropped, or else makes the number too large to be a known key or a length.
enum class Excess { kDropped, kKeptLarge };

template <Excess Rule>
uint64_t take_long_varint(Bytes& rest) {
  uint64_t number = 0;
  for (int shift = 0; shift < 70; shift += 7) {
    uint64_t byte = static_cast<uint8_t>(take(rest, 1)[0]);
    if (Rule == Excess::kKeptLarge && shift == 63 && byte) byte |= 1;
    number |= (byte & 0x7F) << shift;
    if (byte < 0x80) return number;
  }
  throw Malformed{};
}

template <Excess Rule>
[[gnu::always_inline]] inline uint64_t take_varint(Bytes& rest) {
  if (__builtin_expect(!rest.empty() && !(rest[0] & 0x80), 1)) return take(rest, 1)[0];
  Bytes after = rest;  // a copy, so that the caller's can stay in registers
  const uint64_t number = take_long_varint<Rule>(after);
  rest = after;
  return number;
}

[[gnu::always_inline]] inline Bytes take_content(Bytes& rest, uint64_t key) {
  const uint64_t type = key & 7;
  if (type == kDelimited) return take(rest, take_varint<Excess::kKeptLarge>(rest));
  if (type == kFixed32 || type == kFixed64) return take(rest, type == kFixed32 ? 4 : 8);
  if (type != kVarint) throw Malformed{};
  Bytes after = rest;
  take_varint<Excess::kDropped>(after);
  return take(rest, rest.size() - after.size());
}

// Calls `visit(key, content)` for each field, in the order written.
template <class Visitor>
void for_each_field(Bytes message, const Visitor& visit) {
  while (!message.empty()) {
    const uint64_t key = take_varint<Excess::kKeptLarge>(message);
    visit(key, take_content(message, key));
  }
}

// The last content under each of the keys. That of an absent field has no `data()`.
template <uint64_t... Keys>
std::array<Bytes, sizeof...(Keys)> pick(Bytes message) {
  std::array<Bytes, sizeof...(Keys)> contents;
  for_each_field(message, [&](uint64_t key, Bytes content) {
    constexpr uint64_t kKeys[] = {Keys...};
    for (size_t i = 0; i < contents.size(); ++i) {
      if (key == kKeys[i]) contents[i] = content;
    }
  });
  return contents;
}

}  // namespace kernels::wire
