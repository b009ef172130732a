"""Writing files of ready token ids."""

import io
import struct

import numpy as np

MEGATRON_CODES = {"uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "uint16": 8}


def to_megatron(documents, dtype="uint16"):
    """The .idx and the .bin for documents that are each a list of sequences of ids."""
    sequences = [np.asarray(ids, dtype) for document in documents for ids in document]
    lengths = np.array([len(ids) for ids in sequences], "<i8")
    offsets = (np.cumsum(lengths) - lengths) * np.dtype(dtype).itemsize
    starts = np.cumsum([0, *map(len, documents)], dtype="<i8")
    header = struct.pack("<QBQQ", 1, MEGATRON_CODES[dtype], len(lengths), len(starts))
    arrays = lengths.astype("<i4").tobytes() + offsets.tobytes() + starts.tobytes()
    return b"MMIDIDX\0\0" + header + arrays, b"".join(ids.tobytes() for ids in sequences)


def to_llmc(ids, dtype="uint16"):
    header = np.zeros(256, "<i4")
    header[:3] = [*{"uint16": (20240520, 1), "uint32": (20240801, 7)}[dtype], len(ids)]
    return header.tobytes() + np.asarray(ids, dtype).tobytes()


def to_npy(array, version=None):
    out = io.BytesIO()
    np.lib.format.write_array(out, np.asarray(array), version)
    return out.getvalue()
