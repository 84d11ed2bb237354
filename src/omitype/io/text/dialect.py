"""Find a table in a text file: its delimiter, its header and its first rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from typing import Self

from omitype.identifiers.headers import mask_digits
from omitype.io import files, limits
from omitype.io.errors import make_file_error

DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
MAX_PREVIEW_LINES = 300
# Beyond each of these sizes in characters, a preview ends after that many consecutive lines of numbers.
PREVIEW_DATA_LINES_BY_SIZE = {100_000: 20, 1_000_000: 4, 16_000_000: 0}
MIN_PREVIEW_LINES = 4
MAX_QUOTED_CELL_LINES = 50
NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)*\.?|[.,]\d+)([eE][-+]?\d+)?")
_COMMENT = re.compile(r'"?(#|sep=.$)')
_WORD = re.compile(r"[^\W\d_]{2,}")
_CONTENT = re.compile(r'[^\s,;|"]')


@dataclass(frozen=True)
class TablePreview:
    """The header and the first rows of a table, as text."""

    path: Path
    origin: str
    delimiter: str
    header: list[str]
    rows: list[list[str]]
    end_lines: Sequence[int] = (0,)  # the line on which the header ends, then that of each row, if known
    notes: tuple[str, ...] = ()
    decimal: str | None = None  # the decimal separator, if the format prescribes it
    annotation_columns: frozenset[int] = frozenset()  # the columns that the format or layout rules out as values
    annotation_rows: Sequence[list[str]] = ()  # the rows above the values, except the header

    @property
    def header_line_count(self) -> int:
        return self.end_lines[0]

    def skip_rows(self, row_count: int) -> Self:
        return replace(self, rows=self.rows[row_count:], end_lines=self.end_lines[row_count:])

    def get_column(self, index: int) -> list[str]:
        return [row[index] if index < len(row) else "" for row in self.rows]


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """Yield the trimmed cells of each row."""
    return (row for row, _ in _iter_records(lines, delimiter))


def read_preview(path: Path, origin: str | None = None, delimiter: str | None = None) -> TablePreview:
    """Find the table below any title and comments."""
    origin = origin or str(path)
    comments, lines = _read_first_lines(path)
    if not lines:
        raise make_file_error(origin, "it is empty, or starts with no table. Supply a table with a header row.")
    notes = []
    if delimiter is None:
        delimiter = _detect_delimiter(list(lines.values()))
        notes.append(f"Cells are separated by {DELIMITER_NAMES[delimiter]}.")
    records, line_numbers = list(_iter_records(lines.values(), delimiter)), list(lines)
    rows = [row for row, _ in records]
    end_lines = [line_numbers[total - 1] for total in accumulate(line_count for _, line_count in records)]
    cell_counts = Counter[int]()
    for row in rows[len(rows) // 2 :]:
        cell_counts[len(row)] += len(row)
    width = cell_counts.most_common(1)[0][0]
    index = _find_header_index(rows, width)
    header, rows, end_lines = rows[index], rows[index + 1 :], end_lines[index:]
    if comment_lines := [number for number in comments if number < end_lines[0]]:
        commented = next(split_rows([comments[comment_lines[-1]].replace("#", "", 1)], delimiter))
        if len(commented) == width and count_numbers(header) > count_numbers(commented) == 0 and rows:
            header, rows, end_lines = commented, [header, *rows], [comment_lines[-1], *end_lines]
    if end_lines[0] > 1:
        notes.append(f"The header is on line {end_lines[0]}; the lines above it are skipped.")
    if _lacks_corner_cell(header, rows, width):
        header = ["", *header][:width]
        notes.append("The header is one cell short, as R writes it, so the first column holds the row names.")
    return TablePreview(path, origin, delimiter, header, rows, end_lines, tuple(notes))


def is_comment(line: str, delimiter: str) -> bool:
    """Within a table, a comment starts with `# `, or has no other cells: `#12` may be an id."""
    is_single_cell = delimiter not in line.rstrip(delimiter + "\n")
    is_sentence = is_single_cell and line.strip().count(" ") > 1 and len(_WORD.findall(line)) > 1
    return line.startswith("# ") or is_sentence or (is_single_cell and line.startswith("#"))


def count_numbers(row: list[str]) -> int:
    """Count the numbers among the first cells after the id."""
    return sum(NUMBER.fullmatch(cell) is not None for cell in row[1:50])


def _iter_records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Yield each row and its line count. `csv.reader` alone would let a stray quote swallow the rows below."""
    source = iter((line.replace("\t", " ").strip() for line in lines) if delimiter == " " else lines)
    lookahead: deque[str] = deque()
    create_reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    while (line := lookahead.popleft() if lookahead else next(source, None)) is not None:
        row, line_count = None, 1
        with suppress(csv.Error):  # the line is then split at every delimiter
            if line.count('"') % 2:
                lookahead.extend(islice(source, MAX_QUOTED_CELL_LINES - len(lookahead)))
                reader = create_reader([line, *lookahead], strict=True)
                row, line_count = next(reader), reader.line_num
            elif '"' in line or delimiter == " ":
                row = next(create_reader([line.rstrip("\n")]), [])
        for _ in range(line_count - 1):
            lookahead.popleft()
        yield list(map(str.strip, line.split(delimiter) if row is None else row)), line_count


def _read_first_lines(path: Path) -> tuple[dict[int, str], dict[int, str]]:
    """Return the last leading comment and the first other non-empty lines, by line number."""
    comments: dict[int, str] = {}
    lines: dict[int, str] = {}
    size = data_line_count = 0
    for number, line in enumerate(islice(files.iter_lines(path), limits.MAX_LINES_BEFORE_TABLE), 1):
        if not _CONTENT.search(line):
            continue
        if _COMMENT.match(line) and (not lines or line.startswith("# ")):
            comments = comments if lines else {number: line}
            continue
        lines[number] = line
        size += len(line)
        middle = line[len(line) // 2 :][:200]
        is_data = _CONTENT.search(line[:3]) and 3 * sum(map(str.isalpha, middle)) < len(middle)
        data_line_count = data_line_count + 1 if is_data else 0
        is_complete = any(size > limit and data_line_count >= n for limit, n in PREVIEW_DATA_LINES_BY_SIZE.items())
        if len(lines) >= MAX_PREVIEW_LINES or (is_complete and len(lines) >= MIN_PREVIEW_LINES):
            break
    return comments, lines


def _detect_delimiter(lines: list[str]) -> str:
    """Return tab if most rows have one, or else the delimiter that splits them evenly and into most numbers."""
    unquoted_lines = re.sub(r'"[^"]*"', "q", "".join(lines)).rstrip("\n").split("\n")
    body_lines, scores = unquoted_lines[len(unquoted_lines) // 2 :], {}
    for delimiter in DELIMITER_NAMES:
        counts = [line.count(delimiter) for line in body_lines]
        if 2 * sum(map(bool, counts)) > len(counts):
            modal_count, frequency = Counter(counts).most_common(1)[0]
            cells = [cell.strip() for line in body_lines[:10] for cell in line[:2_000].split(delimiter)]
            numeric_fraction = sum(NUMBER.fullmatch("".join(cell.split())) is not None for cell in cells) / len(cells)
            # Ids and categories hold spaces and bars too, so those count only in a table of numbers.
            is_plausible = delimiter in ";," or (numeric_fraction >= 0.5 and modal_count > 1)
            scores[delimiter] = 1 + numeric_fraction if is_plausible and frequency >= 0.8 * len(counts) else 0
    # Decimal commas split the rows evenly too, but not the header.
    if scores.get(";") and ";" in unquoted_lines[0] and "," not in unquoted_lines[0]:
        scores[";"] += 1
    return "\t" if "\t" in scores else max(scores, key=lambda delimiter: scores[delimiter], default=",")


def _find_header_index(rows: list[list[str]], width: int) -> int:
    """Return the first row that spans the table. A title or a row of merged cells leaves most of it empty."""
    filled_counts = [len(row) - row.count("") for row in rows]
    max_filled_count = max(filled_counts[len(rows) // 2 :])
    for index, row in enumerate(rows):
        is_filled = filled_counts[index] + (row[:1] == [""]) > max_filled_count / 2
        if is_filled and (len(row) > 1 or width == 1 or " " not in row[0]):
            is_group_row = index + 2 < len(rows) and _is_group_row(rows[index : index + 3], max_filled_count)
            if not is_group_row:
                return index
    return 0


def _is_group_row(rows: list[list[str]], filled_count: int) -> bool:
    """Return whether the second row has all the names, where the first has fewer or repeats them."""
    first, second, third = rows
    names = set(second) - {"", "NA"}
    if len(names) < filled_count or count_numbers(second):
        return False
    has_fewer_names = len(set(first) - {""}) + (first[:1] == [""]) < len(names)
    return has_fewer_names and (count_numbers(third) > 0 or (len(first) == len(second) and not all(first[1:])))


def _lacks_corner_cell(header: list[str], rows: list[list[str]], width: int) -> bool:
    """A spreadsheet that saves such a table pads the header at its end. Some tools end every line with a delimiter."""
    is_padded = (
        len(header) == width > 3 and not header[-1] and mask_digits(header[0]) == mask_digits(header[1]) != header[1]
    )
    if len(header) == width - 1 > 1 and not header[-1]:
        return True
    return (len(header) == width - 1 or is_padded) and any(len(row) == width and row[-1] for row in rows)
