// Loops that do nothing but load, store or multiply, to find what the hardware allows.
// They share no code with the kernels that are held against them. Each runs on the calling thread.
#include <cstdint>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define JOIN(name, suffix) name##_##suffix
#define WITH_SUFFIX(name, suffix) JOIN(name, suffix)
#define EXPORT(result, name) extern "C" __attribute__((visibility("default"))) result WITH_SUFFIX(name, KERNELS_ISA)

namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kChains = 24;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kChains = 12;
#elif defined(__x86_64__)
constexpr int kVectorBytes = 16, kChains = 12;
#else
constexpr int kVectorBytes = 16, kChains = 24;
#endif
constexpr int kVectorsInLine = 64 / kVectorBytes;
constexpr int kPrefetchVectors = 2048 / kVectorBytes;

typedef float Floats __attribute__((vector_size(kVectorBytes)));

// Makes the compiler produce `value` in a register, and forget what it knew about it.
inline void consume(Floats& value) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(value));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+m"(value));
#endif
}

inline void store_past_cache(Floats* target, Floats value) {
#if defined(__AVX512F__)
  _mm512_stream_ps(reinterpret_cast<float*>(target), value);
#elif defined(__AVX2__)
  _mm256_stream_ps(reinterpret_cast<float*>(target), value);
#elif defined(__x86_64__)
  _mm_stream_ps(reinterpret_cast<float*>(target), value);
#else
  *target = value;
#endif
}

template <int Runs, bool Reads, bool Writes, bool Streaming, bool Prefetch>
void sweep(const Floats* source, Floats* target, int64_t vectors) {
  // An odd number of lines apart, so that the runs do not compete for one cache set.
  const int64_t length = (vectors / Runs / kVectorsInLine - (Runs > 1 ? 17 : 0)) * kVectorsInLine;
  const auto move_line = [&](int64_t first) {
    if (Prefetch) __builtin_prefetch(source + first + kPrefetchVectors);
    for (int i = 0; i < kVectorsInLine; ++i) {
      Floats value = Reads ? source[first + i] : Floats{} + 1;
      consume(value);
      if (Writes && Streaming) store_past_cache(target + first + i, value);
      if (Writes && !Streaming) target[first + i] = value;
    }
  };
  for (int64_t i = 0; i < length; i += kVectorsInLine) {
    for (int run = 0; run < Runs; ++run) move_line(run * length + i);
  }
  for (int64_t i = Runs * length; i < vectors; i += kVectorsInLine) move_line(i);
}

template <bool Reads, bool Writes, bool Streaming, bool Prefetch = false>
auto sweep_with(int runs) {
  return runs == 1   ? sweep<1, Reads, Writes, Streaming, Prefetch>
         : runs == 2 ? sweep<2, Reads, Writes, Streaming, Prefetch>
         : runs == 4 ? sweep<4, Reads, Writes, Streaming, Prefetch>
                     : sweep<8, Reads, Writes, Streaming, Prefetch>;
}

}  // namespace

// Reads `source`, writes `target`, or copies; the other may be null. `bytes` is a multiple of 64, from 16 KiB.
// `runs` (1, 2, 4 or 8) parts of it advance together. `bypass` asks for streaming stores or, in a read, prefetches.
EXPORT(void, move)(const Floats* source, Floats* target, int64_t bytes, int runs, bool bypass, int64_t repeats) {
  const auto pass = !target   ? bypass ? sweep_with<true, false, false, true>(runs) : sweep_with<true, false, false>(runs)
                    : !source ? bypass ? sweep_with<false, true, true>(runs) : sweep_with<false, true, false>(runs)
                    : bypass  ? sweep_with<true, true, true>(runs)
                              : sweep_with<true, true, false>(runs);
  while (repeats-- > 0) pass(source, target, bytes / kVectorBytes);
}

// Returns the number of float32 operations done.
EXPORT(double, multiply_add)(int64_t repeats) {
  Floats factor = Floats{} + 0.5f, term = Floats{} + 1, chains[kChains] = {};
  consume(factor);
  consume(term);
  for (int64_t i = 0; i < repeats; ++i) {
#pragma GCC unroll 24
    for (Floats& chain : chains) {
      chain = chain * factor + term;
      consume(chain);
    }
  }
  return 2.0 * repeats * kChains * (kVectorBytes / sizeof(float));
}
