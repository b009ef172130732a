"""Encoding a click log, beside a row-by-row Python encoder and polars."""

import json
from functools import partial
from pathlib import Path

import feederd
from harness import (
    MB,
    WORK,
    Figures,
    Settings,
    delivery_rate,
    generated,
    index_afresh,
    interleave,
    report,
    run_peer,
    write_config,
)

LARGE = 10_000_000
KEYS: dict[str, object] = {
    "kind": "clicks",
    "categorical": [
        "C1",
        "banner_pos",
        "site_category",
        "app_category",
        "device_type",
        "device_conn_type",
    ],
    "hour": "hour",
    "hashed": dict.fromkeys(("id", "site_id", "app_id", "device_id"), 10_000),
    "crossed": {"device_id*site_id": 10_000_000},
}
ROWS = [
    ("rate", "M rows/s encoded", 1e6, True),
    ("peak", "Peak memory, MB", MB, False),
    ("small peak", "The same for a tenth of the rows", MB, False),
    ("delivery", "M shuffled rows/s delivered, batch 4,096", 1e6, True),
]


def measure_feederd(large: Path, small: Path, seconds: float) -> Figures:
    small_peak = index_afresh(write_config("log", KEYS | {"path": small.name}))[1]
    config = write_config("log", KEYS | {"path": large.name})
    elapsed, peak = index_afresh(config)
    with feederd.serve(config) as daemon:
        delivery = delivery_rate(daemon, "log", seconds, {"batch_size": 4096})
    return {"rate": LARGE / elapsed, "peak": peak, "small peak": small_peak, "delivery": delivery}


def measure_peer(name: str, large: Path) -> Figures:
    rate, peak = run_peer("clicks", name, json.dumps(KEYS), large, WORK / "encoded")
    (WORK / "encoded").unlink()
    return {"rate": rate} | ({"peak": peak} if name == "polars" else {})


def compare(settings: Settings) -> None:
    large, small = (generated(f"clicks-{n}.csv", "clicks", n) for n in (LARGE, LARGE // 10))
    entries = {"feederd": partial(measure_feederd, large, small, settings.seconds)}
    for name in () if settings.alone else ("python", "polars"):
        entries[name] = partial(measure_peer, name, large)
    report("10 M Avazu-shaped rows", ROWS, interleave(entries, settings.rounds))
