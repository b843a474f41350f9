"""Bytes to text: a byte order mark, or else the given encoding, or else UTF-8."""

import codecs
import gzip
import unicodedata
import zlib
from pathlib import Path

import webencodings

MAX_TEXT_BYTES = 512 << 20


def decode(source: object, content: bytes, encoding: str | None) -> str:
    name = encoding or "utf-8"
    try:
        # Python's codecs, since the names that browsers know lack cp932 and others.
        stated = webencodings.Encoding(name, codecs.lookup(name))
        text, _ = webencodings.decode(content, stated, errors="strict")
        return unicodedata.normalize("NFC", text)
    except (LookupError, TypeError, AssertionError):
        raise ValueError(f"{name!r} is not a text encoding; check encoding=") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ValueError(
            f"{source}, line {line}: this is not {name} text; save it as UTF-8, or pass encoding= "
            "with its encoding, such as gb18030 (Chinese), cp1252 (Western), cp1251 (Cyrillic) or "
            "cp932 (Japanese)"
        ) from None


def read_text(path: Path, encoding: str | None) -> str:
    """The text of a file, which may be gzipped."""
    too_large = f"{path} is above the limit of {MAX_TEXT_BYTES >> 20} MiB of text; use less data"
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(too_large)
    if path.suffix.lower() != ".gz":
        return decode(path, path.read_bytes(), encoding)
    try:
        with gzip.open(path) as file:
            content = file.read(MAX_TEXT_BYTES + 1)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"cannot unpack {path}: {error}") from None
    if len(content) > MAX_TEXT_BYTES:
        raise ValueError(too_large)
    return decode(path, content, encoding)
