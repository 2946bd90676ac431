"""Files that may lie beside a feed, and are none."""

import os
from contextlib import suppress
from pathlib import Path

SIDE_FILES = ("-wal", "-shm", "-lock", "-journal")
TEXT_BYTES = 1024


class StoreFiles:
    """A store's files under any name, which are told without opening them.

    Closing a file ends every lock that the process has on it, SQLite's too, and that loses rows.
    """

    def __init__(self, store: Path | None) -> None:
        self._own = []
        for suffix in ("", *SIDE_FILES) if store else ():
            with suppress(FileNotFoundError):
                self._own.append(Path(f"{store}{suffix}").stat())

    def __contains__(self, path: Path) -> bool:
        with suppress(FileNotFoundError):
            found = path.stat()
            return any(os.path.samestat(found, own) for own in self._own)
        return False


def is_of_a_store(path: Path) -> bool:
    """Whether the name is that of some store's file; one process may run several monitors."""
    return path.name.endswith(SIDE_FILES) or os.path.lexists(f"{path}-shm")


def is_text(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return b"\0" not in file.read(TEXT_BYTES)
    return False
