"""Delimited text in any common encoding, compressed or not."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from graphward.core.errors import InputError
from graphward.graph.limits import check_memory, reading
from graphward.graph.notes import Notes
from graphward.graph.tables.grid import SAMPLE_ROWS, Row, build_table, is_comment
from graphward.graph.tables.table import RawTable

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_OPENERS |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SEPARATORS = "\t;|,"  # a comma comes last, since it may be a decimal comma


def _open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((known for magic, known in _OPENERS.items() if start.startswith(magic)), open)
    return opener(path, "rb")


def open_text(path: Path, notes: Notes) -> IO[str]:
    """Open a text file, once a pass over it has shown its encoding and that it fits in memory."""
    with _open_bytes(path) as file:
        start = file.read(4096)
    if start.startswith((b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"\x93NUMPY")):
        raise InputError(
            f"{path} is not text. Give it the ending of its format, such as .xlsx or .parquet."
        )
    encodings = [name for mark, name in _MARKS.items() if start.startswith(mark)][:1]
    if not encodings and start.count(0) > len(start) / 4:
        encodings = ["utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"]
    bad_lines = []
    for encoding in encodings or ["utf-8-sig", "cp1252"]:
        if (line := _first_bad_line(path, encoding)) is None:
            if encoding == "cp1252":
                notes.say(f"{path.name} is not UTF-8, so it was read as Windows-1252.")
            return io.TextIOWrapper(_open_bytes(path), encoding=encoding, newline="")
        bad_lines.append(line)
    raise InputError(
        f"{path}, line {bad_lines[0]} is not text in UTF-8, UTF-16 or Windows-1252. Save the file "
        "as UTF-8."
    )


def _first_bad_line(path: Path, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    cell_bytes = 20 if find_spec("pyarrow") else 70  # pandas packs text only with pyarrow
    needed, line = 0, 1
    with _open_bytes(path) as file:
        while True:
            block = file.read(1 << 24)
            needed += 2 * len(block) + cell_bytes * sum(map(block.count, b"\n\t,;| "))
            check_memory(path, needed)
            try:
                decoder.decode(block, final=not block)
            except UnicodeDecodeError as error:
                return line + block.count(b"\n", 0, error.start)
            if not block:
                return None
            line += block.count(b"\n")


def read_text(path: Path, notes: Notes) -> RawTable:
    with reading(path, "a table"), open_text(path, notes) as file:
        lines = (line.replace("\0", "").replace("\ufeff", "") for line in file)
        sample = list(islice(lines, SAMPLE_ROWS))
        if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0], re.IGNORECASE)):
            separator, sample[0] = declared[1], "\n"
        else:
            separator = _separator(sample)
        rows = _rows(path, chain(sample, lines), separator)
        return build_table(path, rows, notes, separator=separator)


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    # A quote that is never closed would swallow the rest of the file, and this last line with it.
    reader = _reader(chain(lines, ["\0\n"]), separator)
    line = 1
    try:
        for cells in reader:
            if cells and "\0" in cells[-1]:
                if cells != ["\0"]:
                    raise csv.Error("a quote opens and never closes")
                return
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line} cannot be split into cells: {error}. Check its quotes."
        ) from None


def _separator(sample: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""
    lines = [line for line in sample if line.strip() and not is_comment([line])]

    @cache
    def agreement(separator: str) -> int:
        try:
            # The wrong separator cuts through quoted text, and leaves quotes unpaired.
            widths = Counter(
                len(cells)
                for cells in _reader(lines, separator)
                if len(cells) > 1 and not any(cell.count('"') % 2 for cell in cells)
            )
        except csv.Error:
            return 0
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    spaced = agreement(" ")
    by_spaces = spaced > 2 * agreement(best) and 2 * spaced >= len(lines)
    # In `1 2 0,5` the comma is a decimal one.
    only_decimal = (
        bool(lines) and best == "," and not re.search(r"(?<!\d),|,(?!\d)", "".join(lines))
    )
    if only_decimal and spaced >= agreement(best) and len(lines[-1].split()) > 2:
        return " "
    return " " if by_spaces else best
