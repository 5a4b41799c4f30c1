"""What every op shares: backend choice, arrays, SIMD, threads and memory."""
