"""A stand-in for a GPU, so that whole programs can run on a second device under a CPU-only torch.

Its tensors say that they are on DEVICE and keep their values in CPU tensors. As on a GPU, an operator
refuses a mix of devices. Operators that would make the host wait are noted in `StandIn.waits`. Fake
CUDA tensors hold no values, so they could neither build an index nor finish a fit.
"""

import traceback
from contextlib import contextmanager
from typing import ClassVar
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("lazy", 0)  # a type that autograd accepts without a driver
CPU = torch.device("cpu")
aten = torch.ops.aten

COPIES = {aten.copy_, aten._to_copy}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# Their CUDA versions read a size from the device, which their tags do not say.
HIDDEN_WAITS = {aten._coalesce, aten.isin, aten._to_sparse, aten.unique_consecutive, aten._unique}
READING_TAGS = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}


class Remote(torch.Tensor):
    """A tensor on DEVICE."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, local):
        strided = (
            {} if local.is_sparse else {"strides": local.stride(), "storage_offset": local.storage_offset()}
        )
        remote = cls._make_wrapper_subclass(
            cls, local.shape, dtype=local.dtype, layout=local.layout, device=DEVICE, **strided
        )
        remote.local = local
        return remote

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise AssertionError(f"{func} ran on the stand-in device after it was closed")

    def __repr__(self):
        return f"Remote({self.local})"

    def __format__(self, spec):
        return format(self.cpu(), spec)

    def data_ptr(self):
        return self.local.data_ptr()

    def tolist(self):
        return self.cpu().tolist()


class RemoteGenerator:
    """Stands for `torch.Generator(DEVICE)`. Operators are given a copy, so its seed is what marks it."""

    seeds: ClassVar = set()

    def manual_seed(self, seed):
        self.seeds.add(seed ^ 1)
        return torch._C.Generator().manual_seed(seed ^ 1)


class Generators:
    def __new__(cls, device=CPU):
        return RemoteGenerator() if is_remote(device) else torch._C.Generator(device)


class StandIn(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits = []

    @contextmanager
    def watching(self):
        """Gives the list of the waits inside the block."""
        self.waits = []
        try:
            yield self.waits
        finally:
            self.waits = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        leaves = tree_leaves((args, kwargs))
        if not any(is_remote(leaf) for leaf in leaves):
            return func(*args, **kwargs)
        # Our operators, and torch's that are made of others, are followed into their parts.
        key = "CompositeExplicitAutograd" if func.namespace == "kgdgl" else "CompositeImplicitAutograd"
        if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), key):
            with self:
                return func._op_dk(getattr(torch._C.DispatchKey, key), *args, **kwargs)
        if makes_host_wait(func, args, kwargs, leaves):
            ours = [frame for frame in traceback.extract_stack() if "/kgdgl/" in frame.filename]
            self.waits.append(f"{func} at {ours[-1].filename}:{ours[-1].lineno}" if ours else str(func))
        return run_locally(func, args, kwargs)


def is_remote(value):
    return isinstance(value, Remote) or (isinstance(value, torch.device) and value.type == DEVICE.type)


def is_on_cpu(generator):
    return generator is not None and generator.initial_seed() not in RemoteGenerator.seeds


def makes_host_wait(func, args, kwargs, leaves):
    """Raises where a GPU would, if the devices are mixed."""
    tensors, packet = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)], func.overloadpacket
    if packet in COPIES:
        return (
            len({leaf.device.type for leaf in tensors} | {(kwargs.get("device") or args[0].device).type}) > 1
        )
    on_cpu = any(tensor.is_cpu and tensor.dim() for tensor in tensors)
    if (
        packet in INDEXING
        and is_remote(args[0])
        and all(is_remote(value) or not value.dim() for value in args[2:3])
    ):
        return on_cpu or any(index is not None and index.dtype == torch.bool for index in args[1])
    if (on_cpu and not kwargs.get("device")) or is_on_cpu(kwargs.get("generator")):
        raise RuntimeError(f"{func} was given tensors or a generator on two devices")
    return packet in HIDDEN_WAITS or bool(READING_TAGS & set(func.tags) and kwargs.get("output_size") is None)


def run_locally(func, args, kwargs):
    local_args, local_kwargs = tree_map_only(Remote, lambda remote: remote.local, (args, kwargs))
    result = func(*local_args, **{**local_kwargs, **({"device": CPU} if kwargs.get("device") else {})})
    if not is_remote(kwargs.get("device") or DEVICE):
        return result
    # An operator that works in place gives back the tensor that it was given.
    given = (
        {id(getattr(leaf, "local", leaf)): leaf for leaf in tree_leaves((args, kwargs))}
        if func._schema.is_mutable
        else {}
    )
    return tree_map_only(
        torch.Tensor, lambda local: given[id(local)] if id(local) in given else Remote(local), result
    )


class Constructors(TorchFunctionMode):
    """These two copy from Python lists out of the dispatcher's sight."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.Tensor.new_tensor and is_remote(args[0]):
            func, args, kwargs = torch.tensor, args[1:], {"dtype": args[0].dtype, "device": DEVICE, **kwargs}
        if (
            func in (torch.tensor, torch.as_tensor)
            and is_remote(kwargs.get("device"))
            and not is_remote(args[0])
        ):
            return func(*args, **{**kwargs, "device": CPU}).to(DEVICE)
        return func(*args, **kwargs)


@contextmanager
def standing_in():
    """While it is open, DEVICE works. Autocast does not know that device, and is told of the CPU."""

    def about_cpu(function):
        return lambda device_type="cpu", *rest, **named: function("cpu", *rest, **named)

    names = ("autocast", "is_autocast_enabled", "get_autocast_dtype")
    patch = mock.patch.multiple(torch, **{name: about_cpu(getattr(torch, name)) for name in names})
    with patch, mock.patch.object(torch, "Generator", Generators), Constructors(), StandIn() as stand_in:
        yield stand_in
