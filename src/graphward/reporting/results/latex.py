"""Tables for pdfLaTeX. A table's file needs no package, and uses booktabs where that is loaded."""

import re
from collections.abc import Sequence
from pathlib import Path

from pylatexenc.latexencode import (
    RULE_DICT,
    UnicodeToLatexConversionRule,
    UnicodeToLatexEncoder,
    get_builtin_uni2latex_dict,
)

from graphward.reporting.results import text
from graphward.reporting.results.table import Entry, Table

# Latin letters, Greek letters and punctuation, but for those that need a package or another font.
_ALPHABETS = (range(0x180), range(0x391, 0x3CA), range(0x2010, 0x2027))
_NEED_A_PACKAGE = "«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų\u2011\u201a„"
_COMMANDS = {
    **{
        code: command
        for code, command in get_builtin_uni2latex_dict().items()
        if any(code in alphabet for alphabet in _ALPHABETS) and chr(code) not in _NEED_A_PACKAGE
    },
    **{ord(char): f"{{{char}}}" for char in "[]*"},  # a row's end would read these as its options
    ord("|"): r"\textbar",
    ord('"'): r"\texttt{\char34}",
}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_DICT, _COMMANDS)],
    unknown_char_policy=lambda char: f"U+{ord(char):04X} ",  # pdfLaTeX has no font, and would stop
    unknown_char_warning=False,
)
_RULES = "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom"))


def escaped(words: str) -> str:
    return _ENCODER.unicode_to_latex(re.sub(r"[\s\x00-\x1f\x7f]", " ", words))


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
    lines = Path(__file__).with_name("preamble.tex").read_text(encoding="utf-8").splitlines()
    for path, table in tables.items():
        lines += [
            r"\par\begin{minipage}{\linewidth}",
            rf"\textbf{{{escaped(table.title)}.}} {escaped(text.caption(table))}\par\medskip",
            rf"\fitted{{{path}}}",
            r"\end{minipage}\par\bigskip\bigskip",
        ]
    return "\n".join([*lines, r"\end{document}", ""])
