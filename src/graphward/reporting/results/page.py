"""The leaderboard: one HTML file that loads nothing."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from graphward.reporting.results import text
from graphward.reporting.results.table import Part


def page(parts: Sequence[Part], drawn: Mapping[str, str], statuses: Mapping[str, int]) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.get_template("leaderboard.html.jinja")
    return template.render(parts=parts, drawn=drawn, statuses=statuses, text=text)
