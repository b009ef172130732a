"""Saving the same records in each format, and reading columns back through the readers alone."""

import csv
import io
import json
import os
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.programs import BUILD, run


def to_csv(records):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return out.getvalue()


def to_jsonl(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def as_table(records):
    return records if isinstance(records, pa.Table) else pa.Table.from_pylist(records)


def to_parquet(records, **options):
    out = io.BytesIO()
    pq.write_table(as_table(records), out, **options)
    return out.getvalue()


def to_ipc(records, new_writer=pa.ipc.new_file, rows=None, **options):
    table, out = as_table(records), io.BytesIO()
    with new_writer(out, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return out.getvalue()


def to_stream(records, **options):
    return to_ipc(records, pa.ipc.new_stream, **options)


NESTING_FORMATS = {
    "jsonl": to_jsonl,
    "array": lambda records: json.dumps(records, indent=1),
    "parquet": to_parquet,
    "arrow": to_ipc,
    "stream": to_stream,
}
FORMATS = {"csv": to_csv} | NESTING_FORMATS


class Unreadable(Exception):
    pass


def dump_with_notes(path, *columns, threads=3, **keys):
    """What tests/support/tools/dump_source.c prints for a path or a list of them, and its notes."""
    settings = json.dumps({"path": path} | keys, default=str)
    result = run(BUILD / "tests/dump_source", settings, str(threads), *columns)
    if result.returncode:
        assert result.returncode == 1, result.stderr
        raise Unreadable(result.stderr)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def dump(path, *columns, **keys):
    """The rows of some columns as text. A name that ends in [] asks for lists."""
    return dump_with_notes(path, *columns, **keys)[0]


def refusal(path, *columns, **keys):
    """The error for files that must be refused."""
    with pytest.raises(Unreadable) as caught:
        dump(path, *columns, **keys)
    return str(caught.value)


def save(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def piped(path, content):
    """A FIFO that gets the content once it has a reader."""
    os.mkfifo(path)
    threading.Thread(target=save, args=(path, content), daemon=True).start()
    return path
