"""Tables for pdfLaTeX. A table's file needs no package, and uses booktabs where that is loaded."""

import unicodedata
from collections.abc import Sequence

from graphward.reporting.results import text
from graphward.reporting.results.table import Entry, Table

_REPLACED = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # a row's end would read these as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "†": r"$^\dagger$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "ε": r"$\varepsilon$",
    "κ": r"$\kappa$",
    **{char: char for char in "ßæÆœŒøØłŁ–—‘’“”"},
}
# Combining marks, and the commands that put them on a letter.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_RULES = "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom"))
_PREAMBLE = r"""\documentclass{article}
\usepackage{booktabs,graphicx}
\usepackage[margin=2cm]{geometry}
\setlength{\parindent}{0pt}
\newsavebox{\tablebox}
% Shrinks a table that is wider or taller than the page.
\newcommand{\fitted}[1]{\sbox{\tablebox}{\small\input{#1}\unskip}%
  \ifdim\wd\tablebox>\linewidth
    \sbox{\tablebox}{\resizebox{\linewidth}{!}{\usebox{\tablebox}}}\fi
  \ifdim\dimexpr\ht\tablebox+\dp\tablebox\relax>.85\textheight
    \sbox{\tablebox}{\resizebox*{!}{.85\textheight}{\usebox{\tablebox}}}\fi
  \usebox{\tablebox}}
\begin{document}
\mbox{}"""


def _character(char: str) -> str:
    if char in _REPLACED:
        return _REPLACED[char]
    if char.isascii() or char.isspace():
        return char if char.isprintable() else " "
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"U+{ord(char):04X} "  # pdfLaTeX has no font for it, and would stop


def escaped(words: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", words)))


def _entry(entry: Entry) -> str:
    if isinstance(entry, str):
        return escaped(entry)
    number = escaped(text.measured(entry)).replace("-", "$-$")
    number = rf"\textbf{{{number}}}" if entry.is_best else number
    return rf"{number} {{\scriptsize {escaped(text.beside(entry))}}}" if entry.published else number


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def tabular(table: Table) -> str:
    layout = "l" * len(table.label_headers) + "r" * len(table.headers)
    lines = [f"% {escaped(table.title)}", f"{_RULES}%", rf"\begin{{tabular}}{{{layout}}}"]
    lines += [r"\toprule", _line([*map(escaped, [*table.label_headers, *table.headers])])]
    for index, row in enumerate(table.rows):
        if index == 0 or row.is_control != table.rows[index - 1].is_control:
            lines.append(r"\midrule")
        lines.append(_line([*map(escaped, row.labels), *map(_entry, row.entries)]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def document(tables: dict[str, Table]) -> str:
    """A document that shows each table, from its path, under its title and caption."""
    lines = [_PREAMBLE]
    for path, table in tables.items():
        lines += [
            r"\par\begin{minipage}{\linewidth}",
            rf"\textbf{{{escaped(table.title)}.}} {escaped(text.caption(table))}\par\medskip",
            rf"\fitted{{{path}}}",
            r"\end{minipage}\par\bigskip\bigskip",
        ]
    return "\n".join([*lines, r"\end{document}", ""])
