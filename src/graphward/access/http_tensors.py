"""Tensors of the Open Inference Protocol, as JSON or in its binary extension."""

import json
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import BaseModel, ValidationError

from graphward.core.arrays import Array
from graphward.core.errors import NotApplicableError

_HALVES = {"FP16": torch.float16, "BF16": torch.bfloat16}


class MalformedError(Exception):
    """What is wrong with a server's message, as the end of a sentence."""


class Declared(BaseModel):
    """A tensor's description. An axis of -1 has any length, and may be a batch axis."""

    name: str
    datatype: str
    shape: list[int] = []

    @property
    def is_float(self) -> bool:
        return self.datatype.startswith(("FP", "BF"))

    @property
    def is_half(self) -> bool:
        return self.datatype in _HALVES

    def __str__(self) -> str:
        return f"{self.name} {self.shape}"


class Metadata(BaseModel):
    inputs: list[Declared] | None = None
    outputs: list[Declared] | None = None


class Sent(NamedTuple):
    declared: Declared
    values: Array


def shaped(declared: Declared, values: Array, *, batch_of_one: bool = False) -> Sent:
    """`values` with axes of length one where more are declared: the batch's first, others last."""
    if values.ndim < len(declared.shape) and (batch_of_one or declared.shape[0] == 1):
        values = values[None]
    missing = max(len(declared.shape) - values.ndim, 0)
    return Sent(declared, values.reshape(values.shape + (1,) * missing))


def _as_half(declared: Declared, values: Array) -> bytes:
    halves = torch.tensor(values, dtype=_HALVES[declared.datatype])
    if not halves.isfinite().all():
        raise NotApplicableError(
            f"The server takes {declared.datatype}, which cannot hold a value of "
            f"{abs(values).max():g}. Scale the features as they were scaled in training."
        )
    return halves.view(torch.int16).numpy().astype("<i2").tobytes()


def encode(
    inputs: Sequence[Sent], outputs: Sequence[str], *, binary_inputs: bool, binary_outputs: bool
) -> tuple[bytes, bytes]:
    """A request's JSON, and the binary data after it. No `outputs` asks for the default ones."""
    entries, binary = [], b""
    for declared, values in inputs:
        entry = {**declared.model_dump(), "shape": values.shape}
        if binary_inputs and declared.is_half:
            raw = _as_half(declared, values)
            entry["parameters"], binary = {"binary_data_size": len(raw)}, binary + raw
        else:
            if declared.datatype != "BYTES":
                values = values.astype(np.float64 if declared.is_float else np.int64)
            entry["data"] = values.ravel().tolist()
        entries.append(entry)
    message: dict[str, Any] = {"inputs": entries}
    if outputs:
        how = {"parameters": {"binary_data": True}} if binary_outputs else {}
        message["outputs"] = [{"name": name, **how} for name in outputs]
    elif binary_outputs:
        message["parameters"] = {"binary_data_output": True}
    return json.dumps(message, separators=(",", ":")).encode(), binary


class _Parameters(BaseModel):
    binary_data_size: int | None = None


class Output(Declared):
    data: list[Any] | bytes | None = None
    parameters: _Parameters | None = None

    def values(self) -> Array:
        """Floats as float64, and all else as text, in the shape that was sent."""
        try:
            data = _unpacked(self.datatype, self.data) if type(self.data) is bytes else self.data
            values = np.array(data or [], dtype=np.float64 if self.is_float else str)
        except (ValueError, TypeError, OverflowError):
            raise MalformedError(f"{self.name} holds something other than numbers") from None
        if values.size != prod(self.shape) or min(self.shape, default=0) < 0:
            raise MalformedError(f"{self.name} has {values.size} values for {self.shape}")
        return values.reshape(self.shape)


def _unpacked(datatype: str, raw: bytes) -> list[Any]:
    if datatype == "BF16":  # the upper half of a float32
        return (np.frombuffer(raw, "<u2").astype(np.uint32) << 16).view(np.float32).tolist()
    if datatype != "BYTES":
        kind = np.dtype(datatype.lower().replace("fp", "float")).newbyteorder("<")
        return np.frombuffer(raw, kind).tolist()
    texts, end = [], 0
    while end < len(raw):
        start = end + 4
        end = start + int.from_bytes(raw[end:start], "little")
        texts.append(raw[start:end].decode())
    return texts


class _Response(BaseModel):
    outputs: list[Output]


def decode(message: Any, binary: bytes) -> list[Output]:
    """The outputs of a response. Their values are checked only when they are read."""
    try:
        outputs = _Response.model_validate(message).outputs
    except ValidationError:
        raise MalformedError("it is not an inference response of the protocol") from None
    for output in outputs:
        if size := output.parameters and output.parameters.binary_data_size:
            output.data, binary = binary[:size], binary[size:]
    return outputs


def as_rows(output: Output, rows: int) -> Array | None:
    """The values as (rows, width), or None unless the output has one row for each example."""
    shape = output.shape
    if shape[:2] == [1, rows]:  # a batch of one request
        shape = shape[1:]
    if rows == 1:
        shape = [1, *shape]
    if shape[:1] != [rows] or sum(length != 1 for length in shape[1:]) > 1:
        return None
    return output.values().reshape(rows, -1)
