"""How long a client has waited, and so when to repeat a request, fail over, or give up.

docs/multi-node.md states the rules for users. The timers run only during waits.
"""

from dataclasses import dataclass

REMINDER_MS = 250
BUSY_REMINDER_MS = 750
"""Thousands of waiting streams would take a busy daemon's time with their reminders. This is below
the second after which it sends a sign of life unasked, which would put them off."""
FAILOVER_SECONDS = 2
"""A client leaves a replica after this much silence, or after more if its bundles are large."""
SLOW_BYTES_PER_SECOND = 2_000_000
"""The rate of a slow network. A bundle gives no sign of life until all of it has arrived."""


@dataclass
class Timers:
    timeout_seconds: float
    """The user's option. Infinity waits for ever."""
    bundle_size: int = 0
    """In bytes, of the open stream's largest bundle; 0 without a stream."""
    unanswered_seconds: float = 0
    """Since any replica sent something other than a refusal."""
    silent_seconds: float = 0
    """Since the current replica sent anything at all."""
    stalled_seconds: float = 0
    """Since the current replica sent more than a sign of life."""
    unreminded_seconds: float = 0
    """Since the last reply, or the last reminder that we sent."""
    slow_failovers: int = 0
    """Replicas left since the last bundle, that may only be slow."""
    is_daemon_busy: bool = False
    """It has sent a sign of life, and no prompt answer since."""

    @property
    def reminder_seconds(self) -> float:
        """The time between two reminders to a silent daemon, and the longest single wait."""
        # Even a short timeout spans three waits. The extra millisecond keeps rounding from adding a
        # fourth.
        return min(REMINDER_MS / 1000, self.timeout_seconds / 3 + 0.001)

    def add_wait(self, seconds: float) -> None:
        # A wait overruns when this process is stopped, which is not the daemon's fault.
        seconds = min(seconds, self.reminder_seconds)
        self.unanswered_seconds += seconds
        self.silent_seconds += seconds
        self.stalled_seconds += seconds
        self.unreminded_seconds += seconds

    def note_answer(self) -> None:
        if self.stalled_seconds < self.reminder_seconds:
            self.is_daemon_busy = False
        self.stalled_seconds = 0

    def seconds_until_reminder(self, replica_count: int) -> float:
        period = self.reminder_seconds
        if self.is_daemon_busy:
            turn_seconds = self.timeout_seconds / replica_count
            period = max(period, min(BUSY_REMINDER_MS / 1000, turn_seconds / 3))
        return period - self.unreminded_seconds

    def take_failover(self, replica_count: int) -> bool:
        """Whether to leave the current replica for the next. After True, the caller must do so."""
        if replica_count == 1:
            return False
        # The limits double with each round of the replicas that brought no bundle, so that a bundle
        # arrives in the end however slow the network is.
        scale = 2.0 ** (self.slow_failovers // replica_count)
        transfer_seconds = self.bundle_size / SLOW_BYTES_PER_SECOND
        turn_seconds = self.timeout_seconds / replica_count
        silence_limit = min(FAILOVER_SECONDS + transfer_seconds, turn_seconds)

        silent = self.silent_seconds >= scale * silence_limit
        stalled = self.stalled_seconds >= scale * self.timeout_seconds
        if stalled or (silent and self.bundle_size > 0):
            self.slow_failovers += 1
        return silent or stalled
