"""Failures of the machine, as opposed to bad input or a bug. Nothing here imports torch."""

import re

# torch raises a RuntimeError for all of these, so only the message tells them apart.
_HOST_MEMORY = re.compile(r"DefaultCPUAllocator|bad_alloc|bad allocation")
_CARD_MEMORY = re.compile(r"CUDA (\w+ )?(error: )?out of memory|_STATUS_ALLOC_FAILED")
_CARD = re.compile(r"(CUDA|cuDNN) (\w+ )?error")


def machine_failure(error: BaseException) -> str | None:
    """One line for the user if memory ran out or the GPU failed, else None."""
    text = str(error).partition("\n")[0] if isinstance(error, RuntimeError) else ""
    if isinstance(error, MemoryError) or _HOST_MEMORY.search(text):
        return "ran out of memory; give fewer rows or sensors at a time, or free some memory"
    if _CARD_MEMORY.search(text):
        return "the GPU ran out of memory; free some, or use --device cpu"
    if _CARD.search(text):
        return f"the GPU failed ({text}); use --device cpu"
    return None
