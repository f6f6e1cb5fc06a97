"""The templates of a report. What they are given is escaped, and a missing name is an error."""

from jinja2 import Environment, PackageLoader, StrictUndefined


def templates_in(package: str, folder: str) -> Environment:
    return Environment(
        loader=PackageLoader(package, folder),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
