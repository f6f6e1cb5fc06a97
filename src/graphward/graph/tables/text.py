"""Delimited text. Libraries unpack it, decode it, name its separator and split it into cells."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes
from clevercsv import Detector

from graphward.core.errors import InputError
from graphward.graph.limits import MOST, check_lines, check_memory, check_size, reading, unpacked
from graphward.graph.notes import Notes
from graphward.graph.options import ReadOptions
from graphward.graph.tables.grid import SAMPLE_ROWS, Row, find_start, is_comment, with_rows
from graphward.graph.tables.table import RawTable

_NARROW, _WIDE = ["utf_8", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
csv.field_size_limit(max(csv.field_size_limit(), MOST["characters"]))


def decoded(path: Path, encoding: str | None, notes: Notes) -> str:
    """A file's text, with plain line ends."""
    content = unpacked(path)
    if content.startswith((b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"\x93NUMPY")):
        raise InputError(f"{path} is not text. Give it the ending of its format, such as .xlsx.")
    if encoding is None and (b"\0" in content or not content.isascii()):
        possible = _NARROW + _WIDE * (b"\0" in content)  # a wide separator has a zero byte
        found = from_bytes(content, threshold=9, cp_isolation=possible, preemptive_behaviour=False)
        # Nearly any bytes pass for Windows-1252, so it comes last.
        encoding = min((match.encoding for match in found), key="cp1252".__eq__, default="utf_8")
        if encoding == "cp1252":
            notes.warn(f"{path.name} was read as Windows-1252. If it is not, pass --encoding.")
    try:
        text = content.decode(encoding or "ascii")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line} is not text in {encoding}. Name its encoding with --encoding."
        ) from None
    text = text.replace("\0", "").replace("\ufeff", "")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: Path, notes: Notes, options: ReadOptions) -> RawTable:
    with reading(path, "a table", csv.Error, pa.ArrowException):
        text = decoded(path, options.encoding, notes)
        text += "" if text.endswith("\n") else "\n"
        check_lines(path, text)
        if declared := re.match(r'(?im)"?sep=(.)"?[ \t,;]*$', text):
            text = text[declared.end() :]
        separator = options.separator or (declared[1] if declared else _separator(path, text))
        has_quotes = text.rfind('"') > text.find("\n") or ' "' in text[: text.find("\n")]
        if separator == " " or has_quotes:
            lines = [*_unpadded(text.split("\n"), separator), ""]
            text = "\n".join(_without_stray_quotes(path, lines, separator, notes))
        sample = list(islice(_rows(path, text, separator), SAMPLE_ROWS))
        start, first, width = find_start(path, sample, notes, "line", separator)
        above = sample[start + 1][0] - 1 if start + 1 < len(sample) else text.count("\n")
        table, ragged = _split(path, text, above, separator, width, notes)
        return with_rows(table, [(sample[start][0], first), *ragged])


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _separator(path: Path, text: str) -> str:
    filled = (line for line in _lines(text) if line.strip() and not is_comment([line]))
    shapes = list(map(_shape, islice(filled, 50)))
    marks = "\t;|," + " " * (2 * sum(" " in shape for shape in shapes) >= len(shapes))
    dialect = Detector().detect("\n".join(shapes)[:200_000], list(marks), method="consistency")
    if dialect is None:
        raise InputError(f"Cannot tell what separates the cells of {path}. Pass --separator.")
    return str(dialect.delimiter or ",")


def _shape(line: str) -> str:
    """A line for the detector, which wording, padding and lists within a cell would mislead."""
    shape = re.sub(r'(?:"[^"]*"|[^\t;|, ])++', lambda m: "a1"[m[0][0].isdigit()], line.strip(" \n"))
    shape = re.sub(r" ?([\t;|,]) ?", r"\1", re.sub(" +", " ", shape))
    shape = re.sub(r"[;|,][a1]?", "", shape) if "\t" in shape else shape
    return re.sub("a(?: a)+", "a", shape) if re.search("[\t;|]|a,|,a", shape) else shape


def _unpadded(lines: list[str], separator: str) -> list[str]:
    """Without the blanks that would pass for empty cells, or hide a quote that opens one."""
    if separator == " ":
        padding = re.compile(rf" +(?= )|({_QUOTED})")
        spaced = (line.replace("\t", " ").strip() for line in lines)
        return [padding.sub(r"\1", line) if "  " in line else line for line in spaced]
    padding = re.compile(rf'(?<![^{re.escape(separator)}]) *+({_QUOTED}|")')
    return [padding.sub(r"\1", line) if ' "' in line else line for line in lines]


def _without_stray_quotes(path: Path, lines: list[str], separator: str, notes: Notes) -> list[str]:
    """Where every line is a whole row, a quote that is left open is text, and joins no lines."""
    opening = re.compile(rf'(?<![^{re.escape(separator)}])"[^"]*$')
    odd = [i for i, line in enumerate(lines) if '"' in line and line.count('"') % 2]
    closing = {i for i in odd if lines[i].endswith('"')}  # of a cell of two lines
    odd = [i for i in odd if i + 1 not in closing]
    if odd := [i for i in odd if opening.search(re.sub(_QUOTED, "a", lines[i]))]:
        rest = (line for line in lines[max(odd[0] - 1, 0) :] if line.strip())
        if len({re.sub(_QUOTED, "", line).count(separator) for line in rest}) == 1:
            for i in odd:
                lines[i] = "".join(lines[i].rsplit('"', 1))
            notes.warn(f"{path}, line {odd[0] + 1}: ignored a quote that its line does not close.")
    return lines


def _rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader, number = csv.reader(_lines(text), delimiter=separator), 1
    for cells in reader:
        if len(cells) > MOST["columns"]:
            check_size(f"{path}, line {number}", columns=len(cells))
        if any(cells := [cell.strip() for cell in cells]):
            yield number, cells
        number = reader.line_num + 1


def _split(
    path: Path, text: str, above: int, separator: str, width: int, notes: Notes
) -> tuple[RawTable, list[Row]]:
    """The table below line `above`, and the rows of another width."""
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip" if len(ragged) < 100_000 else "error"

    skipped = len("".join(islice(_lines(text), above)).encode())
    body, names = text.encode(), list(map(str, range(width)))
    lines = body.count(b"\n", skipped)
    check_memory(path, 3 * len(body) + lines * (80 + 12 * width))
    has_quotes = body.find(b'"', skipped) >= 0
    spans = {"newlines_in_values": has_quotes, "ignore_empty_lines": False}
    types = dict.fromkeys(names, pa.large_string())
    columns = pyarrow.csv.read_csv(
        pa.py_buffer(body).slice(min(skipped, len(body) - 1)),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
        pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=set_aside, **spans),
        pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
    ).columns
    heights = np.ones(len(columns[0]) + len(ragged), dtype=np.int64)
    regular = np.delete(np.arange(len(heights)), list(ragged))
    if len(heights) < lines:  # some cell spans lines
        heights[regular] += sum(pc.count_substring(c, "\n").to_numpy() for c in columns)
        heights[list(ragged)] += np.array([row.count("\n") for row in ragged.values()], dtype=int)
    numbers = above + 1 + np.cumsum(heights) - heights
    if heights[-1] > 1:  # the empty last line is a row, unless a quote swallows it
        raise InputError(f"{path}, line {numbers[-1]}: a quote opens and never closes. Remove it.")
    if len(tall := numbers[heights > 1]):
        widths = np.array([line.count(separator) + 1 for line in text.split("\n")])
        if width > 1 and len(joined := tall[widths[tall] == width]):
            notes.warn(f"{path}: quotes join line {joined[0]} to the next, which looks like a row.")
    blanks = set(b" \t") - {ord(separator)}
    if has_quotes or not text.isascii() or any(body.find(c, skipped) >= 0 for c in blanks):
        columns = list(map(pc.utf8_trim_whitespace, columns))
    table = RawTable(path, [c.to_pandas() for c in columns], numbers[regular], separator=separator)
    rows = [(numbers[i], c) for i in ragged for _, c in _rows(path, ragged[i], separator)]
    return table, rows
