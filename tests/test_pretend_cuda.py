"""The pretend device refuses what CUDA refuses. With a real one, the same cases run on that."""

import copy

import numpy as np
import pytest
import torch
from pretend_cuda import pretending
from torch import nn

from rlcourse.training import devices

pytest_plugins = ["pretend_cuda"]
pytestmark = pytest.mark.skipif(torch.mps.is_available(), reason="these are CUDA's rules")


def backward_through(kind, training):
    layer = kind(3, 2).to("cuda").train(training)
    layer(torch.ones(4, 3, device="cuda"))[0].sum().backward()
    return layer.weight_ih_l0.grad


# Each case takes three ones on the GPU, and three on the host.
REFUSED = {
    "a sum": lambda there, here: there + here,
    "a sum with a view": lambda there, here: there[1:].view(2, 1) + here,
    "a keyword": lambda there, here: torch.add(there, other=here),
    "a layer on the host": lambda there, here: nn.Linear(3, 1)(there),
    "a layer on the GPU": lambda there, here: nn.Linear(3, 1).to("cuda")(here),
    "stacked numbers": lambda there, here: torch.stack([there[0], here[0]]),
    "adding to a number on the host": lambda there, here: here[0].add_(there[0]),
    "numpy": lambda there, here: there.numpy(),
    "an array": lambda there, here: np.asarray(there.double()),
    "pinning": lambda there, here: there.pin_memory(),
    "indices from the GPU": lambda there, here: here[there.long()],
    "gathering by the host's indices": lambda there, here: there.gather(0, here.long()),
    "scattering the host's values": lambda there, here: there.__setitem__(there.long(), here),
    "the host's generator": lambda there, here: there.normal_(generator=torch.Generator()),
    "an LSTM in eval mode": lambda there, here: backward_through(nn.LSTM, False),
    "a GRU in eval mode": lambda there, here: backward_through(nn.GRU, False),
}
# With the place of the result, and the uploads and blocking reads that it takes.
ALLOWED = {
    "a number from the host": (lambda there, here: there * here[0], "cuda", 0, 0),
    "another type": (lambda there, here: there.to(torch.int64), "cuda", 0, 0),
    "a deep copy": (lambda there, here: copy.deepcopy(there), "cuda", 0, 0),
    "zeros": (lambda there, here: torch.zeros_like(here, device="cuda"), "cuda", 0, 0),
    "zeros on the host": (lambda there, here: torch.zeros_like(there, device="cpu"), "cpu", 0, 0),
    "staying": (lambda there, here: torch.as_tensor(there.to("cuda")), "cuda", 0, 0),
    "an upload": (lambda there, here: here.pin_memory().to(there), "cuda", 1, 0),
    "an array": (lambda there, here: torch.as_tensor(here.numpy(), device="cuda"), "cuda", 1, 0),
    "a list": (lambda there, here: there.new_tensor([1, 2]), "cuda", 1, 0),
    "a copy up": (lambda there, here: there.copy_(here), "cuda", 1, 0),
    "indices from the host": (lambda there, here: there[here.long()], "cuda", 1, 0),
    "a download": (lambda there, here: there.cpu(), "cpu", 0, 1),
    "a copy down": (lambda there, here: here.copy_(there), "cpu", 0, 1),
    "numbers": (lambda there, here: here * there.sum().item() * int(there[0]), "cpu", 0, 2),
    "a mask": (lambda there, here: there[there > 0], "cuda", 0, 1),
    "an LSTM in train mode": (lambda there, here: backward_through(nn.LSTM, True), "cuda", 4, 0),
}


@pytest.mark.parametrize("case", REFUSED)
def test_it_refuses(case, gpu):
    with pytest.raises((RuntimeError, TypeError), match=r"device|cuda|training mode"):
        REFUSED[case](torch.ones(3, device=gpu), torch.ones(3))


@pytest.mark.parametrize("case", ALLOWED)
def test_it_allows(case, gpu):
    operation, place, *_ = ALLOWED[case]
    there, here = torch.ones(3, device=gpu), torch.ones(3)
    assert operation(there, here).device.type == place
    assert there.is_cuda and here.is_cpu


@pytest.mark.parametrize("case", ALLOWED)
def test_it_counts_transfers(case, pretend_cuda):
    operation, _, *transfers = ALLOWED[case]
    operation(torch.ones(3, device="cuda"), torch.ones(3))
    assert [pretend_cuda.uploads, pretend_cuda.reads] == transfers


def test_it_has_a_generator_of_its_own(gpu):
    hosts, own = torch.get_rng_state(), torch.cuda.get_rng_state()
    first, second = torch.rand(9, device=gpu), torch.rand(9, device=gpu)
    torch.cuda.set_rng_state(own)
    assert first.equal(torch.rand(9, device=gpu)) and not first.equal(second)
    assert hosts.equal(torch.get_rng_state())


def test_it_can_refuse_float64_as_mps_does(pretend_cuda):
    pretend_cuda.has_float64 = False
    with pytest.raises(TypeError, match="float64"):
        torch.from_numpy(np.zeros(2)).to("cuda")


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a real GPU")
def test_it_leaves_no_trace_even_after_an_error():
    before, fault = dict(vars(torch.cuda)), devices.training_fault("cuda")
    with pytest.raises(TypeError), pretending():
        assert devices.pick_device("auto").type == "cuda"
        (tensor := torch.ones(1, device="cuda")).numpy()
    assert tensor.numpy() == 1 and not torch.overrides.has_torch_function((tensor,))
    assert all(vars(torch.cuda)[name] is part for name, part in before.items() if callable(part))
    assert devices.training_fault("cuda") == fault is not None
