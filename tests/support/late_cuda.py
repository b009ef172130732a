"""A stand-in for the class Cuda that needs no GPU, and finishes each copy as late as it may."""

import numpy as np
import torch

UNWRITTEN = 0xA5


class Event:
    def __init__(self, source, destination):
        self.source, self.destination = source, destination
        self.passed = False
        self.used = False


class LateCuda:
    """A copy reads its source only when something has to wait for it. So a slot that goes back or
    is freed too soon, or a batch that is used too soon, has the wrong bytes.

    Tests subclass it, so that each has settings and records of its own.
    """

    can_pin = True
    current_index = 0

    def __init_subclass__(cls):
        cls.events = []
        cls.pinned = {}  # the memory, by the object that has pinned it
        cls.pin_calls = 0
        cls.devices = []

    def __init__(self, device):
        self.devices.append(device)

    @classmethod
    def resolve(cls, device):
        return torch.device("cuda", cls.current_index if device.index is None else device.index)

    def pin(self, memory):
        assert self not in self.pinned
        type(self).pin_calls += 1
        if self.can_pin:
            self.pinned[self] = memory
        return self.can_pin

    def unpin(self):
        if self.pinned.pop(self, None) is not None and self.events:
            self._finish(self.events[-1])

    def staging(self, size):
        staged = torch.empty(size, dtype=torch.uint8)
        staged.is_staging = True
        return staged

    def start_copy(self, source):
        in_pinned_ring = self in self.pinned and np.shares_memory(self.pinned[self], source.numpy())
        assert in_pinned_ring or source.is_staging, "a copy from pageable memory would block"
        self.events.append(Event(source, torch.full_like(source, UNWRITTEN)))
        return self.events[-1].destination, self.events[-1]

    def _finish(self, last):
        """The copies of one stream finish in order."""
        for event in self.events[: self.events.index(last) + 1]:
            if not event.passed:
                event.destination.data.copy_(event.source)
                event.passed = True
                event.source = None

    def wait(self, event):
        self._finish(event)

    def use_after(self, destination, event):
        assert destination is event.destination
        event.used = True

    @classmethod
    def run_kernels(cls):
        """What the GPU does before it runs the trainer's queued kernels."""
        for event in cls.events:
            if event.used:
                cls._finish(cls, event)
