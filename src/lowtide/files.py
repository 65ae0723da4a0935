"""Reading an input within its limit, and writing an output whole or not at all."""

from __future__ import annotations

import os
import sys
from typing import BinaryIO, TextIO

from lowtide.errors import HostError
from lowtide.limits import MAX_MODULE_BYTES

STANDARD_STREAM = "-"


def shown(path: str) -> str:
    """An input's name, fit for a one-line message."""
    if path == STANDARD_STREAM:
        return "standard input"
    return path if path.isprintable() else ascii(path)


def read_limited(path: str) -> bytes:
    """A file's bytes, up to one more than a module may have."""
    try:
        if path == STANDARD_STREAM:
            return _binary(sys.stdin).read(MAX_MODULE_BYTES + 1)
        with open(path, "rb") as file:
            # A read reserves all that it is asked for. Pipes and devices have no size.
            size = os.fstat(file.fileno()).st_size or MAX_MODULE_BYTES
            return file.read(min(size, MAX_MODULE_BYTES) + 1)
    except OSError as error:
        raise HostError("", f"cannot read it: {error.strerror}", shown(path)) from None


def write_whole(path: str, data: bytes, make_folders: bool = False) -> None:
    """Replace a file in one step. On any failure the earlier file stays as it was."""
    try:
        if path == STANDARD_STREAM:
            stream, rest = _binary(sys.stdout), memoryview(data)
            while rest:  # An unbuffered stream may take only part.
                rest = rest[stream.write(rest) :]
            stream.flush()
        elif os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:  # Such as /dev/null, which must not be replaced.
                device.write(data)
        else:
            _replace(os.path.realpath(path) if os.path.islink(path) else path, data, make_folders)
    except OSError as error:
        name = "standard output" if path == STANDARD_STREAM else shown(path)
        raise HostError("", f"cannot write it: {error.strerror}", name) from None


def _binary(stream: TextIO | None) -> BinaryIO:
    if stream is None:
        raise OSError(0, "it is closed")
    return stream.buffer


def _replace(path: str, data: bytes, make_folders: bool) -> None:
    folder = os.path.dirname(path)
    if make_folders and folder and not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    unfinished = os.path.join(folder, f".lowtide-{os.urandom(8).hex()}")
    try:
        with open(unfinished, "xb") as file:
            file.write(data)
        os.replace(unfinished, path)
    except BaseException:
        if os.path.exists(unfinished):
            os.remove(unfinished)
        raise
