// A tile is read from memory by its first loop, while the others work in the L1 cache. Left to the hardware, memory
// and arithmetic would take turns. So each loop first asks for a share of what the next tile needs.
#pragma once

#include <cstdint>

namespace kernels {

class Prefetcher {
 public:
  // Starts a tile, which is taken to have as many turns as the last one.
  void restart() {
    share_ = turns_ ? lines_ / turns_ + 1 : 0;
    count_ = next_ = lines_ = turns_ = 0;
  }

  void add(const char* start, int64_t bytes) {
    if (count_ == kMostRanges || bytes > kLongestRange) return;
    ranges_[count_++] = {start, start + bytes};
    lines_ += (bytes + kLine - 1) / kLine;
  }

  void take_turn() {
    ++turns_;
    for (int64_t left = share_; left > 0 && next_ < count_;) {
      const char *at = ranges_[next_].start, *end = ranges_[next_].end;
      for (; left > 0 && at < end; --left, at += kLine) __builtin_prefetch(at, 0, 2);
      ranges_[next_].start = at;
      next_ += at >= end;
    }
  }

 private:
  static constexpr int64_t kLine = 64, kMostRanges = 64;
  static constexpr int64_t kLongestRange = 32 << 10;  // along a longer one, the hardware keeps up

  struct Range {
    const char *start, *end;
  } ranges_[kMostRanges];
  int64_t count_ = 0, next_ = 0, lines_ = 0, turns_ = 0, share_ = 0;
};

}  // namespace kernels
