"""Prints for how many triples PyKEEN makes filtered negatives in a second.

usage: peer_pykeen.py GRAPH.tsv BATCH_SIZE NEGATIVES SECONDS
"""

import json
import sys
import time

import torch
from pykeen.sampling import BasicNegativeSampler
from pykeen.triples import TriplesFactory


def negatives_per_second(path: str, batch_size: int, negatives: int, seconds: float) -> float:
    triples = TriplesFactory.from_path(path).mapped_triples
    sampler = BasicNegativeSampler(
        mapped_triples=triples, num_negs_per_pos=negatives, filtered=True
    )
    batches = triples[torch.randperm(len(triples))].split(batch_size)
    sampler.sample(batches[0])  # to warm up
    start = time.perf_counter()
    steps = 0
    made = 0
    while (elapsed := time.perf_counter() - start) < seconds:
        made += sampler.sample(batches[steps % len(batches)])[1].numel()
        steps += 1
    return made / elapsed


if __name__ == "__main__":
    size, per_triple = map(int, sys.argv[2:4])
    rate = negatives_per_second(sys.argv[1], size, per_triple, float(sys.argv[4]))
    print(json.dumps({"rate": rate / per_triple}))
