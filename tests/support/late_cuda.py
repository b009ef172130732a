"""A stand-in for feederd._cuda.Cuda that needs no GPU, and finishes each copy as late as it may."""

import torch

UNWRITTEN = 0xA5


class Event:
    def __init__(self, source, destination):
        self.source, self.destination = source, destination
        self.source_at_start = source.clone()
        self.passed = False
        self.used = False
        self.queries = 0

    def as_the_gpu_sees_it(self):
        """Pages that the daemon has freed read as zeros here, but a GPU reads the pinned ones."""
        now = self.source.clone()
        return torch.where(now == 0, self.source_at_start, now)


class LateCuda:
    """A copy reads its source only when something has to wait for it, or after several queries. So
    a slot that goes back too soon, or a batch that is used too soon, has the wrong bytes.

    Tests subclass it, so that each has settings and records of its own.
    """

    can_pin = True
    queries_until_passed = 5
    current_index = 0

    def __init_subclass__(cls):
        cls.events = []
        cls.pinned = {}  # from address to size
        cls.pin_calls = 0
        cls.devices = []

    def __init__(self, device):
        self.devices.append(device)

    @classmethod
    def resolve(cls, device):
        return torch.device("cuda", cls.current_index if device.index is None else device.index)

    def pin(self, address, size):
        assert address not in self.pinned
        type(self).pin_calls += 1
        if self.can_pin:
            self.pinned[address] = size
        return self.can_pin

    def unpin(self, address):
        for event in self.events:
            self._finish(event)
        del self.pinned[address]

    def staging(self, size):
        staged = torch.empty(size, dtype=torch.uint8)
        staged.is_staging = True
        return staged

    def start_copy(self, source):
        in_pinned_ring = any(
            start <= source.data_ptr() <= start + size - len(source)
            for start, size in self.pinned.items()
        )
        assert in_pinned_ring or source.is_staging, "a copy from pageable memory would block"
        self.events.append(Event(source, torch.full_like(source, UNWRITTEN)))
        return self.events[-1].destination, self.events[-1]

    def _finish(self, last):
        """The copies of one stream finish in order."""
        for event in self.events[: self.events.index(last) + 1]:
            if not event.passed:
                event.destination.data.copy_(event.as_the_gpu_sees_it())
                event.passed = True
                event.source = event.source_at_start = None

    def has_passed(self, event):
        event.queries += 1
        if event.queries >= self.queries_until_passed:
            self._finish(event)
        return event.passed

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
