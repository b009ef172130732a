"""Measures feederd beside other loaders, in one run on generated data, and prints Markdown."""

import argparse
import os
from pathlib import Path

import interactions
import table
from harness import HERE, WORK

PARTS = ["ml-1m", "ml-20m", *table.PEERS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="for each rate of delivery")
    parser.add_argument("--reference", type=Path, help="a loader that is run as baseline.py is")
    parser.add_argument("--alone", action="store_true", help="measure only feederd")
    options = parser.parse_args()
    peers = {"NumPy baseline": HERE / "baseline.py", "reference": options.reference}
    peers = {name: script for name, script in peers.items() if script and not options.alone}
    WORK.mkdir(parents=True, exist_ok=True)
    print(f"{len(os.sched_getaffinity(0))} CPUs; medians of {options.rounds} interleaved rounds.")
    print("In brackets: feederd's range, and how many times better it is than the other.")
    for part in options.parts:
        if part in table.PEERS:
            table.compare(part, options.rounds, options.alone)
        else:
            interactions.compare(part, options.rounds, options.seconds, peers)


if __name__ == "__main__":
    main()
