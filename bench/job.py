"""One of the training jobs whose memory sharing.py measures: job.py ENDPOINT SEED.

It reads some batches, prints an empty line, and keeps its stream open until standard input ends.
"""

import sys

import feederd
from inputs import DATASET

if __name__ == "__main__":
    with feederd.Stream(
        DATASET, batch_size=65536, seed=int(sys.argv[2]), endpoint=sys.argv[1]
    ) as stream:
        for _ in stream.steps(100):
            pass
        print(flush=True)
        sys.stdin.read()
