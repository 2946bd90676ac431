"""Where a network runs, and on how many rows at a time."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

from gdn.errors import InputError

CPU_CELLS, GPU_CELLS = 196_608, 4_000_000
Done = TypeVar("Done")


def choose_device(name: str) -> torch.device:
    """The device for "auto", "cpu", "cuda" or "cuda:N"."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and not _trouble("cuda") else "cpu"
    kind, _, number = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (number and not number.isdigit()):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name!r} is not available on this machine; use auto or cpu")
    if kind == "cuda" and (trouble := _trouble(name)):
        raise InputError(f"device {name!r} cannot be used ({trouble}); use auto or cpu")
    return torch.device(name)


def worker_device(name: str, place: int | None) -> str:
    """The device for the worker at `place` among those that see the same cards.

    With "auto" each card gets one worker and the rest use the CPU; "cuda" spreads them all.
    """
    cards = torch.cuda.device_count()
    if name == "auto":
        has_card = place is not None and place < cards and not _trouble(f"cuda:{place}")
        return f"cuda:{place}" if has_card else "cpu"
    if name == "cuda" and cards:
        return f"cuda:{(os.getpid() if place is None else place) % cards}"
    return name


@cache
def _trouble(card: str) -> str | None:
    """Why a card cannot compute, such as that this build of torch has no kernels for it."""
    try:
        torch.ones(2, device=card).sum().item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).partition("\n")[0]
    return None


def block_rows(device: torch.device, sensors: int) -> int:
    """How many rows to score at a time: what fits a CPU's cache, or keeps a GPU busy."""
    cells = GPU_CELLS if device.type == "cuda" else CPU_CELLS
    return max(256, cells // sensors)


def one_ahead(work: Callable[[int], Done], items: Sequence[int]) -> Iterator[Done]:
    """`work` on each item in order. With a core to spare, it is one item ahead of the caller."""
    threads = torch.get_num_threads()
    if len(items) < 3 or threads < 2:
        yield from map(work, items)
        return
    try:
        with ThreadPoolExecutor(
            1, initializer=torch.set_num_threads, initargs=(threads - 1,)
        ) as pool:
            pending = pool.submit(work, items[0])
            for item in items[1:]:
                done, pending = pending.result(), pool.submit(work, item)
                yield done
            yield pending.result()
    finally:
        torch.set_num_threads(threads)
