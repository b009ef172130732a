"""Measures feederd beside other loaders, in one run on generated data, and prints one table."""

import argparse
from pathlib import Path

import chart
import cold
import delivery
import filling
import gpu
import indexing
import isolation
import mixing
import objects
import parts
import restart
import sharing
import throng
import token_delivery
import token_indexing
from harness import CPUS, PEER_PYTHON, WORK_DIR, Settings
from report import HEADER

PARTS = (
    delivery.PARTS
    | filling.PARTS
    | indexing.PARTS
    | token_delivery.PARTS
    | token_indexing.PARTS
    | parts.PARTS
    | mixing.PARTS
    | objects.PARTS
    | sharing.PARTS
    | throng.PARTS
    | isolation.PARTS
    | cold.PARTS
    | gpu.PARTS
)
"""From each part's name to a function that measures it and yields its lines of the table."""
EXTRA_PARTS = token_indexing.EXTRA_PARTS | restart.EXTRA_PARTS
"""These run only if they are named."""
QUICK_PARTS = ["pointwise", "triples", "clicks", "pairs", "table", "fill", "ratings", "csv"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS | EXTRA_PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, help="for each rate")
    parser.add_argument("--reference", type=Path, help="a loader that is run as peer_numpy.py is")
    parser.add_argument(
        "--releases", nargs="*", type=Path, default=[], help="built, to compare with"
    )
    parser.add_argument(
        "--gpu-python", type=Path, default=PEER_PYTHON, help="with PyTorch for CUDA"
    )
    parser.add_argument("--gpu-device", default="cuda")
    parser.add_argument("--alone", action="store_true", help="without the other loaders")
    parser.add_argument("--quick", action="store_true", help="alone, briefly, on small data")
    options = parser.parse_args()
    settings = Settings(
        rounds=options.rounds,
        seconds=options.seconds or (0.3 if options.quick else 1.5),
        quick=options.quick,
        alone=options.alone or options.quick,
        reference=options.reference.resolve() if options.reference else None,
        releases=[folder.resolve() for folder in options.releases],
        gpu_python=options.gpu_python,
        gpu_device=options.gpu_device,
    )
    WORK_DIR.mkdir(parents=True, exist_ok=True)
    method = f"{CPUS} CPUs, medians of {options.rounds} interleaved rounds"
    print(f"{method}, with their ranges. Bold: feederd's lead, or its share of the limit.\n")
    print(HEADER, flush=True)
    lines = []
    for part in options.parts or (QUICK_PARTS if options.quick else PARTS):
        for line in (PARTS | EXTRA_PARTS)[part](settings):
            lines.append(line)
            print(line, flush=True)
    if not settings.alone:
        chart.draw(lines, f"Longer is faster. {method}.", WORK_DIR / "speed.svg")


if __name__ == "__main__":
    main()
