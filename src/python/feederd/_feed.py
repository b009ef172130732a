"""A stream's conversation with the daemon.

A feed opens the stream, grants credit for bundles, and opens the stream again whenever the daemon
has lost it (see "Recovery" in docs/protocol.md). It does not keep the trainer's place: the caller
says where each bundle must start.
"""

import contextlib
import copy
import itertools
import logging
import math
import time
from typing import Any

import numpy as np

from feederd._bundles.copies import Copier, HostCopier
from feederd._bundles.layout import Bundle, Layout
from feederd._connection import backoff
from feederd._connection.link import Link, Reminder
from feederd._connection.replicas import was_silent
from feederd._connection.reply import Message, Reply
from feederd._errors import Error
from feederd._mixtures import Dataset
from feederd._transport import Transport, TransportChoice

Cursor = tuple[int, int]
"""An epoch, and a position in it, in samples over all ranks. A plain tuple is quickest to make."""

FIRST_CREDIT = 2
"""In bundles. The daemon names a better window only in its reply."""
BUSY_RETRY_MS = 500
"""How long a first open tries again after "busy" or "conflict". A stream that has just been closed
can take a moment to leave the daemon."""
REPORT_MS = 50
"""After this much more waiting, credit is granted early, so that monitoring hears of it."""
KEEP_ALIVE_SECONDS = 1
"""For a daemon that does not say how often a live trainer should show itself."""

_logger = logging.getLogger("feederd")


def _cursor_of(message: Message) -> Cursor:
    """From a state, or from the header of a bundle."""
    return message["epoch"], message["position"]


class Feed:
    opened: Message
    """The header of the last "opened" reply."""
    layout: Layout
    """Of the columns in that reply."""
    _keep_alive_seconds: float

    def __init__(
        self, link: Link, dataset: Dataset, options: Message, transport: TransportChoice
    ) -> None:
        """Opens a stream at the start of epoch 0."""
        self._link = link
        self._dataset = dataset
        self._options = options
        self._transport = Transport(transport, link)
        self._copier: Copier = HostCopier()
        self._ahead: Bundle | None = None
        """The bundle that read_ahead has started to copy. Its slot has not been returned."""
        self._infer_fingerprint: str | None = None
        """That every replica must have; None if that does not matter."""
        self.keep_alive_at = math.inf
        """The time.monotonic after which keep_alive should be called."""
        self._was_put_off = False
        """The daemon has answered keep_alive's last open that it must wait."""
        self._reset_totals()
        if len(link.replicas) > 1:
            self._agree_on_version()
            link.disconnect()
            link.replicas.spread(options["rank"])
        self._open_at(None)
        self._check_job_on_other_replicas()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_ahead": None}

    def _reset_totals(self) -> None:
        """These count from the last open."""
        self._received = 0
        """Bundles."""
        self._credit = FIRST_CREDIT
        """Bundles that the daemon has been allowed to send."""
        self._returned = 0
        """Slots in shared memory that the daemon has been told it may use again."""
        self._return_size = 1
        """How many slots go back together, which saves requests."""
        self._waited_seconds = 0.0
        """For bundles to arrive."""
        self._reported_seconds = 0.0
        """_waited_seconds when credit was last granted."""

    def _agree_on_version(self) -> None:
        """Takes the fingerprints from the first replica that answers.

        Every rank does so before it goes to its own replica, so they all get the same data.
        """
        infers = self._options["split"] == "infer"
        may_be_mixture = not isinstance(self._dataset, str) or "=" in self._dataset
        if self._link.fingerprint and not infers and not may_be_mixture:
            return
        info = self._link.ask("info", {"dataset": self._dataset})["info"]
        self._link.fingerprint = info["fingerprint"]
        if infers:
            self._infer_fingerprint = info.get("infer_fingerprint")

    def _check_job_on_other_replicas(self) -> None:
        """Asks the other replicas whether a rank of this job disagrees with us.

        Each rank asks once it is open itself, so of two that disagree at least one finds out. A
        replica that cannot answer, or lately did not, is passed over.
        """
        if not self._options["job"]:
            return
        replicas = self._link.replicas
        fields = {"dataset": self._dataset, "options": self._options, "state": self.opened["state"]}
        for endpoint in map(replicas.after_current, range(1, len(replicas))):
            if was_silent(endpoint):
                continue
            try:
                self._link.ask_other(endpoint, "check", fields)
            except Error as error:
                if error.code == "conflict":
                    self.disconnect()
                    raise

    @property
    def opened_at(self) -> Cursor:
        """Where the daemon started the stream at the last open."""
        return _cursor_of(self.opened["state"])

    def state(self, cursor: Cursor) -> Message:
        """The state for any place. The caller may change it."""
        epoch, position = cursor
        state = self.opened["state"]
        copies = {"options": dict(state["options"])}
        if "mixture" in state:
            copies["mixture"] = {name: copy.copy(value) for name, value in state["mixture"].items()}
        return {**state, **copies, "epoch": epoch, "position": position}

    def seek(self, state: Message) -> None:
        """Opens the stream again at a state, which the daemon checks.

        After a failure the feed is disconnected, and still usable.
        """
        self._open_at(state)

    def change_weights(self, cursor: Cursor, weights: Dataset) -> None:
        """Opens a mixture again at the cursor, with new weights. A failure changes nothing."""
        before = self.opened, self._link.fingerprint
        try:
            self._agree_on_new_parts(weights)
            self._open_at(self.state(cursor), weights)
            self._check_job_on_other_replicas()
        except BaseException:
            self.disconnect()
            self.opened, self._link.fingerprint = before
            raise

    def _agree_on_new_parts(self, weights: Dataset) -> None:
        """Their versions come as at a first open: from the pins, or else from the first replica."""
        link = self._link
        own = link.fingerprint
        link.use_version(weights, None)
        link.fingerprint = f"{link.fingerprint},{own}" if link.fingerprint else own
        if len(link.replicas) == 1:
            return
        self.disconnect()
        link.replicas.spread(0)
        try:
            found = link.ask("info", {"dataset": weights})["info"]["fingerprint"]
        finally:
            link.disconnect()
            link.replicas.spread(self._options["rank"])
        link.fingerprint = f"{found},{own}"

    def cancel(self) -> None:
        """Makes this and any later wait raise Error. Any thread may call it."""
        self._link.cancelled = True

    def keep_alive(self, next_bundle: Cursor) -> None:
        """Tells the daemon that the trainer is still there, working through its last bundle.

        If the daemon has lost the stream, this tries once to open it again at next_bundle. It never
        waits for room or for a dataset, since the trainer has batches to go on with.
        """
        self.keep_alive_at = time.monotonic() + self._keep_alive_seconds
        if self._link.connected:
            with contextlib.suppress(Error):
                self._link.collect()
                self._send_credit()
                return
        elif not self._was_put_off:
            return
        self.disconnect()
        try:
            self._open_once(self.state(next_bundle))
        except Error as error:
            self._link.disconnect()
            self._was_put_off = error.code in ("busy", "loading")

    def disconnect(self) -> None:
        """Tells the daemon, so that the stream's memory comes free at once."""
        self._ahead = None
        self._was_put_off = False
        self._copier.forget_mapping()
        self._transport.mapping = None
        if self._link.connected:
            self._link.send("close", {})
        self._link.disconnect()

    def set_copier(self, copier: Copier) -> None:
        """Changes where later bundles go."""
        if self._received:
            self.disconnect()
        self._copier = copier

    def bundle_at(self, cursor: Cursor) -> Bundle:
        """The bundle that starts at the cursor, which is quick if it follows the bundle before."""
        while True:
            if not self._link.connected:
                self.seek(self.state(cursor))
            try:
                bundle = self._ahead or self._start_copy(self._wait_for_data(), cursor)
                self._ahead = None
                if bundle and self._finish_copy(bundle):
                    assert _cursor_of(bundle.header) == cursor
                    return bundle
            except Error as error:
                self.disconnect()
                if error.code != "gone":
                    raise

    def read_ahead(self, cursor: Cursor) -> None:
        """Starts to copy the bundle at the cursor, if the copier wants that and it has arrived.

        Unless the feed is disconnected in between, bundle_at must be asked for that bundle next.
        """
        if not self._copier.reads_ahead:
            return
        try:
            self._grant_credit_if_due()
            reply = self._link.receive_if_here("data")
            if reply:
                self._ahead = self._start_copy(reply, cursor)
        except Error:
            self.disconnect()  # the next open will raise the error, if it lasts

    def _wait_for_data(self) -> Reply:
        self._grant_credit_if_due()
        if self._finished_slots() > self._returned:
            reply = self._link.receive_if_here("data")
            if reply:
                return reply
            self._grant_credit()  # the daemon may be waiting for those slots
        start = time.monotonic()
        reply = self._receive("data")
        self._waited_seconds += time.monotonic() - start
        return reply

    def _start_copy(self, reply: Reply, cursor: Cursor) -> Bundle | None:
        """Takes a "data" reply. Raises "gone" if its bundle starts past the cursor.

        The daemon may recall its slots, and then sends their bundles again. So this returns None
        for a bundle that was recalled, and for one that has been taken before.
        """
        header = reply.header
        if "grown" in header:
            self._change_ring(header["grown"])
        mapping = self._transport.mapping
        self._received += 1
        if mapping and (not mapping.still_has(header) or _cursor_of(header) < cursor):
            return None
        if _cursor_of(header) != cursor:
            raise Error("a bundle went missing", "gone")
        source = mapping.find(header) if mapping else np.frombuffer(reply.payload, np.uint8)
        return Bundle(header, source.size, self._copier.copy(source, mapping))

    def _change_ring(self, grown: object) -> None:
        """The daemon has given the stream larger slots."""
        if not isinstance(grown, dict) or not isinstance(grown.get("bundle_size"), int):
            raise Error("the daemon sent 'data' without a valid 'grown'", "protocol")
        self._link.timers.bundle_size = grown["bundle_size"]
        if self._transport.mapping:
            self._copier.forget_mapping()
            self._transport.start(grown)

    def _finish_copy(self, bundle: Bundle) -> bool:
        """Lets go of the bundle's slot. Returns False if that was recalled during the copy."""
        mapping = self._transport.mapping
        if not mapping:
            return True
        bundle.copy.wait_for_slot()
        is_whole = mapping.still_has(bundle.header)
        self._return_size = max(bundle.header["slots"] // 3, 1)
        self._grant_credit_if_due()
        return is_whole

    def _credit_fields(self) -> Message:
        return {"credit": self._credit, "returned": self._returned, "waited": self._waited_seconds}

    def _finished_slots(self) -> int:
        """The total that may be returned. Nothing calls this while a copy is under way."""
        assert self._ahead is None
        return self._received if self._transport.mapping else 0

    def _grant_credit(self) -> None:
        self._credit = self._received + self.opened["window"]
        self._returned = self._finished_slots()
        self._reported_seconds = self._waited_seconds
        self._send_credit()

    def _send_credit(self) -> None:
        self._link.send("credit", self._credit_fields())
        self.keep_alive_at = time.monotonic() + self._keep_alive_seconds

    def _grant_credit_if_due(self) -> None:
        """Credit is topped up to a full window once half of it is used, which saves requests."""
        window = self.opened["window"]
        outstanding = self._credit - self._received
        is_low = outstanding <= (window + 1) // 2
        report_due = self._waited_seconds - self._reported_seconds > REPORT_MS / 1000
        slots_due = self._finished_slots() - self._returned >= self._return_size
        keep_alive_due = time.monotonic() > self.keep_alive_at
        if slots_due or keep_alive_due or (outstanding < window and (is_low or report_due)):
            self._grant_credit()

    def _receive(self, reply_type: str) -> Reply:
        """Repeats the credit while it waits. A daemon that has lost the stream answers "gone"."""
        return self._link.receive(reply_type, Reminder("credit", self._credit_fields()))

    def _open_at(self, state: Message | None, weights: Dataset | None = None) -> None:
        """A state of None is the first open, at the start of epoch 0.

        This waits without limit for a loading dataset. A stream that is under way waits so for room
        too, and for a conflicting rank as long as it would for a silent daemon, unless it
        brings weights.
        """
        self.disconnect()
        is_under_way = state is not None
        is_patient = is_under_way and weights is None
        patience = self._link.timers.timeout_seconds if is_patient else BUSY_RETRY_MS / 1000
        start = time.monotonic()
        has_warned = False
        for attempts in itertools.count(1):
            try:
                self._open_once(state, weights)
                return
            except BaseException as error:  # Ctrl-C must not leave a half-open connection either
                self._link.disconnect()
                code = error.code if isinstance(error, Error) else None
                waited = time.monotonic() - start
                if code == "loading":
                    start = time.monotonic()
                elif code == "busy" and is_under_way:
                    if waited >= BUSY_RETRY_MS / 1000 and not has_warned:
                        has_warned = True
                        _logger.warning("waiting for room in the daemon: %s", error)
                elif code in ("busy", "conflict"):
                    if waited >= patience:
                        raise
                elif code != "gone":
                    raise
            backoff.pause(attempts)

    def _open_once(self, state: Message | None, weights: Dataset | None = None) -> None:
        link = self._link
        self._reset_totals()
        link.timers.bundle_size = 0
        link.connect()
        fields = {
            "dataset": self._dataset,
            "options": self._options,
            "credit": FIRST_CREDIT,
            "fingerprint": link.fingerprint,
            "infer_fingerprint": self._infer_fingerprint,
            "state": state,
            "weights": weights,
            "transport": self._transport.request(),
            "may_grow": True,
        }
        link.send("open", fields)
        opened = self._receive("opened").header
        layout = Layout(opened["columns"])
        try:
            self._transport.start(opened)
        except Error:
            self.disconnect()
            raise
        self.layout = layout
        self.opened = opened
        keep_alive = opened.get("keep_alive")
        self._keep_alive_seconds = (
            keep_alive if isinstance(keep_alive, float) else KEEP_ALIVE_SECONDS
        )
        self.keep_alive_at = time.monotonic() + self._keep_alive_seconds
        link.timers.bundle_size = opened["bundle_size"]
        link.fingerprint = opened["info"]["fingerprint"]
