"""A second torch device that computes on the CPU and is as strict as CUDA.

It refuses to mix with CPU tensors or to become a NumPy array, and torch runs its backward passes on
another thread. A backend cannot be unregistered, so import this only in a process of its own.
"""

import functools

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from graphward.core import device

NAME = "simulated"
_setup_privateuseone_for_python_backend(NAME)
PLACE, CPU, aten = torch.device(NAME, 0), torch.device("cpu"), torch.ops.aten
# CUDA takes the indices of these from the CPU too.
TAKES_CPU_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}


class Remote(torch.Tensor):
    """A tensor on the device. `held` has its values."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        new = cls._make_wrapper_subclass(cls, held.shape, dtype=held.dtype, device=PLACE, **layout)
        new.held = held
        return new

    def __repr__(self):
        return f"Remote({self.held})"

    def __deepcopy__(self, memo):
        twin = self.detach().clone()
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(twin, self.requires_grad) if is_parameter else twin

    def tolist(self):
        return self.held.tolist()

    def numpy(self, **_):
        raise TypeError(f"A tensor on {PLACE} is no array. Call .cpu() first.")

    @classmethod
    def __torch_dispatch__(cls, operation, _, args=(), kwargs=None):
        name, kwargs = operation.overloadpacket.__name__, dict(kwargs or {})
        given = {}

        def local(value, may_be_on_cpu=False):
            if isinstance(value, Remote):
                given[id(value.held)] = value
                return value.held
            if isinstance(value, list | tuple):
                return [local(item, may_be_on_cpu) for item in value]
            if isinstance(value, torch.Tensor) and value.dim() and not may_be_on_cpu:
                raise RuntimeError(f"{name} was given tensors on both {PLACE} and the CPU.")
            return value

        def remote(value):
            if isinstance(value, list | tuple):
                return type(value)(map(remote, value))
            if not isinstance(value, torch.Tensor):
                return value
            return given[id(value)] if id(value) in given else Remote(value)

        stays = (kwargs.get("device") or PLACE).type == NAME
        if "device" in kwargs:
            kwargs["device"] = CPU
        result = operation(
            *(
                local(value, name == "copy_" or (name in TAKES_CPU_INDICES and position == 1))
                for position, value in enumerate(args)
            ),
            **{key: local(value) for key, value in kwargs.items()},
        )
        if name == "copy_":
            return args[0]
        if torch.Tag.inplace_view in operation.tags:
            with torch.utils._mode_utils.no_dispatch():
                args[0].data = Remote(result)
        return remote(result) if stays else result


def _create(operation, *args, **kwargs):
    return Remote(operation(*args, **{**kwargs, "device": CPU}))


def _copy(source, destination, non_blocking=False):
    """For `torch.tensor`, which copies with Python's dispatch turned off."""
    getattr(destination, "held", destination).copy_(getattr(source, "held", source))
    return destination


_kernels = torch.library.Library("aten", "IMPL")
_kernels.impl("_copy_from", _copy, "PrivateUse1")
for _factory in (
    *(aten.empty.memory_format, aten.empty_strided.default, aten.eye.default, aten.eye.m),
    *(aten.arange.default, aten.arange.start, aten.arange.start_step),
):
    _kernels.impl(_factory, functools.partial(_create, _factory), "PrivateUse1")

# What Graphward asks of torch.cuda about a device that is not the CPU.
device.check = lambda name: None
torch.cuda.synchronize = torch.cuda.reset_peak_memory_stats = lambda place: None
torch.cuda.max_memory_allocated = lambda place: 0
torch.cuda.get_device_name = str
torch.cuda.default_generators = (torch.Generator(),)
torch.simulated.get_rng_state = lambda index: None
torch.simulated.set_rng_state = lambda state, index: None
