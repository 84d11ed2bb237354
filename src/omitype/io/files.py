"""Open a file, whether or not it is compressed."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from omitype.io import limits
from omitype.io.errors import make_file_error
from omitype.storage.paths import AnyPath

_DECOMPRESSORS = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open, b"\x28\xb5\x2f\xfd": zstd.open}
_ENCODINGS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_FORMAT_SUFFIXES = re.compile(
    r"(?i)(\.(gz|bz2|xz|zst|zip|tar|tgz|csv|tsv|tab|txt|a?dat|xls[xmb]?|ods|gct|npy|zarr|parquet|pq|h5(ad|mu)?|mtx|maf"
    r"|rds|rda|rdata))+$"
)


def get_stem(path: AnyPath) -> str:
    """Return the file name without its format and compression suffixes."""
    name = path.absolute().name
    return _FORMAT_SUFFIXES.sub("", name) or name


def find_by_signature(entries: dict[bytes, Any], first_bytes: bytes, default: Any = None) -> Any:
    """Return the entry whose key is a prefix of `first_bytes`."""
    return next((entry for signature, entry in entries.items() if first_bytes.startswith(signature)), default)


def is_compressed(first_bytes: bytes) -> bool:
    return first_bytes.startswith(tuple(_DECOMPRESSORS))


class _BoundedStream(io.RawIOBase):
    """A decompressing stream that raises as soon as it has expanded past the limit."""

    def __init__(self, path: Path, file: IO[bytes], stream: io.BufferedIOBase) -> None:
        self._path, self._file, self._stream = path, file, stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        byte_count = self._stream.readinto(buffer)
        limits.check_expansion(self._path, self._file.tell(), self._stream.tell())
        return byte_count


@contextmanager
def open_bytes(path: Path, *, decompress: bool = True) -> Iterator[IO[bytes]]:
    """Open a file for reading. Unreadable or damaged content raises `InputError`."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise make_file_error(path, f"it cannot be opened ({error.strerror}). Check its permissions.") from None
    try:
        with file, find_by_signature(_DECOMPRESSORS if decompress else {}, file.peek(8), nullcontext)(file) as stream:
            yield file if stream is file else io.BufferedReader(_BoundedStream(path, file, stream), 2**16)
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        if getattr(error, "errno", None):  # a full disk is not this file's fault
            raise
        raise make_file_error(path, f"it is truncated or damaged ({error}). Download or copy it again.") from None


def read_first_bytes(path: Path, byte_count: int = 512, *, decompress: bool = True) -> bytes:
    with open_bytes(path, decompress=decompress) as stream:
        return stream.read(byte_count)


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Open a text file in the encoding of its byte-order mark, or else UTF-8, with universal newlines."""
    encoding = find_by_signature(_ENCODINGS, read_first_bytes(path, 4), "utf-8-sig")
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, encoding, errors="replace")


def iter_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a text file, each checked against the length limit."""
    with open_text(path) as text:
        while line := text.readline(limits.MAX_LINE_BYTES + 1):
            limits.check_line_length(path, line)
            if "\0" in line:
                raise make_file_error(path, "it is not text, nor another supported format. Save it as UTF-8 CSV.")
            yield line


def is_plain_text(path: Path) -> bool:
    """Return whether the file is uncompressed UTF-8 with LF or CRLF, so that any byte range can be read alone."""
    with path.open("rb") as file:
        head = file.read(2**16)
        while b"\n" not in head and b"\r" not in head[:-1] and len(head) < limits.MAX_LINE_BYTES:
            if not (chunk := file.read(len(head))):
                break
            head += chunk
    return not (is_compressed(head) or find_by_signature(_ENCODINGS, head) or re.search(rb"\r[^\n]", head))


def write_plain_text(path: Path, target: Path) -> None:
    """Copy a text file so that the copy satisfies `is_plain_text`."""
    with open_text(path) as text, target.open("w", encoding="utf-8", newline="") as copy:
        while chunk := text.read(2**20):
            line_end = text.readline(limits.MAX_LINE_BYTES + 1)
            limits.check_line_length(path, line_end)
            copy.write(chunk + line_end)
