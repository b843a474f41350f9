"""The CPU kernels: Numba code on NumPy arrays. The entry points in `ops` check their arguments.

A module has plain functions, which allocate the outputs and call `launch`, and the `@Kernel`
functions that do the arithmetic. Each kernel takes `(part, parts, ...)` and does one part of a job,
so the parts can run on several threads. To see all of that at work, read `conv/convolution.py`,
`conv/wide.py` and `runtime/threads.py`, in this order.

Kernels work on raw pointers and explicit SIMD vectors, which `runtime/simd.py` provides. Sparse
operators are in CSR format, with a row for each target node (`edges/rows.py`).
"""
