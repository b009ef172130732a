"""Opens the ranks of a job with a ragged column all at once, and takes a batch from each.

usage: ragged_ranks.py ENDPOINT RANKS
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import feederd


def open_rank(endpoint: str, ranks: int, rank: int) -> feederd.Stream:
    stream = feederd.Stream(
        "ratings",
        shape="pairwise",
        seen=True,
        batch_size=1024,
        rank=rank,
        world_size=ranks,
        endpoint=endpoint,
    )
    next(stream.steps())
    return stream


def main(endpoint: str, ranks: int) -> None:
    with ThreadPoolExecutor(ranks) as pool:
        streams = list(pool.map(partial(open_rank, endpoint, ranks), range(ranks)))
    for stream in streams:
        stream.close()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
