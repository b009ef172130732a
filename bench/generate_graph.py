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
    drawn = triples * 5 // 4
    shares = 1 / (np.arange(relations) + 3.0)
    relation = random.choice(relations, drawn, p=shares / shares.sum())
    tail_choices = entities ** random.uniform(0.2, 1, relations)
    popular = (tail_choices[relation] ** random.random(drawn)).astype(np.int64)
    tail = (popular * 7919 + relation * 104_729) % entities
    table = pd.DataFrame({"h": random.integers(0, entities, drawn), "r": relation, "t": tail})
    table = table.drop_duplicates().head(triples)
    assert len(table) == triples
    with path.open("w") as out:
        out.writelines(f"Q{h}\tP{r}\tQ{t}\n" for h, r, t in table.itertuples(index=False))


if __name__ == "__main__":
    generate(sys.argv[1], Path(sys.argv[2]))
