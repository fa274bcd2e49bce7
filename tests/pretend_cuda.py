"""A pretend CUDA device, which computes on the CPU and refuses what a real one refuses.

A test module gets the fixtures with `pytest_plugins = ["pretend_cuda"]`. A tensor counts as being
on the device if its storage is, so views share their base's place. Python code, torch's own
included, sees `cuda:0`. Nothing here says how fast a GPU is, or how it rounds.

PYTEST_DONT_REWRITE, because tests also import this module before pytest loads it.
"""

import re
import weakref
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from rlcourse.training import devices, seeds

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
PLACE = {"device": CUDA, "is_cuda": True, "is_cpu": False}
MIXED = "Expected all tensors to be on the same device, but found cuda:0 and cpu."

# These are names of torch's functions and of tensors' methods.
ANY_DEVICES = {"__set__", "_has_compatible_shallow_copy_type", "backward", "grad", "__deepcopy__"}
HOST_ONLY = {"numpy", "__array__", "pin_memory"}
JOINS = {"stack", "cat", "vstack", "hstack"}  # which refuse even one number from the host
WAITS = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "__contains__"}
WAITS |= {"equal", "allclose", "__repr__", "__format__"}
WAITS |= {"nonzero", "unique", "masked_select", "bincount"}  # for the size of their result
TRAINING_ARGUMENT = dict.fromkeys(("lstm", "gru", "rnn_tanh", "rnn_relu"), -3)
RANDOM = re.compile(r"rand|dropout|^(normal|uniform|bernoulli|multinomial)_?$")


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


class PretendCuda(TorchFunctionMode):
    """Counts `uploads` from the host, and `reads`, which would make the host wait for the GPU."""

    def __init__(self):
        self.storages, self.generator = weakref.WeakSet(), torch.Generator()
        self.uploads = self.reads = 0
        self.has_float64 = True  # Apple's GPUs have none

    def holds(self, tensor):
        return tensor.untyped_storage() in self.storages

    def adopt(self, result):
        for tensor in tensors_in(result):
            if tensor.dtype == torch.float64 and not self.has_float64:
                raise TypeError("This device does not support float64.")
            self.storages.add(tensor.untyped_storage())
        return result

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__get__":
            return self.attribute(function, *args)
        if name in ("to", "type_as", "cpu", "cuda"):
            return self.move(name, *args, **kwargs)
        if name in ("tensor", "as_tensor", "new_tensor"):
            return self.convert(function, args, kwargs)
        tensors = tensors_in([*args, *kwargs.values()])
        on_host = [tensor for tensor in tensors if not self.holds(tensor)]
        is_involved = len(on_host) < len(tensors)
        if name != "_parse_to" and (device := kwargs.get("device")) is not None:
            if is_cuda(device):
                return self.compute(function, args, kwargs | {"device": CPU})
            return function(*args, **kwargs)
        if not is_involved:
            return args[0].clone() if name == "pin_memory" else function(*args, **kwargs)
        if name in ("copy_", "__setitem__", "__getitem__"):
            self.index_or_copy(name, *args)
            result = function(*args, **kwargs)
            return self.adopt(result) if self.holds(args[0]) else result
        self.refuse_misuse(name, tensors, on_host)
        self.reads += name in WAITS
        return self.compute(function, args, kwargs)

    def attribute(self, getter, tensor):
        value, name = getter(tensor), getattr(getter.__self__, "__name__", "")
        return self.adopt(PLACE.get(name, value)) if self.holds(tensor) else value

    def move(self, name, tensor, *args, **kwargs):
        """Carry out `to` or one of its short forms."""
        if name in ("cpu", "cuda"):
            return self.send(tensor, name == "cuda")
        is_copy = kwargs.pop("copy", False)
        if args and isinstance(args[0], Tensor):
            args = CUDA if self.holds(args[0]) else CPU, args[0].dtype
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        converted = tensor.to(CPU, dtype, copy=is_copy, memory_format=layout)
        was_here = self.holds(tensor)
        return self.send(converted, was_here if device is None else is_cuda(device), was_here)

    def convert(self, function, args, kwargs):
        """Make a tensor from data, which may be a tensor already."""
        data, device = args[function.__name__ == "new_tensor"], kwargs.get("device")
        was_here = isinstance(data, Tensor) and self.holds(data)
        if not isinstance(data, Tensor):
            self.reads += sum(map(self.holds, tensors_in(data)))
        by_default = isinstance(args[0], Tensor) and self.holds(args[0])
        result = function(*args, **kwargs | {"device": CPU})
        return self.send(result, by_default if device is None else is_cuda(device), was_here)

    def send(self, tensor, here, was_here=None):
        if here != (self.holds(tensor) if was_here is None else was_here):
            self.count_transfer(here)
            tensor = tensor.clone()
        return self.adopt(tensor) if here else tensor

    def count_transfer(self, to_here):
        self.uploads += to_here
        self.reads += not to_here

    def index_or_copy(self, name, tensor, *args):
        here = self.holds(tensor)
        indices = [] if name == "copy_" else tensors_in(args[0])
        for index in indices:
            if index.ndim and self.holds(index) and not here:
                raise RuntimeError("Indices should be on the CPU, or on the tensor's device.")
            if self.holds(index):  # the host needs one number's value, and a mask's count
                self.reads += not index.ndim or index.dtype == torch.bool
            else:
                self.uploads += here and index.ndim > 0
        for source in tensors_in(args[0] if name == "copy_" else args[1:]):
            if self.holds(source) != here:
                if source.ndim and any(index.ndim for index in indices):
                    raise RuntimeError(MIXED)
                self.count_transfer(here)

    def refuse_misuse(self, name, tensors, on_host):
        if name in HOST_ONLY:
            raise TypeError(f"{name} cannot take a cuda:0 tensor. Use Tensor.cpu() first.")
        in_place = re.fullmatch(r"[a-z].*_|__i(add|sub|mul|truediv|div)__", name)
        for tensor in [] if name in ANY_DEVICES else on_host:
            if tensor.ndim or name in JOINS or (in_place and tensor is tensors[0]):
                raise RuntimeError(f"{MIXED} The function was {name}.")

    def compute(self, function, args, kwargs):
        """Run an operation on the device."""
        name, given = function.__name__, tensors_in(args)
        if kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator, but found 'cpu'.")
        with self.own_generator() if RANDOM.search(name) else nullcontext():
            result = function(*args, **kwargs)
        if name in TRAINING_ARGUMENT and not args[TRAINING_ARGUMENT[name]]:
            for output in result:
                if output.requires_grad:
                    output.register_hook(refuse_backward)
        self.adopt([each for each in tensors_in(result) if all(each is not g for g in given)])
        return result

    @contextmanager
    def own_generator(self):
        hosts = torch.get_rng_state()
        torch.set_rng_state(self.generator.get_state())
        try:
            yield
        finally:
            self.generator.set_state(torch.get_rng_state())
            torch.set_rng_state(hosts)


def is_cuda(device):
    return torch.device(device).type == "cuda"


def refuse_backward(gradient):
    raise RuntimeError("cudnn RNN backward can only be called in training mode.")


class Graph(TorchDispatchMode):
    """Does what a CUDA graph does: the same operations on the same memory, with no Python."""

    replays = 0

    def __init__(self):
        super().__init__()
        self.operations, self.before = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        for argument, value in zip(operation._schema.arguments, args, strict=False):
            if argument.alias_info and argument.alias_info.is_write:
                self.before += [(tensor, tensor.clone()) for tensor in tensors_in(value)]
        result = operation(*args, **(kwargs or {}))
        if operation.namespace == "aten" and not operation.is_view:
            self.operations.append((operation, args, kwargs or {}, result))
        return result

    @contextmanager
    def recording(self, device):
        """Note the operations, and then undo them, since recording a graph runs nothing."""
        reads = device.reads
        try:
            with self:
                yield
        finally:
            with torch._C.DisableTorchFunction():
                for tensor, old in reversed(self.before):
                    tensor.data.copy_(old.data)
        if device.reads > reads:
            raise RuntimeError("Operation not permitted when stream is capturing.")

    def replay(self):
        Graph.replays += 1
        with torch.no_grad(), torch._C.DisableTorchFunction():
            for operation, args, kwargs, result in self.operations:
                fresh = tensors_in(operation(*args, **kwargs))
                for old, new in zip(tensors_in(result), fresh, strict=True):
                    if old is not new:
                        old.data.copy_(new)


@contextmanager
def pretending():
    """Give this thread one CUDA device, and afterwards leave torch as it was."""
    device, stream = PretendCuda(), SimpleNamespace(wait_stream=lambda other: None)
    group = torch._C._group_tensors_by_device_and_dtype

    def group_by_pretended_device(*args):  # as optimisers and clipping do, in C++
        groups = group(*args).items()
        return {(each[0][0][0].device, dtype): each for (_, dtype), each in groups}

    stand_ins = {
        "_lazy_init": lambda: None,
        "device_count": lambda: 1,
        "device": nullcontext,
        "mem_get_info": lambda index=None: (15 * 10**9, 16 * 10**9),
        "manual_seed": device.generator.manual_seed,
        "manual_seed_all": device.generator.manual_seed,
        "get_rng_state": lambda index=None: device.generator.get_state(),
        "set_rng_state": lambda state, index=None: device.generator.set_state(state),
        "Stream": lambda index=None: stream,
        "current_stream": lambda index=None: stream,
        "stream": nullcontext,
        "CUDAGraph": Graph,
        "graph": lambda graph, stream=None: graph.recording(device),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, stand_in in stand_ins.items():
            patch.setattr(torch.cuda, name, stand_in)
        patch.setattr(torch._C, "_group_tensors_by_device_and_dtype", group_by_pretended_device)
        patch.setattr(torch.backends.cudnn, "is_acceptable", lambda tensor: False)
        patch.setattr(Graph, "replays", 0)
        patch.delenv("RLCOURSE_DEVICE", raising=False)
        devices.training_fault.cache_clear()
        try:
            with device:
                yield device
        finally:
            devices.training_fault.cache_clear()


@pytest.fixture
def pretend_cuda():
    """The pretend device, for tests that count transfers or reach into its graphs."""
    if devices.available_devices() != ["cpu"]:
        pytest.skip("this machine has a real GPU")
    with pretending() as device:
        yield device


@pytest.fixture
def gpu(request):
    """The name of a GPU: the real one where there is one, and otherwise the pretend one."""
    for name in seeds.GPU_KINDS:
        if name in devices.available_devices():
            return name
    request.getfixturevalue("pretend_cuda")
    return "cuda"
