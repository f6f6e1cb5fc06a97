"""The device that torch work runs on, chosen once per call."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from graphward.core.errors import InputError

_device: ContextVar[str] = ContextVar("device", default="cpu")


def current() -> str:
    return _device.get()


def check(name: str) -> None:
    if name == "cpu":
        return
    kind, _, index = name.partition(":")
    if kind != "cuda" or (index and not index.isdecimal()):
        raise InputError(f"Unknown device {name!r}. Use cpu, cuda or cuda:N.")
    import torch

    present = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if int(index or 0) >= present:
        raise InputError(
            f"The device {name} is not available: PyTorch {torch.__version__} sees {present} CUDA "
            "devices. Use --device cpu, or a CUDA build of PyTorch on a machine with a GPU."
        )


@contextmanager
def use(name: str) -> Iterator[None]:
    check(name)
    token = _device.set(name)
    try:
        yield
    finally:
        _device.reset(token)
