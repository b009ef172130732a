"""Writes a knowledge graph as tab-separated names: generate_graph.py SHAPE OUT.tsv."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

# entities, relations, triples
SHAPES = {"fb15k-237": (14_505, 237, 272_115), "graph-10m": (2_000_000, 800, 10_000_000)}


def generate(shape: str, path: Path) -> None:
    """Zipf-like relations and tails, so that some queries have thousands of answers."""
    entities, relations, triples = SHAPES[shape]
    random = np.random.default_rng(0)
    drawn = triples * 5 // 4  # enough to have `triples` left once duplicates are dropped
    weights = 1 / (np.arange(relations) + 3.0)
    relation = random.choice(relations, drawn, p=weights / weights.sum())
    tails_per_relation = entities ** random.uniform(0.2, 1, relations)
    tail_rank = (tails_per_relation[relation] ** random.random(drawn)).astype(np.int64)
    # Two primes scatter the ranks, so that each relation has tail_rank tails of its own.
    tail = (tail_rank * 7919 + relation * 104_729) % entities
    table = pd.DataFrame({"h": random.integers(0, entities, drawn), "r": relation, "t": tail})
    table = table.drop_duplicates().head(triples)
    assert len(table) == triples
    with path.open("w") as out:
        out.writelines(f"Q{h}\tP{r}\tQ{t}\n" for h, r, t in table.itertuples(index=False))


if __name__ == "__main__":
    generate(sys.argv[1], Path(sys.argv[2]))
