"""Queries about datasets and the daemon, which need no stream."""

from typing import Any

from feederd import _data_warnings
from feederd._connection.handshake import KeySource
from feederd._connection.link import Link
from feederd._connection.replicas import Endpoints
from feederd._errors import Error
from feederd._mixtures import Weights, as_sent


def info(
    dataset: str | Weights,
    *,
    endpoint: Endpoints = None,
    fingerprint: str | None = None,
    timeout: float | None = 60,
    server_key: KeySource = None,
    secret_key_file: KeySource = None,
) -> dict[str, Any]:
    """The dataset's kind, fingerprint, rows in each split, and the sizes that its kind adds.

    For a map from datasets to weights, it has what they have in common, and `parts`.
    """
    dataset = as_sent(dataset)
    with Link(endpoint, timeout, server_key, secret_key_file) as link:
        link.use_version(dataset, fingerprint)
        about = dict(link.ask("info", {"dataset": dataset})["info"])
    _data_warnings.raise_new(dataset, about)
    return about


def lookup(
    dataset: str,
    name: str,
    *,
    endpoint: Endpoints = None,
    fingerprint: str | None = None,
    timeout: float | None = 60,
    server_key: KeySource = None,
    secret_key_file: KeySource = None,
) -> list[str]:
    """The names behind one sort of id, such as "user" or "item", indexed by id."""
    names: list[str] = []
    with Link(endpoint, timeout, server_key, secret_key_file) as link:
        link.use_version(dataset, fingerprint)
        while True:
            page = link.ask("lookup", {"dataset": dataset, "name": name, "start": len(names)})
            # All pages must be of one version, even if the daemon reloads between two of them.
            link.fingerprint = page["fingerprint"]
            names += page["names"]
            if len(names) >= page["total"]:
                return names
            if not page["names"]:
                raise Error("the daemon sent an empty page in the middle of a lookup", "protocol")


def status(
    *,
    endpoint: Endpoints = None,
    timeout: float | None = 60,
    server_key: KeySource = None,
    secret_key_file: KeySource = None,
) -> dict[str, Any]:
    """The daemon's datasets and streams, as `feederctl --json status` prints them."""
    with Link(endpoint, timeout, server_key, secret_key_file) as link:
        return dict(link.ask("status", {})["status"])
