"""A client's view of its stream's ring in shared memory; see docs/protocol.md."""

import fcntl
import mmap
import os
import socket

import numpy as np
from numpy.typing import NDArray

from feederd._connection.reply import Message
from feederd._errors import Error

HANDOVER_SUFFIX = ".shm"
# The header's fields, as indexes of 64-bit words.
GENERATION = 0
PAGE_VERSION = 1
HEADER_BYTES = 16
# Linux's numbers. A Python that was built against an old C library lacks the names.
F_GET_SEALS = 1034
F_SEAL_SHRINK = 2


def _fetch(endpoint: str, secret: str, timeout_seconds: float) -> int:
    """Trades the secret for the memory's file descriptor."""
    path = endpoint.removeprefix("ipc://") + HANDOVER_SUFFIX
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout_seconds)
            connection.connect(path)
            connection.sendall(secret.encode(), socket.MSG_NOSIGNAL)
            _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
    except OSError as error:
        raise Error(f"cannot fetch it from {path}: {error.strerror or error}") from error
    if not descriptors:
        raise Error(f"{path} did not hand it over")
    return descriptors[0]


def _map(fd: int, size: object) -> mmap.mmap:
    """Reading past the end of a mapped file would kill the process, so it must be sealed."""
    try:
        found_size = os.fstat(fd).st_size
        can_shrink = not fcntl.fcntl(fd, F_GET_SEALS) & F_SEAL_SHRINK
        if can_shrink or found_size != size or found_size < HEADER_BYTES:
            raise Error("the daemon handed over other memory than it described")
        # It is only read, but CUDA can pin read-only memory on few GPUs.
        return mmap.mmap(fd, found_size, access=mmap.ACCESS_WRITE)
    except OSError as error:
        raise Error(f"cannot map it: {error.strerror}") from error


class Mapping:
    """The memory is unmapped when this object and all views of it are gone."""

    def __init__(self, endpoint: str, description: Message, timeout_seconds: float) -> None:
        """Takes the field "shared_memory" of an "opened" reply."""
        fd = _fetch(endpoint, str(description.get("secret")), timeout_seconds)
        try:
            memory = _map(fd, description.get("size"))
        finally:
            os.close(fd)
        self.bytes: NDArray[np.uint8] = np.frombuffer(memory, np.uint8)
        self._header = memoryview(memory)[:HEADER_BYTES].cast("Q")

    @property
    def page_version(self) -> int:
        """Changes when the daemon frees any of the pages."""
        return self._header[PAGE_VERSION]

    def find(self, header: Message) -> NDArray[np.uint8]:
        """The bundle that the header of a "data" reply names."""
        offset = header.get("offset")
        size = header.get("size")
        if not (
            isinstance(offset, int)
            and isinstance(size, int)
            and isinstance(header.get("slots"), int)
            and 0 <= offset <= offset + size <= self.bytes.size
        ):
            raise Error("the daemon named no valid place in the shared memory", "protocol")
        return self.bytes[offset : offset + size]

    def still_has(self, header: Message) -> bool:
        """Whether that bundle has been valid up to now. Ask after copying it."""
        return self._header[GENERATION] == header.get("generation")
