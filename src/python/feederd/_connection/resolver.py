"""Turns the host name of a TCP endpoint into addresses.

ZeroMQ would do so on the one thread that carries all of the process's connections, and a slow name
server would stall them all. So each lookup runs on a thread of its own. Its result is kept for the
whole process, so it is of use even if the link that asked has moved on.
"""

import contextlib
import ipaddress
import os
import socket
import threading
from dataclasses import dataclass, field

TRY_SECONDS = 1
RETRY_SECONDS = 4
"""How long to try an address that accepts no connection: at first, and once all have been tried."""


@dataclass
class Lookup:
    addresses: list[str]
    """As they go in an endpoint. They are those of the last lookup that succeeded."""
    failure: str = ""
    ended: threading.Event = field(default_factory=threading.Event)
    pid: int = field(default_factory=os.getpid)
    """A lookup that a forked child inherits never ends."""


_latest_lookups: dict[str, Lookup] = {}


def _run_lookup(host: str, lookup: Lookup) -> None:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        ipv4 = [str(entry[4][0]) for entry in found if entry[0] == socket.AF_INET]
        ipv6 = [f"[{entry[4][0]}]" for entry in found if entry[0] == socket.AF_INET6]
        lookup.addresses = ipv4 + ipv6  # a daemon on tcp://* listens only on IPv4
    except (OSError, UnicodeError) as error:
        lookup.failure = getattr(error, "strerror", None) or str(error)
    finally:
        lookup.ended.set()


def _start_lookup(host: str) -> Lookup:
    """Joins one that is under way, if there is one."""
    latest = _latest_lookups.get(host)
    if latest and not latest.ended.is_set() and latest.pid == os.getpid():
        return latest
    lookup = Lookup(latest.addresses if latest else [])
    name = "feederd-resolver"
    threading.Thread(target=_run_lookup, args=(host, lookup), name=name, daemon=True).start()
    _latest_lookups[host] = lookup
    return lookup


def has_name(endpoint: str) -> bool:
    """False for an ipc endpoint, and for a TCP one that has a numeric address."""
    if not endpoint.startswith("tcp://") or "[" in endpoint:
        return False
    with contextlib.suppress(ValueError):
        ipaddress.ip_address(endpoint.removeprefix("tcp://").rpartition(":")[0])
        return False
    return True


class Resolver:
    """A link's choice among the addresses of a name."""

    def __init__(self) -> None:
        self._failed_addresses: dict[str, int] = {}
        """By endpoint, how often an address has been given up."""
        self.patience_seconds = TRY_SECONDS
        """For the address that was chosen last."""
        self.failure = ""
        """Why the last name had no address, for a message."""

    def resolve(self, endpoint: str, seconds: float) -> str | None:
        """The endpoint with an address for its name, or None if there is none within the time."""
        host, _, port = endpoint.removeprefix("tcp://").rpartition(":")
        lookup = _start_lookup(host)
        lookup.ended.wait(seconds)
        addresses = lookup.addresses
        if not addresses:
            self.failure = f"cannot resolve {host}: {lookup.failure or 'no answer yet'}"
            return None
        self.failure = ""
        failed = self._failed_addresses.get(endpoint, 0)
        self.patience_seconds = TRY_SECONDS if failed < len(addresses) else RETRY_SECONDS
        return f"tcp://{addresses[failed % len(addresses)]}:{port}"

    def give_up_address(self, endpoint: str) -> None:
        self._failed_addresses[endpoint] = self._failed_addresses.get(endpoint, 0) + 1
