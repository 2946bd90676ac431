"""A progress bar on the terminal, or a caller's own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress_bar(
    title: str, progress: Callable[[float], None] | bool | None = None
) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done.

    That is `progress` if it is a function. Otherwise it draws a bar: always for True, never for
    False, and for None on a terminal once the work has taken a second.
    """
    if callable(progress):
        yield progress
        return
    with tqdm(
        total=1.0,
        desc=title,
        bar_format="{desc} {bar:30} {percentage:3.0f}% {elapsed}",
        disable=None if progress is None else not progress,
        delay=0 if progress else 1,
        leave=False,
    ) as bar:
        yield lambda share: bar.update(min(share, 1.0) - bar.n)
