"""Keeps the current stream busy for a known time."""

SOURCE = """
__device__ long long nanoseconds() {
  long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

extern "C" __global__ void spin(long long duration) {
  for (const long long start = nanoseconds(); nanoseconds() - start < duration;) {}
}
"""


def spin(seconds):
    import cupy

    # The device's clock can tick as coarsely as every 32 µs.
    cupy.RawKernel(SOURCE, "spin")((1,), (1,), (round(seconds * 1e9) + 50_000,))
