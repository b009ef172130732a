"""Lists of ids and nested values as columns, rejected rows, and finding which columns there are."""

import datetime
import decimal
import json
import random
import re

import pyarrow as pa
import pytest

from support.saving import (
    FORMATS,
    NESTING_FORMATS,
    dump,
    dump_with_notes,
    refusal,
    save,
    to_csv,
    to_ipc,
    to_jsonl,
    to_parquet,
    to_stream,
)
from support.token_files import to_llmc

LISTS = [[1, -100, 2**31 - 1], [], None, [-(2**31)], list(range(3000))]


@pytest.mark.parametrize("form", FORMATS)
def test_lists_of_ids_are_the_same_in_every_format(tmp_path, form):
    path = save(tmp_path / "a", FORMATS[form]([{"n": 1, "ids": ids} for ids in LISTS]))
    assert dump(path, "ids:ids", documents=True) == [[ids or []] for ids in LISTS]


def test_lists_of_any_arrow_type_are_ids(tmp_path):
    items = [pa.uint8(), pa.int16(), pa.uint32(), pa.uint64(), pa.float64()]
    types = [*map(pa.list_, items), pa.large_list(pa.int32()), pa.list_(pa.int64(), 2)]
    lists = [[1, 2], [3, 4], [5, 6]]
    table = pa.table({f"c{i}": pa.array(lists, kind) for i, kind in enumerate(types)})
    rows = dump(
        save(tmp_path / "a", to_ipc(table)), *(f"{name}:ids" for name in table.column_names)
    )
    assert rows == [[ids] * len(types) for ids in lists]


def test_a_text_is_read_as_the_list_that_it_spells(tmp_path):
    texts = ["1 2 3", "[  1   2\n  3]", "1,2,3", " [1.0, +2, 3e0] "]
    path = save(tmp_path / "a", to_csv([{"ids": text} for text in texts]))
    assert dump(path, "ids:ids") == [[[1, 2, 3]]] * len(texts)
    for text in ("1,024 7", "[1, 2,]", "1,,2", "[1, 2", "1 x", "[[1]]", "1.5", "-"):
        assert "a:2: the " in refusal(save(path, to_csv([{"ids": text}])), "ids:ids"), text
    assert "NumPy left items out" in refusal(
        save(path, "ids\n[1 2 ... 9]\n"), "ids:ids", bad_rows="skip"
    )


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
@pytest.mark.parametrize(("item", "cause"), [(None, "missing item"), (2**31, "'2147483648'")])
def test_a_bad_item_makes_a_bad_row(tmp_path, form, item, cause):
    path = save(tmp_path / "a", FORMATS[form]([{"ids": [1]}, {"ids": [2, item]}, {"ids": [3]}]))
    rows, notes = dump_with_notes(path, "ids:ids", bad_rows="skip")
    assert rows == [[[1]], [[3]]]
    assert "2: skipped" in notes and cause in notes


def chats(count):
    draws = random.Random(0)

    def text():
        return "".join(draws.choices('a"\\\n\t\0é😀 ]}', k=draws.randrange(6)))

    def message():
        calls = [{"name": text(), "arguments": {"x": draws.random(), "on": True, "n": [[-7]]}}]
        parts = [{"type": "text", "text": text()} for _ in range(draws.randrange(3))]
        return {"role": text(), "content": parts, "tool_calls": draws.choice([None, calls])}

    return [
        {"messages": [message() for _ in range(i % 4)] if i % 9 else None, "meta": {"n": [i]}}
        for i in range(count)
    ]


def parsed(rows):
    return [[json.loads(text) if text else None for text in row] for row in rows]


@pytest.mark.parametrize("form", NESTING_FORMATS)
def test_nested_values_are_the_same_json_in_every_format(tmp_path, form):
    records = chats(100)
    path = save(tmp_path / "a", NESTING_FORMATS[form](records))
    rows = dump(path, "messages:json", "meta:json", documents=True)
    assert parsed(rows) == [[record["messages"], record["meta"]] for record in records]
    assert re.search("messages is a list|'messages' has the type", refusal(path, "messages"))


@pytest.mark.parametrize("write", [to_parquet, to_stream])
def test_arrow_types_become_the_json_that_pyarrow_gives(tmp_path, write):
    rows = 300  # with the padding, enough for a batch to be sliced
    fields = {
        "role": pa.array(["user", None, "tool"] * rows).dictionary_encode(),
        "map": pa.array([[("k", [1])], [], None] * rows, pa.map_(pa.string(), pa.list_(pa.int8()))),
        "json": pa.array(['{"a": [1]}', None, '"b"'] * rows, pa.json_()),
        "large": pa.array([["x" * 4000], None, []] * rows, pa.large_list(pa.large_string())),
        "pair": pa.array([[0.5, float("inf")]] * 3 * rows, pa.list_(pa.float32(), 2)),
        "big": pa.array([2**64 - 1 - i for i in range(3 * rows)], pa.uint64()),
        "price": pa.array([decimal.Decimal("-1.25")] * 3 * rows),
        "day": pa.array([datetime.date(2024, 2, 29)] * 3 * rows),
        "none": pa.nulls(3 * rows),
    }
    structs = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    lists = pa.ListArray.from_arrays(range(0, 3 * rows + 1, 3), structs)
    expected = lists.to_pylist(maps_as_pydicts="strict")
    for item in (item for items in expected for item in items):
        item |= {"json": item["json"] and json.loads(item["json"]), "price": -1.25}
        item["day"] = item["day"].isoformat()
    path = save(tmp_path / "a", write(pa.table({"v": lists})))
    assert parsed(dump(path, "v:json")) == [[items] for items in expected]


@pytest.mark.parametrize("form", FORMATS)
def test_a_text_is_handed_over_as_it_is(tmp_path, form):
    texts = ['[{"a": "é"}]', "", "not JSON"]
    path = save(tmp_path / "a", FORMATS[form]([{"n": 1, "v": text} for text in texts]))
    assert dump(path, "v:json") == [[text] for text in texts]


def test_an_optional_column_that_starts_late_is_never_dropped(tmp_path):
    records = [{"text": "a"}] * 1100 + [{"text": "b", "tools": [{}], "labels": [1]}]
    path = save(tmp_path / "a", to_jsonl(records))
    without = save(tmp_path / "b", to_parquet([{"text": "c"}]))
    assert dump([path, without], "text", "tools:json?")[-3:] == [
        ["a", ""],
        ["b", "[{}]"],
        ["c", None],
    ]
    error = refusal(path, "text", "labels:ids?", bad_rows="skip")
    assert "a:1101: this record has 'labels', unlike the first" in error


@pytest.mark.parametrize(
    ("column", "value"), [("v", "x" * 50_000), ("v:ids", [7] * 8000)], ids=["text", "ids"]
)
def test_blocks_of_long_parquet_rows_are_bounded_by_bytes(tmp_path, column, value):
    values = pa.array([value[:1], value]).take([0] * 5000 + [1] * 300)
    path = save(tmp_path / "a", to_parquet(pa.table({"v": values}), row_group_size=5000))
    (totals,) = dump(path, column, documents=True, print="totals")
    assert totals["size"] == 5000 + 300 * len(value)
    assert totals["largest_block"] <= 1 << 20


@pytest.mark.parametrize(
    ("form", "places"),
    [
        ("csv", [":4", ":20005"]),
        ("jsonl", [":2", ":10003"]),
        ("array", [":5", ":30008"]),
        ("parquet", [": row 2", ": row 10003"]),
    ],
)
def test_a_rejected_row_is_named_by_its_own_line(tmp_path, form, places):
    good = {"v": "two\nlines" + "." * 60}
    path = save(tmp_path / "a", FORMATS[form]([good, {"v": "no"}, *[good] * 10_000, {"v": "no"}]))
    error = refusal(path, "v", reject="no")
    assert error == f"{path}{places[0]}: it is rejected (bad_rows: skip drops such rows)\n"
    (totals,), notes = dump_with_notes(path, "v", reject="no", bad_rows="skip", print="totals")
    assert totals["bad_rows"] == 2
    assert notes.splitlines()[1:] == [f"{path}{at}: skipped: it is rejected" for at in places]


def test_rejected_and_unreadable_rows_come_in_file_order(tmp_path):
    path = save(tmp_path / "a", '{"v": "a"}\n' + '{"v": "no"}\n{"v": broken}\n' * 4)
    assert "a:2: it is rejected" in refusal(path, "v", reject="no")
    rows, notes = dump_with_notes(path, "v", reject="no", bad_rows="skip")
    assert rows == [["a"]]
    assert [line.split(":")[1] for line in notes.splitlines()[1:]] == list("23456")


def columns_of(path):
    wanted = ["text?", "messages:json?", "prompt?", "completion?", "input_ids:ids?"]
    found, notes = dump_with_notes(path, *wanted, documents=True, print="columns")
    assert not notes
    return found


@pytest.mark.parametrize("form", FORMATS)
def test_the_columns_of_the_first_file_with_data_are_found(tmp_path, form):
    save(tmp_path / "0.txt", "")
    save(tmp_path / "1", FORMATS[form]([{"id": 1, "Prompt": [{"a": 1}], "completion": "b"}]))
    save(tmp_path / "2", to_jsonl([{"text": "a"}]))
    assert columns_of(tmp_path) == ["prompt", "completion"]
    assert columns_of(save(tmp_path / "1", FORMATS[form]([{"other": "some text"}]))) == []


def test_plain_text_and_token_files_have_one_column(tmp_path):
    assert columns_of(save(tmp_path / "a.txt", "A prompt and its completion\n")) == ["text"]
    assert columns_of(save(tmp_path / "a.bin", to_llmc([1]))) == ["input_ids"]


def test_a_late_mask_is_refused_under_any_of_its_names(serve):
    records = [{"input_ids": [1]}] * 1100 + [{"input_ids": [1], "completion_mask": [0]}]
    daemon = serve({"path": to_jsonl(records)}, kind="tokens")
    assert ":1101: this record has 'completion_mask', unlike the first" in daemon.error()
