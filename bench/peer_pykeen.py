"""Prints for how many triples PyKEEN makes filtered negatives in a second.

usage: peer_pykeen.py GRAPH.tsv BATCH_SIZE NEGATIVES SECONDS
"""

import json
import sys
import time

import torch
from pykeen.sampling import BasicNegativeSampler
from pykeen.triples import TriplesFactory


def rate(path: str, batch_size: int, negatives: int, seconds: float) -> float:
    triples = TriplesFactory.from_path(path).mapped_triples
    sampler = BasicNegativeSampler(
        mapped_triples=triples, num_negs_per_pos=negatives, filtered=True
    )
    batches = triples[torch.randperm(len(triples))].split(batch_size)
    sampler.sample(batches[0])
    start, steps, made = time.perf_counter(), 0, 0
    while (elapsed := time.perf_counter() - start) < seconds:
        made += sampler.sample(batches[steps % len(batches)])[1].numel()
        steps += 1
    return made / elapsed


if __name__ == "__main__":
    size, each = map(int, sys.argv[2:4])
    print(json.dumps({"rate": rate(sys.argv[1], size, each, float(sys.argv[4])) / each}))
