#include "kernels/bias/staging.h"

#include <cstdlib>
#include <utility>

#include "kernels/bias/lanes.h"

namespace kernels::KERNELS_ISA {
namespace {

using CopyPlane = void (*)(Axis rows, Axis columns, const char* from, char* to);

template <int Bytes>
KERNELS_INLINE void move(const char* from, char* to) {
  store(to, load<char, Bytes>(from));
}

// Contiguous rows of at least `Bytes`, and of less than twice that unless it is a whole vector.
template <int Bytes>
void copy_runs(Axis rows, Axis columns, const char* from, char* to) {
  const int64_t last = columns.length * columns.from - Bytes;
  for (int64_t row = 0; row < rows.length; ++row, from += rows.from, to += rows.to) {
    move<Bytes>(from, to);
    if constexpr (Bytes == kVectorBytes) {
      for (int64_t i = Bytes - reinterpret_cast<uintptr_t>(to) % Bytes; i < last; i += Bytes) {
        move<Bytes>(from + i, to + i);
      }
    }
    move<Bytes>(from + last, to + last);
  }
}

template <int Bytes = kVectorBytes>
CopyPlane run_copier(int64_t run_bytes) {
  if constexpr (Bytes > 1) {
    if (run_bytes < Bytes) return run_copier<Bytes / 2>(run_bytes);
  }
  return copy_runs<Bytes>;
}

// Where the reads will be soon. The hardware's prefetcher starts afresh in each row and each page.
int64_t bytes_ahead(Axis rows, Axis columns) {
  constexpr int64_t kPageBytes = 4 << 10;
  return rows.length > 1 && std::abs(rows.from) > std::abs(columns.from) * columns.length ? rows.from : kPageBytes;
}

template <class T>
void copy_elements(Axis rows, Axis columns, const char* from, char* to) {
  const int64_t ahead = bytes_ahead(rows, columns);
  for (int64_t row = 0; row < rows.length; ++row, from += rows.from, to += rows.to) {
    const char* source = from;
    char* target = to;
    int64_t left = columns.length;
    for (; left >= 4; left -= 4, source += 4 * columns.from, target += 4 * columns.to) {
      prefetch(source, ahead), prefetch(source + 2 * columns.from, ahead);
      for (int i = 0; i < 4; ++i) move<sizeof(T)>(source + i * columns.from, target + i * columns.to);
    }
#pragma GCC unroll 1
    for (; left > 0; --left, source += columns.from, target += columns.to) move<sizeof(T)>(source, target);
  }
}

// Every `Step`th element of the first `Loads` vectors. The last of all `Step` ends at the last element wanted.
template <class T, int Step, int Loads, size_t... Lane>
KERNELS_INLINE Vec<T> picked(const T* source, std::index_sequence<Lane...> lanes) {
  constexpr size_t kStart = Loads == Step ? (Step - 1) * (kLanes<T> - 1) : (Loads - 1) * kLanes<T>;
  const Vec<T> next = load(source + kStart);
  if constexpr (Loads == 1) {
    return __builtin_shufflevector(next, next, (Step * Lane % kLanes<T>)...);
  } else {
    return __builtin_shufflevector(picked<T, Step, Loads - 1>(source, lanes), next,
                                   (Step * Lane - kStart < kLanes<T> ? kLanes<T> + Step * Lane - kStart : Lane)...);
  }
}

// Every `Step`th element from `first` on. Reads nothing beyond the outermost.
template <class T, int Step, size_t... Lane>
KERNELS_INLINE Vec<T> load_stepped(const char* first, std::index_sequence<Lane...> lanes) {
  const T* source = reinterpret_cast<const T*>(first);
  constexpr int kLast = kLanes<T> - 1;
  if constexpr (Step == 0) return splat(load<T, 1>(source)[0]);
  if constexpr (Step == -1) return __builtin_shufflevector(load(source - kLast), Vec<T>{}, (kLast - Lane)...);
  if constexpr (Step >= 2) return picked<T, Step, Step>(source, lanes);
}

// Into contiguous rows of at least a vector.
template <class T, int Step>
void copy_stepped(Axis rows, Axis columns, const char* from, char* to) {
  const int64_t last = columns.length * sizeof(T) - kVectorBytes;
  constexpr auto kEachLane = std::make_index_sequence<kLanes<T>>();
  const int64_t ahead = bytes_ahead(rows, columns);
  for (int64_t row = 0; row < rows.length; ++row, from += rows.from, to += rows.to) {
    for (int64_t i = 0; i < last; i += kVectorBytes) {
      for (int j = 0; j < Step * kVectorBytes; j += kCacheLineBytes) prefetch(from + i * Step + j, ahead);
      store(to + i, load_stepped<T, Step>(from + i * Step, kEachLane));
    }
    store(to + last, load_stepped<T, Step>(from + last * Step, kEachLane));
  }
}

template <class T>
CopyPlane element_copier(const Axis& columns) {
  constexpr int64_t kBytes = sizeof(T);
  if (columns.to == kBytes && columns.length >= kLanes<T>) {
    if (columns.from == 0) return copy_stepped<T, 0>;
    if (columns.from == -kBytes) return copy_stepped<T, -1>;
    if (columns.from == 2 * kBytes) return copy_stepped<T, 2>;
    if constexpr (kLanes<T> >= 4 && kVectorBytes > 16) {  // SSE2 has too few shuffles
      if (columns.from == 3 * kBytes) return copy_stepped<T, 3>;
      if (columns.from == 4 * kBytes) return copy_stepped<T, 4>;
    }
  }
  return copy_elements<T>;
}

template <class Visitor>
auto visit_word(int bytes, const Visitor& visit) {
  switch (bytes) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

// The axis for the next loop outwards: one that is long enough to repay a loop, and among those the most compact.
Axis take_next_loop(Axes& box) {
  constexpr int64_t kLongEnough = 8;
  const auto cost = [=](const Axis& axis) {
    return std::pair(-std::min(axis.length, kLongEnough), std::abs(axis.from) + std::abs(axis.to));
  };
  if (box.rank() <= 1) return box.take_last();
  const auto by_cost = [&](const Axis& a, const Axis& b) { return cost(a) < cost(b); };
  return box.take(std::min_element(box.begin(), box.end(), by_cost) - box.begin());
}

template <class T, size_t... Byte>
void swap_words(char* bytes, int64_t count, std::index_sequence<Byte...>) {
  const auto swapped = [](Vec<char> v) { return __builtin_shufflevector(v, v, (Byte ^ (sizeof(T) - 1))...); };
  int64_t left = count * sizeof(T);
  for (; left >= kVectorBytes; left -= kVectorBytes, bytes += kVectorBytes) store(bytes, swapped(load(bytes)));
  if (left) store_first(bytes, swapped(load_first(bytes, left)), left);
}

}  // namespace

void copy_box(const Axes& box, int bytes, const char* from, char* to) {
  Axes outer(box);
  const bool has_runs = box.last().from == bytes && box.last().to == bytes;
  const Axis columns = has_runs ? outer.take_last() : take_next_loop(outer), rows = take_next_loop(outer);
  const auto copier_of = [&](auto word) { return element_copier<decltype(word)>(columns); };
  const CopyPlane copy = has_runs ? run_copier(columns.length * bytes) : visit_word(bytes, copier_of);
  outer.for_each([&](int64_t source, int64_t target) { copy(rows, columns, from + source, to + target); });
}

void swap_bytes(char* elements, int64_t count, int bytes) {
  visit_word(bytes, [&](auto word) {
    swap_words<decltype(word)>(elements, count, std::make_index_sequence<kVectorBytes>());
  });
}

}  // namespace kernels::KERNELS_ISA
