"""Writing files so that a failure loses nothing."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gdn.addresses import is_address, public
from gdn.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` in one step if the block succeeds."""
    target = Path(path).resolve()
    _check_writable(target, path)
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        scratch.touch(mode=target.stat().st_mode if target.exists() else 0o666)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    sources = [Path(path).resolve() for path in inputs if path and not is_address(path)]
    taken = set()
    for path in filter(None, outputs):
        target = Path(path).resolve()
        _check_writable(target, path)
        if target in taken:
            raise InputError(f"{path}: named for two outputs; give each its own file")
        taken.add(target)
        for source in sources:
            if source in target.parents:
                raise InputError(f"{path}: lies in an input folder; write the output elsewhere")
            if target.exists() and source.exists() and target.samefile(source):
                raise InputError(f"{path}: is also an input; choose another name for the output")


def _check_writable(target: Path, shown: PathLike) -> None:
    if is_address(shown):
        raise InputError(f"{public(shown)}: is an address; name a file to write")
    if not target.parent.is_dir():
        raise InputError(f"{shown}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise InputError(f"{shown}: is not a regular file; name a file to write")
