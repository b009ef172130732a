"""Questions about datasets and the daemon."""

from typing import Any

from feederd import _versions
from feederd._link import Link


def info(
    dataset: str,
    *,
    endpoint: str | None = None,
    fingerprint: str | None = None,
    timeout: float | None = 60,
) -> dict[str, Any]:
    """The dataset's kind, fingerprint, rows in each split, and the sizes that its kind adds."""
    with Link(endpoint, timeout) as link:
        fingerprint = fingerprint or _versions.pinned(link.endpoint, dataset)
        return dict(link.ask("info", dataset=dataset, fingerprint=fingerprint)["info"])


def lookup(
    dataset: str,
    name: str,
    *,
    endpoint: str | None = None,
    fingerprint: str | None = None,
    timeout: float | None = 60,
) -> list[str]:
    """The names behind one sort of id, such as "user" or "item", indexed by id."""
    names: list[str] = []
    with Link(endpoint, timeout) as link:
        fingerprint = fingerprint or _versions.pinned(link.endpoint, dataset)
        while True:
            page = link.ask(
                "lookup", dataset=dataset, name=name, start=len(names), fingerprint=fingerprint
            )
            names += page["names"]
            fingerprint = page["fingerprint"]  # all pages must be of one version
            if len(names) >= page["total"]:
                return names


def status(*, endpoint: str | None = None, timeout: float | None = 60) -> dict[str, Any]:
    """The daemon's datasets and streams, as `feederctl --json status` prints them."""
    with Link(endpoint, timeout) as link:
        return dict(link.ask("status")["status"])
