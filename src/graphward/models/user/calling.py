"""Which arguments a user's `forward` takes, and the tensors that fill them."""

import inspect
import weakref
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.core.arrays import Array, Features
from graphward.core.errors import InputError
from graphward.core.memory import require
from graphward.core.settings import Settings
from graphward.graph.inputs import GivenEdges, Inputs
from graphward.models.engine.sparse import tensor

Role = Literal["x", "edge_index", "weight", "attributes"]
_WEIGHT_NAMES = ("edge_weight", "edge_weights", "weight", "weights")
_ATTRIBUTE_NAMES = ("edge_attr", "edge_attrs", "edge_features", "edge_feat", "edge_type")
_GRAPH_NAMES = ("data", "batch", "graph", "g")
_dense_copies: dict[int, Tensor] = {}  # by the id of sparse features, for as long as they live


class Feed(NamedTuple):
    """A graph as tensors."""

    x: Tensor
    edge_index: Tensor
    weight: Tensor | None
    attributes: Tensor | None

    def cloned(self) -> "Feed":
        values = [None if item is None else item.clone() for item in self[2:]]
        return Feed(self.x.clone(), self.edge_index.clone(), *values)


def dense_features(x: Features) -> Tensor:
    if not sparse.issparse(x):
        return tensor(x, np.float32)
    if id(x) not in _dense_copies:
        require(
            3 * 4 * x.shape[0] * x.shape[1],  # the copy, and what a first layer makes of it
            f"Your model takes dense features, and running it on {x.shape[0]:,} x {x.shape[1]:,}",
            "Reduce the columns with --preprocess as you do in production, or give it by its URL.",
        )
        _dense_copies[id(x)] = torch.from_numpy(x.astype(np.float32).toarray())
        weakref.finalize(x, _dense_copies.pop, id(x), None)
    return tensor(_dense_copies[id(x)].numpy())


class Convention(Settings):
    """How to call one module."""

    positional: tuple[Role, ...] = ("x", "edge_index")
    keywords: dict[str, Role] = {}  # noqa: RUF012 (pydantic copies it)
    takes_data: bool = False  # one `Data`, whose attributes are the keywords
    # What an edge carries where a graph has no values of its own, such as an attacker's.
    typical: dict[Role, Any] = {}  # noqa: RUF012

    def feed(self, inputs: Inputs) -> Feed:
        given = inputs.given or GivenEdges(inputs.edge_index)
        values: list[Tensor | None] = []
        roles: tuple[Role, ...] = ("weight", "attributes")
        for role, own in zip(roles, (given.weight, given.attributes), strict=True):
            if role not in self.typical:
                values.append(None)
                continue
            usual = np.asarray(self.typical[role])
            if own is None:
                own = np.broadcast_to(usual, (given.index.shape[1], *usual.shape))
            values.append(tensor(own, np.float32 if usual.dtype.kind == "f" else np.int64))
        return Feed(dense_features(inputs.x), tensor(given.index, np.int64), *values)

    def call(self, module: nn.Module, feed: Feed) -> Any:
        keywords = {
            name: _shaped(name, role, getattr(feed, role), feed.x.dtype)
            for name, role in self.keywords.items()
        }
        if self.takes_data:
            return module(Data(x=feed.x, edge_index=feed.edge_index, **keywords))
        return module(*(getattr(feed, role) for role in self.positional), **keywords)


def _shaped(name: str, role: Role, values: Tensor, dtype: torch.dtype) -> Tensor:
    if name == "edge_type":
        return values.long().flatten()
    if name in _WEIGHT_NAMES:
        return values.to(dtype).flatten()
    values = values.to(dtype) if values.is_floating_point() else values
    return values[:, None] if role == "weight" else values


def _median(values: Array) -> Any:
    # One of the values themselves, so that a category stays a category.
    return np.quantile(values + 0, 0.5, axis=0, method="lower").tolist()


def _parameters(module: nn.Module) -> dict[str, bool]:
    """The names that `forward` takes, and whether each is required."""
    if schema := getattr(module.forward, "schema", None):  # TorchScript
        return {item.name: not item.has_default_value() for item in schema.arguments[1:]}
    listed = inspect.signature(module.forward).parameters.values()
    named = [item for item in listed if item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD)]
    parameters = {item.name: item.default is item.empty for item in named}
    if len(named) < 2 and any(item.kind is item.VAR_POSITIONAL for item in listed):
        return {"x": True, "edge_index": True}
    return parameters


def convention_of(module: nn.Module, given: GivenEdges | None) -> Convention:
    parameters = _parameters(module)
    names = list(parameters)
    if not names:
        raise InputError(
            f"{type(module).__name__}.forward takes no graph. Wrap the model in a module whose "
            "forward takes (x, edge_index)."
        )
    has: dict[Role, Array] = {}
    if given is not None and given.weight is not None:
        has["weight"] = given.weight.astype(np.float32)
    if given is not None and given.attributes is not None:
        has["attributes"] = given.attributes
    takes_data = names[0].lower() in _GRAPH_NAMES and not any(list(parameters.values())[1:])
    positional: tuple[Role, ...] = ("x", "edge_index")
    if takes_data:
        parameters = {"edge_weight": False, "edge_attr": False}
    else:
        if names[0] == "edge_index":
            positional = ("edge_index", "x") if names[1:2] == ["x"] else ("edge_index",)
        elif len(names) == 1 or (names[1] != "edge_index" and names[1] in ("batch", "training")):
            positional = ("x",)
        parameters = {name: parameters[name] for name in names[len(positional) :]}
    keywords = _edge_keywords(module, parameters, has)
    typical = {role: _median(has[role]) if role in has else 1.0 for role in keywords.values()}
    return Convention(
        positional=positional, keywords=keywords, takes_data=takes_data, typical=typical
    )


def _edge_keywords(
    module: nn.Module, parameters: dict[str, bool], has: dict[Role, Array]
) -> dict[str, Role]:
    """A single value per edge reaches the model under either name, if it takes only one."""
    known = [name for name in parameters if name in _WEIGHT_NAMES + _ATTRIBUTE_NAMES]
    keywords: dict[str, Role] = {}
    for name, is_required in parameters.items():
        own: Role = "weight" if name in _WEIGHT_NAMES else "attributes"
        other: Role = "attributes" if own == "weight" else "weight"
        is_single = other in has and has[other].size == len(has[other])
        if name in known and own in has:
            keywords[name] = own
        elif name in known and is_single and (is_required or len(known) == 1):
            keywords[name] = other
        elif is_required and own == "weight":
            keywords[name] = own
        elif is_required:
            fix = "Add them to the edge table" if name in known else "Give it a default"
            raise InputError(
                f"{type(module).__name__}.forward needs {name!r}, which this graph cannot supply. "
                f"{fix}, or wrap the model in a module whose forward takes (x, edge_index)."
            )
    return keywords
