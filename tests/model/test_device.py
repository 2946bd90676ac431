"""Choosing a device, on simulated cards."""

from unittest.mock import Mock

import pytest
import torch

from gdn import InputError
from gdn.model import device
from gdn.model.device import choose_device, worker_device

NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def cards(monkeypatch):
    """Two cards; gives what stands in for allocating on one."""
    ones = Mock(return_value=torch.ones(2))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", ones)
    device._trouble.cache_clear()
    yield ones
    device._trouble.cache_clear()


def test_auto_takes_a_card_that_works(cards):
    assert choose_device("auto").type == "cuda"


def test_a_card_without_kernels_is_probed_once_and_left_alone(cards):
    cards.side_effect = RuntimeError(f"{NO_KERNELS}\nCUDA kernel errors might be reported later")
    assert choose_device("auto").type == choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match=rf"\({NO_KERNELS}\); use auto or cpu"):
        choose_device("cuda")
    assert cards.call_count == 1
    assert worker_device("auto", 1) == "cpu"


@pytest.mark.parametrize(
    ("name", "devices"),
    [
        ("auto", ["cuda:0", "cuda:1", "cpu", "cpu"]),
        ("cuda", ["cuda:0", "cuda:1", "cuda:0", "cuda:1"]),
        ("cuda:1", ["cuda:1"] * 4),
        ("cpu", ["cpu"] * 4),
    ],
)
def test_workers_share_the_cards_out(cards, name, devices):
    assert [worker_device(name, place) for place in range(4)] == devices


def test_a_worker_opens_no_card_but_its_own(cards):
    for place in (1, 2, None):
        choose_device(worker_device("auto", place))
    assert [call.kwargs["device"] for call in cards.call_args_list] == ["cuda:1"]
