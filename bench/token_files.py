"""Generated token ids, in the .bin and .idx files of Megatron."""

import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

VOCABULARY_SIZE = 50_257
EOS = VOCABULARY_SIZE - 1
"""It ends each document, and comes nowhere else."""
PAD = 0
"""No document has this id."""

# The magic, the version, the type of the ids, the sequences, and the documents plus 1.
HEADER = struct.Struct("<9sQBQQ")
UINT16_CODE = 8


def write_lengths(prefix: Path, lengths: NDArray[np.int64]) -> None:
    """Writes the .idx, with one sequence for each document."""
    count = len(lengths)
    with prefix.with_suffix(".idx").open("wb") as file:
        file.write(HEADER.pack(b"MMIDIDX\0\0", 1, UINT16_CODE, count, count + 1))
        lengths.astype("<i4").tofile(file)
        (2 * (lengths.cumsum() - lengths)).astype("<i8").tofile(file)
        np.arange(count + 1, dtype="<i8").tofile(file)


def read_starts(prefix: Path) -> NDArray[np.int64]:
    """The place of each document's first token, and then the count of all tokens."""
    with prefix.with_suffix(".idx").open("rb") as file:
        count = HEADER.unpack(file.read(HEADER.size))[3]
        lengths = np.fromfile(file, "<i4", count)
    return np.concatenate([[0], lengths.cumsum(dtype=np.int64)])


def map_tokens(prefix: Path) -> NDArray[np.uint16]:
    """A plain array over the mapped .bin, since the class memmap makes each indexing slower."""
    return np.asarray(np.memmap(prefix.with_suffix(".bin"), "<u2", mode="r"))
