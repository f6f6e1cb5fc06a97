"""The look of every figure. Draw inside `styled()`, which leaves the caller's settings alone.

with styled():
    figure, (axes,) = panels(1)
    axes.plot(...)
    text = svg_text(figure)
"""

import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any

from cycler import cycler
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness. Yellow is too faint on white.
BLUE, VERMILION, GREEN = "#0072B2", "#D55E00", "#009E73"
ORANGE, PURPLE, SKY = "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY, FAINT = "#1f2933", "#7b8794", "#e4e7eb"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK)
_MARKERS = "osD^v"
_DASHES = ("-", "--", ":", "-.")
_TAG = re.compile(r"<[^>]*>")
_ID = re.compile(r' id="|href="#|url\(#')

_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",  # text stays text, so that it can be searched and read aloud
    "svg.hashsalt": "graphward",  # the same figure gives the same file
}


@contextmanager
def styled() -> Iterator[None]:
    with style.context(_SETTINGS, after_reset=True), warnings.catch_warnings():
        # An SVG's viewer finds its own font for a script that Matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def series(index: int) -> dict[str, Any]:
    """Colour, marker and dashes for a line. No two of the first 140 look alike."""
    return {
        "color": PALETTE[index % len(PALETTE)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index // len(PALETTE) % len(_DASHES)],
    }


def plain(text: object) -> str:
    """Users' text as a label: never read as mathematics, and free of control characters."""
    shown = "".join(char if char.isprintable() else " " for char in str(text))
    return shown.replace("$", r"\$")


def panels(
    count: int, columns: int = 4, size: tuple[float, float] = (4.8, 3.0), **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels in rows of up to `columns`. `size` is one panel's, in inches."""
    columns = min(columns, count)
    rows = ceil(count / columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows))
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for unused in grid[count:]:
        unused.remove()
    return figure, grid[:count]


def svg_text(figure: Figure) -> str:
    """The figure as an `<svg>` element, fit for a file or for use inside HTML."""
    text = io.StringIO()
    unstamped = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", metadata=unstamped)
    svg = text.getvalue()[text.getvalue().index("<svg") :]
    # Matplotlib numbers each figure's ids from one, and a page needs them to be unique.
    prefix = "f" + hashlib.sha256(svg.encode()).hexdigest()[:6]
    return _TAG.sub(lambda tag: _ID.sub(rf"\g<0>{prefix}", tag[0]), svg)


def pdf_bytes(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="pdf", metadata={"CreationDate": None})
    return content.getvalue()
