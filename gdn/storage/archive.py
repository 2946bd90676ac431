"""The container of models and stream states: safetensors, with JSON in its header."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from gdn import __version__
from gdn.errors import InputError
from gdn.failures import machine_failure

FORMAT_VERSION = 2
Arrays = dict[str, np.ndarray]
_type_name = cache(str)


def pack(kind: str, facts: dict[str, Any], arrays: Arrays) -> bytes:
    """One file's bytes. A checksum covers the facts and every array."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {
        "kind": kind,
        "format": FORMAT_VERSION,
        "written_by": __version__,
        "checksum": checksum(facts, arrays),
        "facts": facts,
    }
    return safetensors.numpy.save(arrays, {"gdn": json.dumps(header)})


@contextmanager
def unpacking(kind: str, data: bytes, name: str) -> Iterator[tuple[int, dict[str, Any], Arrays]]:
    """Yield the format, facts and arrays; what cannot be built from them is an InputError."""
    try:
        length = int.from_bytes(data[:8], "little")
        header = json.loads(json.loads(data[8 : 8 + length])["__metadata__"]["gdn"])
        if header["kind"] != kind:
            raise InputError(f"{name} holds a gdn {header['kind']}, not a {kind}")
        if header["format"] > FORMAT_VERSION:
            raise InputError(
                f"{name} is in format {header['format']}, from a newer gdn "
                f"({header['written_by']}); this one reads up to {FORMAT_VERSION}, so upgrade gdn"
            )
        arrays = safetensors.numpy.load(data)
        if header["checksum"] != checksum(header["facts"], arrays):
            raise InputError(f"{name} is damaged: its contents do not match its checksum")
        yield header["format"], header["facts"], arrays
    except InputError:
        raise
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, RuntimeError) as error:
        if machine_failure(error):
            raise
        raise InputError(f"{name} is not a gdn {kind}, or is damaged") from error


def checksum(facts: dict[str, Any], arrays: Arrays) -> str:
    """SHA-256 of the facts and of each array's name, type, shape and bytes."""
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {_type_name(array.dtype)} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names begin with `prefix` and a dot, without those."""
    start = f"{prefix}."
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}
