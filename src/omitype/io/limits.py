"""Bounds on input, far above real data, that keep a damaged file from exhausting memory or disk."""

from omitype.io.errors import make_file_error

MB = 1_000_000
MAX_LINE_BYTES = 64 * MB
MAX_LINE_CELLS = 2_500_000
MAX_LINES_BEFORE_TABLE = 100_000
# A compressed file may expand by this ratio, or to MIN_EXPANSION_LIMIT bytes if that is more.
MAX_EXPANSION_RATIO = 500
MIN_EXPANSION_LIMIT = 256 * MB
# Clinical tables, gene sets, workbooks and R files are loaded whole.
MAX_LOADED_BYTES = 2_000 * MB
TEXT_CELL_BYTES = 60
MAX_NESTING_DEPTH = 8


def check_expansion(origin: object, compressed_bytes: int, expanded_bytes: int) -> None:
    if expanded_bytes > max(MAX_EXPANSION_RATIO * compressed_bytes, MIN_EXPANSION_LIMIT):
        problem = f"it expands to more than {MAX_EXPANSION_RATIO} times its size, which is the limit."
        raise make_file_error(origin, f"{problem} If it is real data, decompress it first.")


def check_loaded_size(origin: object, byte_count: int) -> None:
    if byte_count > MAX_LOADED_BYTES:
        raise make_file_error(
            origin,
            f"it holds over {MAX_LOADED_BYTES // MB:,} MB, the limit for a file that is loaded whole. "
            "Save each omic as CSV, Parquet or AnnData, and keep only the needed columns of other tables.",
        )


def check_line_length(origin: object, line: str | bytes) -> None:
    if len(line) <= min(MAX_LINE_BYTES, MAX_LINE_CELLS):
        return
    encoded = line.encode() if isinstance(line, str) else line
    if len(encoded) > MAX_LINE_BYTES or max(map(encoded.count, b",;\t |")) > MAX_LINE_CELLS:
        raise make_file_error(
            origin,
            f"a line is longer than the limit of {MAX_LINE_BYTES // MB} MB or {MAX_LINE_CELLS:,} cells. "
            "Check that it is a table, or save it as .npy, Zarr or AnnData.",
        )


def check_nesting(origin: object, depth: int) -> None:
    if depth > MAX_NESTING_DEPTH:
        raise make_file_error(origin, f"it is nested deeper than the limit of {MAX_NESTING_DEPTH} levels. Flatten it.")
