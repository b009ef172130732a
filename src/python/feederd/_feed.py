"""A stream's conversation with the daemon: opening, credit, and reopening after a loss."""

import time

import zmq

from feederd._errors import Error
from feederd._link import Link, Message, tries

Cursor = tuple[int, int]
"""An epoch, and a position in it."""

FIRST_CREDIT = 2
REPORT_SECONDS = 0.05
BUSY_SECONDS = 0.5  # the room of a stream that has just been closed can take a moment to come free


class Feed:
    """Delivers the bundle that starts at any cursor, quickly if it follows the one before."""

    def __init__(self, link: Link, dataset: str, options: Message) -> None:
        self._link = link
        self._request = {"dataset": dataset, "options": options}
        self._received = self._credit = 0
        self._waited = self._reported = 0.0  # seconds, for the bundles since the last open
        if len(link.replicas) > 1:
            # Every rank takes the fingerprints of the first that answers, and then goes to its own.
            infers = options["split"] == "infer"
            if infers or not link.fingerprint:
                info = link.ask("info", dataset=dataset)["info"]
                link.fingerprint = info["fingerprint"]
            if infers:
                self._request["infer_fingerprint"] = info.get("infer_fingerprint")
            link.replicas.spread(options["rank"])
        self.opened = self._open(None, BUSY_SECONDS)
        link.fingerprint = self.opened["info"]["fingerprint"]
        for endpoint in link.replicas.endpoints[1:] if options["job"] else ():
            self._check_job(endpoint)

    def _check_job(self, endpoint: str) -> None:
        """Each rank asks once it is open itself, so of two that disagree at least one finds out."""
        try:
            with self._link.aside(endpoint) as other:
                other.ask("check", **self._request)
        except Error as error:
            if error.code == "conflict":
                self.hang_up()
                raise

    def state(self, cursor: Cursor) -> Message:
        state = self.opened["state"]
        return {**state, "options": {**state["options"]}, "epoch": cursor[0], "position": cursor[1]}

    def seek(self, state: Message) -> Cursor:
        """Reopens at a state, which the daemon checks, and returns where that is."""
        self.opened = self._open(state, self._link.timeout)
        return self.opened["state"]["epoch"], self.opened["state"]["position"]

    def hang_up(self) -> None:
        if self._link.connected:
            self._link.send("close")
        self._link.hang_up()

    def bundle(self, cursor: Cursor) -> tuple[Message, zmq.Frame]:
        while True:
            if not self._link.connected:
                self.seek(self.state(cursor))
            window = self.opened["window"]
            low = self._credit - self._received <= (window + 1) // 2
            if low or self._waited - self._reported > REPORT_SECONDS:
                self._grant(self._received + window)
            try:
                start = time.monotonic()
                header, payload = self._link.receive("credit", credit=self._credit)
                self._waited += time.monotonic() - start
                self._received += 1
                if (header["epoch"], header["position"]) == cursor:
                    return header, payload
            except Error as error:
                if error.code != "gone":
                    raise
            self.hang_up()

    def _grant(self, credit: int) -> None:
        if credit > self._credit:
            self._credit, self._reported = credit, self._waited
            self._link.send("credit", credit=credit, waited=self._waited)

    def _open(self, state: Message | None, busy_seconds: float) -> Message:
        self.hang_up()
        attempts = tries()
        since = time.monotonic()
        while True:
            next(attempts)
            try:
                return self._try_open(state)
            except BaseException as error:
                self._link.hang_up()
                code = error.code if isinstance(error, Error) else None
                patient = code in ("busy", "conflict") and time.monotonic() - since < busy_seconds
                if code == "loading":
                    since = time.monotonic()
                elif code != "gone" and not patient:
                    raise

    def _try_open(self, state: Message | None) -> Message:
        link = self._link
        link.dial()
        self._received, self._credit, link.bundle_size = 0, FIRST_CREDIT, 0
        self._waited = self._reported = 0
        link.send(
            "open", **self._request, fingerprint=link.fingerprint, state=state, credit=self._credit
        )
        opened = link.receive("credit", credit=self._credit)[0]
        link.bundle_size = opened["bundle_size"]
        return opened
