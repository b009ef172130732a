"""The kind tokens in plain Python: how documents are split and packed, and what a row holds."""

import json
import random
import struct
from collections import Counter

IGNORED = -100


def synthetic_documents(count=150, seed=1, highest=3000, masked=False):
    """Each is a list of (id, is a target). Lengths are skewed, and include multiples of 8."""
    rng = random.Random(seed)
    lengths = [rng.choice([1, 2, 3, 5, 8, 16, 24, rng.randint(1, 45)]) for _ in range(count)]
    return [
        [(rng.randint(1, highest), not masked or rng.random() < 0.7) for _ in range(length)]
        for length in lengths
    ]


def write_documents(path, documents):
    with open(path, "w") as file:
        for document in documents:
            record = {"input_ids": [token for token, _ in document]}
            record["labels"] = [token if target else IGNORED for token, target in document]
            print(json.dumps(record), file=file)
    return path


def split_of(document, valid_fraction=0, test_fraction=0, split_seed=0):
    import xxhash

    marked = [token | (not target) << 31 for token, target in document]
    place = xxhash.xxh3_64_intdigest(struct.pack(f"<{len(marked)}I", *marked), split_seed) / 2**64
    return "test" if place < test_fraction else "valid" if place >= 1 - valid_fraction else "train"


def best_fit(pieces, width):
    """Ties go to the bin that last got a piece."""
    bins, rooms, last_used = [], [], []
    for time, piece in enumerate(sorted(pieces, key=lambda piece: -len(piece))):
        fitting = [n for n, room in enumerate(rooms) if room >= len(piece)]
        if not fitting:
            fitting = [len(bins)]
            bins.append([]), rooms.append(width), last_used.append(time)
        best = min(fitting, key=lambda n: (rooms[n], -last_used[n]))
        bins[best].append(piece)
        rooms[best] -= len(piece)
        last_used[best] = time
    return bins


def cut(places, width):
    return [places[at : at + width] for at in range(0, len(places), width)]


class Documents:
    """One split. A place is (document, index in it), and a piece is a list of places."""

    def __init__(self, documents, pad_id=0, packing="concat"):
        self.documents, self.pad_id, self.packing = documents, pad_id, packing

    def pack(self, width, packing, overflow):
        """Each sample's list of pieces."""
        places = [[(n, at) for at in range(len(d))] for n, d in enumerate(self.documents)]
        if packing == "concat":
            windows = cut([place for document in places for place in document], width)
            return [
                [[p for p in window if p[0] == n] for n in dict.fromkeys(p[0] for p in window)]
                for window in windows
            ]
        if overflow != "split":
            places = [d[:width] for d in places if overflow == "truncate" or len(d) <= width]
        if packing == "none":
            return [[piece] for document in places for piece in cut(document, width)]
        own_rows, packed = [], []
        for document in places:
            for piece in cut(document, width):
                if len(document) > width and len(piece) == width:
                    own_rows.append([piece])
                else:
                    packed.append(piece)
        return own_rows + best_fit(packed, width)

    def _label(self, place):
        if place is None:
            return IGNORED
        token, is_target = self.documents[place[0]][place[1]]
        return token if is_target else IGNORED

    def _after(self, place, packing, overflow, isolate):
        """The place that the last token of a row predicts."""
        document, at = place
        if at + 1 < len(self.documents[document]):
            return (document, at + 1) if overflow == "split" else None
        is_joined = packing == "concat" and not isolate and document + 1 < len(self.documents)
        return (document + 1, 0) if is_joined else None

    def rows(self, sequence_length, packing=None, overflow="split", shift=False, isolate=True, **_):
        """Each sample, in order, as rows_of gives it: without the padding that has a mask."""
        packing = packing or self.packing
        rows = []
        for pieces in self.pack(sequence_length, packing, overflow):
            places = [place for piece in pieces for place in piece]
            firsts = {piece[0] for piece in pieces} if isolate else set()
            predicted = places
            if shift:
                predicted = [*places[1:], self._after(places[-1], packing, overflow, isolate)]
            padding = 0 if packing == "none" else sequence_length - len(places)
            runs = [*map(len, pieces), padding] if isolate else [len(places) + padding]
            row = [
                [self.documents[n][at][0] for n, at in places] + [self.pad_id] * padding,
                [self._label(None if p in firsts else p) for p in predicted] + [IGNORED] * padding,
                [position for run in runs for position in range(run)],
                [n for n, _ in places] + [-1] * padding,
            ]
            if packing == "none":
                row.append([1] * len(places))
            rows.append(tuple(map(tuple, row)))
        return rows

    def check_epoch(self, rows, **options):
        assert Counter(map(tuple, rows)) == Counter(self.rows(**options))

    def padding(self):
        return {"input_ids": self.pad_id, "labels": IGNORED, "document": -1}
