"""Reading and rewriting an index file, as store/layout.h describes it."""

import json
import struct

import xxhash

HEADER = struct.Struct("=8sIIQQ16s")
PIECE = 1 << 20


class IndexFile:
    def __init__(self, path):
        content = path.read_bytes()
        self.magic, self.version, self.layout, end, _, _ = HEADER.unpack_from(content)
        self.content = bytearray(content[:end])
        self.directory = json.loads(content[end:])
        self.arrays, self.meta = self.directory["arrays"], self.directory["meta"]

    def overwrite(self, name, data):
        """Changes the start of an array, and gives it a checksum to match."""
        offset, size = self.arrays[name][:2]
        self.content[offset : offset + len(data)] = data
        array = self.content[offset : offset + size]
        pieces = [xxhash.xxh3_128_digest(array[at : at + PIECE]) for at in range(0, size, PIECE)]
        self.arrays[name][2] = xxhash.xxh3_128_hexdigest(b"".join(pieces))

    def write(self, path):
        text = json.dumps(self.directory).encode()
        fields = self.magic, self.version, self.layout, len(self.content), len(text)
        header = HEADER.pack(*fields, xxhash.xxh3_128_digest(text))
        path.write_bytes(header + self.content[HEADER.size :] + text)
