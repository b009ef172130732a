"""Every call to CUDA that the client makes, so that tests can put a stand-in in their place."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

REGISTER_PORTABLE = 1
"""cudaHostRegisterPortable: the memory counts as pinned on every GPU."""


class Cuda:
    """Copies to one GPU, on a side stream, so that they overlap the trainer's kernels."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._side_stream = torch.cuda.Stream(device)

    @staticmethod
    def resolve(device: torch.device) -> torch.device:
        """A device without an index means whichever is current."""
        if device.index is not None:
            return device
        return torch.device("cuda", torch.cuda.current_device())

    def pin(self, address: int, size: int) -> bool:
        """Lets the GPU read some memory directly. Returns whether that worked."""

        def register() -> bool:
            with torch.cuda.device(self._device):
                status = torch.cuda.cudart().cudaHostRegister(address, size, REGISTER_PORTABLE)
            return int(status) == 0

        # CUDA keeps a failure as its thread's last error, which PyTorch would raise at that
        # thread's next kernel. So this is tried on another thread.
        with ThreadPoolExecutor(1) as other_thread:
            return other_thread.submit(register).result()

    def unpin(self, address: int) -> None:
        """Waits for the copies that are under way, first."""
        self._side_stream.synchronize()
        with torch.cuda.device(self._device):
            torch.cuda.cudart().cudaHostUnregister(address)

    def staging(self, size: int) -> torch.Tensor:
        """Pinned bytes. PyTorch uses them again only when any copy out of them has finished."""
        return torch.empty(size, dtype=torch.uint8, pin_memory=True)

    def start_copy(self, source: torch.Tensor) -> tuple[torch.Tensor, Any]:
        """Returns at once, with the destination and an event that passes when it is complete."""
        with torch.cuda.stream(self._side_stream):
            destination = source.to(self._device, non_blocking=True)
        return destination, self._side_stream.record_event()

    def has_passed(self, event: Any) -> bool:
        return bool(event.query())

    def wait(self, event: Any) -> None:
        """This waits for the copy alone, and not for the trainer's kernels."""
        event.synchronize()

    def use_after(self, destination: torch.Tensor, event: Any) -> None:
        """Makes the trainer's later kernels wait for a copy, without waiting here."""
        trainer_stream = torch.cuda.current_stream(self._device)
        trainer_stream.wait_event(event)
        # Otherwise the side stream could reuse the memory while those kernels are still queued.
        destination.record_stream(trainer_stream)
