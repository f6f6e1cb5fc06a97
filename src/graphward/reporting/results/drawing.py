"""Steps that several charts share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from graphward.reporting import style
from graphward.reporting.results.runs import Runs, grouped, values
from graphward.reporting.statistics import deviation, quartiles

CONTROL: dict[str, Any] = {"color": style.GREY, "linestyle": (0, (4, 2)), "linewidth": 2.2}
BANDS = "Means over seeds, in bands of one sample standard deviation."


def looks(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A label and a look for each name, to be kept in every panel."""
    ordered = sorted(set(names))
    return {name: {"label": style.plain(name), **style.series(i)} for i, name in enumerate(ordered)}


def band(axes: Axes, points: Mapping[float, Sequence[float]], look: Mapping[str, Any]) -> None:
    """A line through the means, inside a band of one sample standard deviation."""
    if places := sorted(place for place, found in points.items() if found):
        centre = np.array([np.mean(points[place]) for place in places])
        spread = np.array([deviation(points[place]) or 0 for place in places])
        axes.plot(places, centre, **{"marker": "_" if len(places) == 1 else "", **look})
        low, high = centre - spread, centre + spread
        axes.fill_between(places, low, high, color=look["color"], alpha=0.1, linewidth=0)


def curve(
    axes: Axes, runs: Runs, along: str, name: str, look: Mapping[str, Any], scale: float = 1
) -> None:
    groups = grouped(runs, along).items()
    band(axes, {place: [scale * v for v in values(own, name)] for place, own in groups}, look)


def log_ticks(axes: Axes, places: Iterable[float] | None = None) -> None:
    """A logarithmic x axis in short numbers, with ticks at `places` if those are given."""
    axes.set_xscale("log")
    if places is None:
        low, high = axes.get_xlim()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 50 * low else (1,)))
    else:
        axes.set_xticks(sorted(set(places)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(which="minor", length=0)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Label a chart that has one row for each name, from the top down."""
    axes.set_yticks(range(len(names)), [style.plain(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def row_panels(count: int, names: Sequence[str], width: float = 3.2) -> tuple[Figure, list[Axes]]:
    """Panels side by side that share one row for each name."""
    labels = 0.07 * max(map(len, names)) / count
    size = (width + labels, 1.0 + 0.27 * len(names))
    figure, panels = style.panels(count, count, size, sharey=True)
    name_rows(panels[0], names)
    for axes in panels:
        axes.tick_params(axis="y", length=0)
    return figure, panels


def quartile_dots(axes: Axes, rows: Sequence[Sequence[float]]) -> None:
    """In each row, a dot at the median and a line between the quartiles."""
    for row, found in enumerate(rows):
        if found:
            low, centre, high = quartiles(found)
            axes.plot([low, high], [row, row], color=style.SKY, linewidth=3)
            axes.plot(centre, row, "o", color=style.BLUE, markersize=6)


def shared_legend(figure: Figure) -> None:
    """One legend under all panels, for which the figure grows."""
    lines: list[Any] = [a for axes in figure.axes for a in (*axes.lines, *axes.containers)]
    handles = {str(line.get_label()): line for line in lines}
    handles = {label: line for label, line in handles.items() if not label.startswith("_")}
    if handles:
        widest = 0.6 + 0.065 * max(map(len, handles))
        columns = int(np.clip(figure.get_figwidth() // widest, 1, len(handles)))
        figure.set_figheight(figure.get_figheight() + 0.22 * np.ceil(len(handles) / columns))
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=columns)
