"""Prints the seconds that `tokenizers` 1.0 needs for a file's texts: peer_tokenizer.py NAME JSONL.

Only its calls are timed, on all cores. Reading the texts and taking the ids are left out.
"""

import itertools
import json
import sys
import time
from pathlib import Path

from tokenizers import Tokenizer

BATCH_TEXTS = 1000


def seconds_to_encode(name: str, path: Path) -> float:
    tokenizer = Tokenizer.from_pretrained(name).compile()
    seconds = 0.0
    with path.open("rb") as file:
        while True:
            texts = [json.loads(line)["text"] for line in itertools.islice(file, BATCH_TEXTS)]
            if not texts:
                return seconds
            start = time.perf_counter()
            tokenizer.encode_batch(texts, add_special_tokens=False, encode_special_tokens=True)
            seconds += time.perf_counter() - start


if __name__ == "__main__":
    print(json.dumps({"seconds": seconds_to_encode(sys.argv[1], Path(sys.argv[2]))}))
