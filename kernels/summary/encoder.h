// The two passes of the encoder, each over a row-major range of elements: measure it, then write it.
#pragma once

#include <cstdint>

#include "kernels/_runtime/simd/isa.h"

namespace kernels {

// An array of any strides. Nothing is assumed of its alignment.
struct Strided {
  const char* data;
  const char* end;  // of the item at the highest address
  int64_t item_bytes;
  int rank;                // at least 1
  const int64_t* shape;    // [rank]
  const int64_t* strides;  // [rank], in bytes
};

// A tag's characters, where they lie.
struct Text {
  enum Form {
    kNotText,
    kBytes,  // meant to be UTF-8
    kUtf8,   // known to be
    kUcs1,   // code points of one, two or four bytes
    kUcs2,
    kUcs4,
  };
  const char* data;
  int64_t units;
  Form form;
};

struct Tags {
  enum Kind {
    kPaddedBytes,  // NumPy's S and U: the item is the text, filled up with NULs
    kPaddedUcs4,
    kIndirect,  // the item refers to the text, and `resolve` finds it
  };
  Strided array;
  Kind kind;
  // Fills `texts` [count] from the items that start at `item`, `stride` bytes apart.
  void (*resolve)(const void* context, const char* item, int64_t stride, int64_t count, Text* texts);
  const void* context;
};

struct Values {
  Strided array;
  char type;  // NumPy's `dtype.char`; 'E' is bfloat16
};

struct Measurement {
  int64_t bytes;
  int64_t bad_tag;  // the position of the first tag that is not valid text, or -1
};

// Stops early at a bad tag, and once it has counted more than `max_bytes`.
KERNELS_DECLARE_PER_ISA(Measurement measure_summary(const Tags& tags, int64_t begin, int64_t end,
                                                    int64_t max_bytes))

// Stays within [out, out_end), and returns whether it filled that exactly. It does unless another thread has
// changed the tags since they were measured.
KERNELS_DECLARE_PER_ISA(bool write_summary(const Tags& tags, const Values& values, int64_t begin, int64_t end,
                                           char* out, char* out_end))

}  // namespace kernels
