"""Weights under the names and shapes that earlier releases of PyG gave them."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch_geometric import nn as layers

State = dict[str, Tensor]


def _renamed(old: State, **names: str) -> State:
    split = ((*key.partition("."), values) for key, values in old.items())
    return {names.get(first, first) + dot + rest: values for first, dot, rest, values in split}


def _attention(old: State) -> State:
    new = _renamed(old, att_l="att_src", att_r="att_dst", lin_l="lin_src", lin_r="lin_dst")
    if "att" in new:  # one vector, over the target's features and then the source's
        new["att_dst"], new["att_src"] = new.pop("att").chunk(2, dim=-1)
    return new


def _readings(layer: nn.Module, old: State) -> Iterator[State]:
    """What the layer's own part of a state dict may be today. Each computes the same function."""
    rest = {key: values for key, values in old.items() if key != "weight"}
    weight = old.get("weight", torch.empty(0))
    if isinstance(layer, layers.GCNConv | layers.DenseGCNConv) and weight.dim() == 2:
        yield rest | {"lin.weight": weight.T}
    elif isinstance(layer, layers.ChebConv) and weight.dim() == 3:
        yield rest | {f"lins.{power}.weight": values.T for power, values in enumerate(weight)}
    elif isinstance(layer, layers.GATConv):
        yield (new := _attention(rest))
        if weight.dim() == 2:
            yield new | {"lin.weight": weight.T}
        source, target = new.get("lin_src.weight"), new.get("lin_dst.weight")
        if source is not None and target is not None and torch.equal(source, target):
            yield _renamed(new, lin_src="lin", lin_dst="lin")
    elif isinstance(layer, layers.SAGEConv):
        yield _renamed(old, lin_rel="lin_l", lin_root="lin_r")
    elif isinstance(layer, layers.GraphConv):
        yield _renamed(old, lin_l="lin_rel", lin_r="lin_root")


def with_current_keys(state: State, module: nn.Module) -> State:
    """The state dict, with each layer translated whose keys then fit it exactly."""
    for name, layer in module.named_modules():
        if not isinstance(layer, layers.MessagePassing | layers.DenseGCNConv):
            continue
        start, wanted = f"{name}.".lstrip("."), layer.state_dict().keys()
        old = {key[len(start) :]: item for key, item in state.items() if key.startswith(start)}
        fitting = (new for new in _readings(layer, old) if new.keys() == wanted)
        if old.keys() != wanted and (new := next(fitting, None)):
            state = {key: item for key, item in state.items() if not key.startswith(start)}
            state |= {start + key: item for key, item in new.items()}
    return state
