"""How to read a graph. An option added to `GraphOptions` reaches every command, and specs."""

from collections.abc import Callable
from typing import Annotated, Any, TypedDict

from pydantic import create_model

from graphward.core.options import Flag, declared
from graphward.core.settings import Settings


class GraphOptions(TypedDict, total=False):
    """How to read the graph."""

    id_column: Annotated[str | None, Flag("The node table's column of ids.")]
    label_column: Annotated[str | None, Flag("The node table's column of classes.")]
    split_column: Annotated[
        str | None, Flag("The node table's column of train, validation and test.")
    ]
    preprocess: Annotated[
        str | Callable[..., Any] | None,
        Flag("Your function that prepares the graph.", "FILE.py:FN"),
    ]


_FIELDS: dict[str, Any] = {name: (kind, None) for name, (kind, _) in declared(GraphOptions).items()}


class ReadOptions(create_model("GraphOptions", __base__=Settings, **_FIELDS)):  # type: ignore[misc]
    """`GraphOptions` as a checked, frozen object, whose attributes are None unless given."""
