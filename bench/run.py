"""Measures feederd beside other loaders, in one run on generated data, and prints Markdown."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import clicks
import interactions
import pairs
import pairwise
import sharing
import table
import triples
from harness import WORK, Settings

PARTS: dict[str, Callable[[Settings], None]] = {
    **{shape: partial(interactions.compare, shape) for shape in ("ml-1m", "ml-20m")},
    "pairwise": pairwise.compare,
    "sharing": sharing.compare,
    "triples": triples.compare,
    "clicks": clicks.compare,
    "pairs": pairs.compare,
    **{form: partial(table.compare, form) for form in table.PEERS},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="for each rate of delivery")
    parser.add_argument("--reference", type=Path, help="a loader that is run as baseline.py is")
    parser.add_argument("--alone", action="store_true", help="measure only feederd")
    options = parser.parse_args()
    settings = Settings(options.rounds, options.seconds, options.alone, options.reference)
    WORK.mkdir(parents=True, exist_ok=True)
    print(f"{len(os.sched_getaffinity(0))} CPUs; medians of {options.rounds} interleaved rounds.")
    print("In brackets: feederd's range, and how many times better it is than the other.")
    for part in options.parts:
        PARTS[part](settings)


if __name__ == "__main__":
    main()
