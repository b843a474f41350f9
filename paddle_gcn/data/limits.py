"""The sizes past which input is refused."""

MAX_BYTES = 2 << 30
MAX_CLASSES = 1000
MAX_SIDE = 256  # Of the images that a network takes.
MAX_PIXELS = 80_000_000  # Of one picture file.


def require_fits(source: object, num_bytes: int) -> None:
    if num_bytes > MAX_BYTES:
        raise ValueError(
            f"{source} needs {num_bytes / 2**30:,.1f} GiB of memory, "
            f"and the limit is {MAX_BYTES >> 30} GiB; use less data"
        )
