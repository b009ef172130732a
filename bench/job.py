"""A job that reads batches, says so, and then waits for its input to end: job.py ENDPOINT SEED."""

import sys

import feederd
from inputs import NAME

if __name__ == "__main__":
    with feederd.Stream(
        NAME, batch_size=65536, seed=int(sys.argv[2]), endpoint=sys.argv[1]
    ) as stream:
        for _ in stream.steps(100):
            pass
        print(flush=True)
        sys.stdin.read()
