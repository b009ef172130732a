"""JSON Lines and arrays of objects, against Python's json."""

import gzip
import json
import random

import numpy as np
import pytest

from models.table import read
from support.ratings import keys_for
from support.saving import dump, to_csv, to_jsonl

RECORDS = [{"user": f"ü{i % 7}", "item": i % 11, "time": i + 0.5} for i in range(60)]
LINES = to_jsonl(RECORDS)
SPELLINGS = {
    "lines": LINES,
    "unescaped": to_jsonl(RECORDS, ensure_ascii=False),
    "compact": to_jsonl(RECORDS, separators=(",", ":")),
    "roomy": to_jsonl(RECORDS, separators=(" ,\t", " : ")).replace("{", " { "),
    "crlf-and-bom": "\ufeff" + LINES.replace("\n", "\r\n\r\n").rstrip(),
    "joined-with-boms": "".join("\ufeff" + line for line in LINES.splitlines(True)),
    "shuffled-keys": to_jsonl(
        dict(random.Random(i).sample(list(r.items()), 3)) for i, r in enumerate(RECORDS)
    ),
    "escaped-key": LINES.replace('"user"', '"\\u0075ser"'),
    "unused": to_jsonl(
        {"x": [{"user": "}"}, float("nan")], **r, "y": {"item": 1}} for r in RECORDS
    ),
    "numbers-as-text": to_jsonl({k: str(v) for k, v in r.items()} for r in RECORDS),
    "array": json.dumps(RECORDS),
    "array-of-lines": "[\n" + LINES.replace("}\n{", "},\n{") + "]\n",
    "two-arrays": json.dumps(RECORDS[:9], indent=2) + "\n[]\n" + json.dumps(RECORDS[9:]),
    "jq": to_jsonl(RECORDS, indent=2),
    "gzip": gzip.compress(json.dumps(RECORDS).encode()),
}
GOOD = '{"user": 1, "item": 2, "time": 3}\n'
DEEP = '{"user": 1, "item": 2, "time": 3, "x": ' + "[" * 100 + "]" * 100 + "}"
FAULTS = {
    "cut-line": (GOOD + GOOD[:-5], ":2: this record is not valid JSON"),
    "two-on-a-line": (
        GOOD + GOOD.strip() + GOOD,
        ":2: this record is not valid JSON: more follows",
    ),
    "not-an-object": (GOOD + "[1, 2]\n", ":2: this record is not valid JSON: it is not an object"),
    "bare-word": (GOOD + GOOD.replace("1", "ann"), ":2: this record is not valid JSON: 'ann'"),
    "no-value": (GOOD + GOOD.replace("1", ""), ":2: this record is not valid JSON"),
    "latin-1": (
        GOOD.encode() + b'{"user": "\xe9"}\n',
        ":2: this record is not valid JSON: it is not",
    ),
    "half-a-pair": (GOOD + GOOD.replace("1", '"\\ud83d"'), "half a surrogate pair"),
    "nul": (GOOD + GOOD.replace("1", '"\\u0000"'), "holds a NUL byte"),
    "twice": (GOOD + GOOD.replace("}", ', "user": 5}'), ":2: this record has the key 'user' twice"),
    "null": (GOOD + GOOD.replace("1", "null"), ":2: the user is empty"),
    "nan": (GOOD + GOOD.replace("1", "NaN"), ":2: the user is empty"),
    "absent": (GOOD + '{"item": 2, "time": 3}\n', ":2: the user is empty"),
    "object": (GOOD + GOOD.replace("1", "{}"), ":2: the user is an object"),
    "objects": (GOOD + GOOD.replace("2", '[{"id": 1}]'), ":2: the item is a list of objects"),
    "nested-name": (GOOD.replace("1", '{"id": 1}'), "(there are: user.id, item, time)"),
    "cut-array": (json.dumps(RECORDS, indent=0)[:-2], ":301: the file ends before this array"),
    "cut-record": (json.dumps(RECORDS, indent=0)[:-9], ":297: the file ends before this record"),
    "in-an-array": ("[" + GOOD + ',\n{"item": 7}]', ":3: in the record '{\"item\": 7}', the user"),
    "number-in-an-array": ("[" + GOOD + ",\n5]", ":3: expected a JSON object, but found '5]'"),
    "deep": (GOOD + DEEP + "\n", ":2: this record is nested more than 100 deep"),
    "deep-array": (f"[{DEEP}]", ":1: this record is nested more than 100 deep"),
    "endlessly-deep": ('{"a":' * 3_000_000, "nested more than 100 deep"),
    "columns": ('{"user": {"0": 1}, "item": {"0": 2}}', 'orient="records"'),
    "comment": ("// exported\n" + GOOD, "a comment above JSON; remove it, or set skip_rows"),
    "python": (str(RECORDS[0]), "json.dumps"),
}


@pytest.fixture(scope="module")
def served(serve_files):
    files = {name: (content, {}) for name, content in SPELLINGS.items()}
    files |= {name: (content, {}) for name, (content, _) in FAULTS.items()}
    return serve_files(files | {"csv": (to_csv(RECORDS), {})}, keys_for)


@pytest.mark.parametrize("name", SPELLINGS)
def test_same_result_as_csv(served, name):
    assert served.info(name) == served.info("csv")


@pytest.mark.parametrize("name", FAULTS)
def test_bad_input_is_explained(served, name):
    assert FAULTS[name][1] in served.error(name)


def test_a_broken_line_costs_only_itself_and_nesting_up_to_the_limit_loads(serve):
    content = '{"user": "cut\n' + LINES + DEEP.replace("[]", "") + '\n{"user": [\n'
    info = serve(content, bad_rows="skip", holdout="none").info()
    assert (info["rows"], info["bad_rows"]) == ({"train": 61}, 2)


def random_value(generator, depth=0):
    text = "".join(generator.choices('ab{}[]",:\\\n é\U0001f600', k=generator.randrange(30)))
    choice = generator.randrange(6 if depth < 3 else 4)
    if choice < 4:
        return [text, generator.random(), generator.randrange(10**25), None][choice]
    items = [random_value(generator, depth + 1) for _ in range(generator.randrange(3))]
    return items if choice == 4 else {f"{text}{i}": item for i, item in enumerate(items)}


@pytest.mark.parametrize("layout", ["lines", "array", "indented"])
def test_random_records_equal_pythons_json_on_all_threads(tmp_path, layout):
    generator = random.Random(layout)
    records = [
        {"x": random_value(generator), "a": random_value(generator, 3), "n": number}
        for number in range(25_000)
    ]
    text = (
        to_jsonl(records)
        if layout == "lines"
        else json.dumps(records, indent=layout == "indented" or None)
    )
    (tmp_path / "file").write_text(text)
    expected = [["" if r["a"] is None else str(r["a"]), str(r["n"])] for r in records]
    assert len(text) > 1_500_000 and dump(tmp_path / "file", "a", "n") == expected


def test_an_error_far_into_an_array_has_its_line(serve):
    text = json.dumps([*RECORDS * 1000, {"user": 1}], indent=0)
    assert f":{text.count(chr(10)) - 2}: in the record" in serve(text).error()


def test_a_line_may_be_longer_than_the_limit_on_a_record(serve):
    record = json.dumps({"user": 1, "item": 2, "x": "y" * 100_000})
    content = gzip.compress(f"[{','.join([record] * 700)}]".encode(), 1)
    assert serve(content, holdout="none").info()["rows"] == {"train": 1}


def test_a_rare_field_may_come_late_or_in_another_part(serve):
    common = [{"label": 1, "x": 2}] * 1500
    files = {"0": to_jsonl([*common, {"label": 0, "Rare": {"y": 5}}]), "1": to_jsonl(common)}
    features = read(serve(files, "table", features=["x", "rare.y"]))["features"]
    assert features[1500, 1] == 5 and np.isnan(features).sum() == 3001
    assert (
        "no record has a field named 'rare.z'" in serve(files, "table", features="rare.z").error()
    )
    unlisted = serve(files, "table", bad_rows="skip").error()
    assert "/0:1501: this record has a value under 'Rare'" in unlisted


def test_a_field_that_a_whole_split_lacks_is_warned_of(serve):
    files = {"train": '{"y": 1, "a": 2, "b": 3}', "test": '{"y": 1, "a": 2, "bb": 3}'}
    daemon = serve(files, "table", path="train", test_path="test", features=["a", "b"])
    assert "no record of the test split has a field named 'b'" in daemon.warnings()


@pytest.mark.parametrize("value", ['[{"b": 1}]', '"text"', "5"])
def test_members_are_not_missing_from_what_is_no_object(serve, value):
    content = '{"y": 1, "a": {"b": 2}}\n{"y": 1, "a": null}\n{"y": 1, "a": ' + value + "}"
    assert ":3: the value of 'a' is no object" in serve(content, "table", features="a.b").error()


def test_lists_that_start_too_late_are_never_skipped(serve):
    content = '{"y": 1, "v": null}\n' * 1100 + '{"y": 1, "v": [1, 2]}\n'
    assert "gives their length" in serve(content, "table", bad_rows="skip").error()


def test_parts_of_a_table_may_leave_out_nulls(serve):
    files = {"0": '{"label": 1, "a": 2, "b": 3}\n', "1": '{"b": 4, "label": 0}\n', "2": "[]\n"}
    np.testing.assert_array_equal(read(serve(files, "table"))["features"], [[2, 3], [np.nan, 4]])


@pytest.mark.parametrize("content", ['{"y":{"0":1},"x":{"0":2}}', '{"y":[1,0],"x":[2,3]}'])
def test_an_object_of_columns_is_no_row_of_a_table(serve, content):
    assert 'orient="records"' in serve(content, "table").error()


def test_a_first_field_of_json_does_not_make_the_file_json(serve):
    keys = {"columns": ["text", "y"], "text": "text", "category": "y"}
    daemon = serve('{"a": 1}\tp\n[{"b": 2}]\tq\n', "pairs", **keys)
    assert daemon.lookup("category") == ["p", "q"]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("c4/c4_demo.jsonl", ["text"]),
        ("alpaca-zh/alpaca_zh_demo.json.gz", ["instruction", "input", "output"]),
        ("sciq-prompt-completion/sciq_Direct_Question.jsonl", ["prompt", "completion"]),
    ],
)
def test_public_corpora_equal_pythons_json(public_data, name, fields):
    path = public_data / "text" / name
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    records = json.loads(content) if path.suffix == ".gz" else map(json.loads, content.splitlines())
    assert dump(path, *fields) == [[record[field] for field in fields] for record in records]
