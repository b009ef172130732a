"""Every call to CUDA that the client makes, so that tests can put a stand-in in their place."""

import os
import threading
from typing import Any

import torch

from feederd._bundles.copies import Bytes

REGISTER_PORTABLE = 1
"""cudaHostRegisterPortable: the memory counts as pinned on every GPU."""


class Cuda:
    """Copies to one GPU, on a side stream, so that they overlap the trainer's kernels."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._side_stream = torch.cuda.Stream(device)
        self._pid = os.getpid()
        self._pinned: Bytes | None = None
        """It is kept, and so stays mapped, for as long as CUDA has it, even through a Ctrl-C."""
        self._pinning: threading.Thread | None = None

    @staticmethod
    def resolve(device: torch.device) -> torch.device:
        """A device without an index means whichever is current."""
        if device.index is not None:
            return device
        return torch.device("cuda", torch.cuda.current_device())

    def _register(self, memory: Bytes) -> None:
        with torch.cuda.device(self._device):
            runtime = torch.cuda.cudart()
            status = runtime.cudaHostRegister(memory.ctypes.data, memory.size, REGISTER_PORTABLE)
        if int(status) == 0:
            self._pinned = memory

    def pin(self, memory: Bytes) -> bool:
        """Lets the GPU read one piece of memory directly. Returns whether that worked."""
        assert self._pinned is None
        # CUDA keeps a failure as its thread's last error, which PyTorch would raise at that
        # thread's next kernel. So this is tried on another thread.
        self._pinning = threading.Thread(target=self._register, args=[memory])
        try:
            self._pinning.start()
        except RuntimeError:  # no thread can be had
            return False
        self._pinning.join()
        return self._pinned is not None

    def unpin(self) -> None:
        """Waits for the copies that are under way, first. Does nothing if nothing is pinned."""
        if self._pid != os.getpid():
            return  # a forked child cannot use CUDA
        if self._pinning and self._pinning.is_alive():
            self._pinning.join()
        if self._pinned is None:
            return
        self._side_stream.synchronize()
        with torch.cuda.device(self._device):
            memory, self._pinned = self._pinned, None
            torch.cuda.cudart().cudaHostUnregister(memory.ctypes.data)

    def staging(self, size: int) -> torch.Tensor:
        """Pinned bytes. PyTorch uses them again only when any copy out of them has finished."""
        return torch.empty(size, dtype=torch.uint8, pin_memory=True)

    def start_copy(self, source: torch.Tensor) -> tuple[torch.Tensor, Any]:
        """Returns at once, with the destination and an event that passes when it is complete."""
        with torch.cuda.stream(self._side_stream):
            destination = source.to(self._device, non_blocking=True)
        return destination, self._side_stream.record_event()

    def wait(self, event: Any) -> None:
        """This waits for the copy alone, and not for the trainer's kernels."""
        event.synchronize()

    def use_after(self, destination: torch.Tensor, event: Any) -> None:
        """Makes the trainer's later kernels wait for a copy, without waiting here."""
        trainer_stream = torch.cuda.current_stream(self._device)
        trainer_stream.wait_event(event)
        # Otherwise the side stream could reuse the memory while those kernels are still queued.
        destination.record_stream(trainer_stream)
