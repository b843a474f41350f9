"""What every kernel stands on: compiling, threads, buffers and vectors."""
