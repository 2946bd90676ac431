"""The kinds of bad input that callers tell apart, and the file's name in a message."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from gdn.errors import InputError


class NoRows(InputError):
    """There are no readings, or none yet."""


class AmbiguousDates(InputError):
    """Day and month cannot be told apart; other files of the same table may settle it."""


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the file's name before the message of bad input, once."""
    try:
        yield
    except InputError as error:
        if not hasattr(error, "named"):
            error.args = (f"{name}: {error}",)
            error.named = True  # type: ignore[attr-defined]
        raise
    except pa.ArrowException as error:
        if isinstance(error, MemoryError):
            raise
        with naming(name):
            raise InputError(f"is damaged: {first_line(error)}") from None


def first_line(error: BaseException) -> str:
    """The start of a library's message."""
    return str(error).partition("\n")[0][:150]
