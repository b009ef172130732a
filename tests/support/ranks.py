"""A trainer that only checksums its batches, and resumes from its checkpoint.

usage: ranks.py RANK CHECKPOINT TRANSPORT
"""

import json
import os
import sys
import time
import zlib
from pathlib import Path

import feederd

OPTIONS = {"batch_size": 2048, "negatives": 30, "seed": 3, "world_size": 4, "job": "chaos"}
STRIDE = 5
TIMEOUT = 20


def checksum(batches, total=0):
    for batch in batches:
        total = zlib.crc32(repr((batch.epoch, batch.step, batch.global_valid)).encode(), total)
        for column in batch.values():
            total = zlib.crc32(column, total)
    return total


def main(rank, path, transport):
    saved = json.loads(path.read_text())
    stream = feederd.Stream(
        "data",
        rank=rank,
        fingerprint=saved["state"]["fingerprint"],
        timeout=TIMEOUT,
        transport=transport,
        **OPTIONS,
    )
    stream.load_state_dict(saved["state"])
    while True:
        began = time.monotonic()
        try:
            saved["checksum"] = checksum(stream.steps(STRIDE), saved["checksum"])
        except feederd.TimeoutError:
            sys.exit(f"timed out after {time.monotonic() - began:.2f} s")
        saved |= {"steps": saved["steps"] + STRIDE, "state": stream.state_dict()}
        path.with_suffix(".partial").write_text(json.dumps(saved))
        os.replace(path.with_suffix(".partial"), path)
        time.sleep(0.01)


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
