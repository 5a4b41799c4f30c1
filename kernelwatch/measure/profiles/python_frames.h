// Walks an interpreter's frames without its headers. The fields move from version to version, so they are
// found by looking for a stack that is known. Any read here may fault, and the caller must be ready for that.
#pragma once

#include <cstdint>

namespace profiler {

struct FrameLayout {
  static constexpr int kDirect = -1;

  // In words. Python 3.11 and 3.12 reach the frame from the thread's state by way of another structure.
  int in_state, in_between, code, previous;

  int walk(uintptr_t state, uintptr_t* codes, int most) const {
    uintptr_t frame = state ? word(state, in_state) : 0;
    if (frame && in_between != kDirect) frame = word(frame, in_between);
    int count = 0;
    for (; frame && count < most; frame = word(frame, previous)) codes[count++] = word(frame, code) & ~kTagBits;
    return count;
  }

  // The first layout that `fits`. It is asked about a shallow stack before a deep one, which saves most faults.
  template <typename Fits>
  bool find(Fits fits) {
    for (in_between = kDirect; in_between < 3; ++in_between) {
      for (in_state = 0; in_state < 24; ++in_state) {
        for (code = 0; code < 12; ++code) {
          previous = 0;
          if (!fits(1)) continue;
          for (; previous < 12; ++previous) {
            if (fits(kKnownFrames)) return true;
          }
        }
      }
    }
    return false;
  }

  static constexpr int kKnownFrames = 3;

 private:
  static constexpr uintptr_t kTagBits = 3;
  static uintptr_t word(uintptr_t base, int index) { return reinterpret_cast<volatile uintptr_t*>(base)[index]; }
};

}  // namespace profiler
