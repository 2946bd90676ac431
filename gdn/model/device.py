"""Where a network runs."""

import torch

from gdn.errors import InputError


def choose_device(name: str) -> torch.device:
    """The device for "auto", "cpu", "cuda" or "cuda:N"."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (number and not number.isdigit()):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name!r} is not available on this machine; use auto or cpu")
    return torch.device(name)


def block_rows(device: torch.device, sensors: int) -> int:
    """How many rows to score at a time: what fits a CPU's cache, or keeps a GPU busy."""
    cells = 4_000_000 if device.type == "cuda" else 131_072
    return max(256, cells // sensors)
