"""What every kernel needs: compilation, threads, buffers and SIMD vectors."""
