"""Plain text, against a model in plain Python."""

import gzip
import itertools
import random
import re

import pytest

from support.saving import dump, dump_with_notes, piped, refusal, save

UNITS = ["file", "line", "paragraph"]


def model(text, unit):
    text = text.removeprefix("\ufeff")
    if unit == "file" or not text:
        return [text.replace("\r\n", "\n")]
    lines = [line.removeprefix("\ufeff") for line in re.split("\r\n|\r|\n", text)]
    if unit == "line":
        return [line for line in lines if line.strip()]
    runs = itertools.groupby(lines, lambda line: bool(line.strip()))
    return ["\n".join(run) for has_text, run in runs if has_text]


def documents_in(path, **keys):
    return [text for (text,) in dump(path, "text", documents=True, **keys)]


@pytest.mark.parametrize("unit", UNITS)
def test_documents_are_the_same_across_chunks(tmp_path, unit):
    draws = random.Random(unit)
    lines = ["", "", " ", "\t\u3000\xa0", ",;", " é " * 40, "\ufeffb", '"a' * 300, "x" * 900]
    text = "\ufeff\n" + "".join(
        draws.choice(lines) + draws.choice(["\n", "\r\n", "\r\n", "\r"]) for _ in range(6000)
    )
    text += "long\r\n" * 110_000 * (unit == "paragraph") + "end"
    assert documents_in(save(tmp_path / "a", text), document=unit) == model(text, unit)


@pytest.mark.parametrize("unit", UNITS)
def test_a_crlf_may_span_two_reads(tmp_path, unit):
    text = "a\r\n\r\n" + "b" * ((512 << 10) - 6) + "\r\nc\r\n"
    assert documents_in(save(tmp_path / "a", text), document=unit) == model(text, unit)


@pytest.mark.parametrize("unit", UNITS)
def test_short_files_encodings_compression_and_pipes(tmp_path, unit):
    for text in ("", "\ufeff", "\n", " \n\na", "a\r"):
        assert documents_in(save(tmp_path / "a", text), document=unit) == model(text, unit)
    body = "\né\nb\n\nc\n"
    packed = gzip.compress(f"title\n{body}".encode("utf-16"))
    keys = {"document": unit, "encoding": "UTF-16", "skip_rows": 1}
    assert documents_in(piped(tmp_path / "fifo", packed), **keys) == model(body, unit)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("wikitext-2/valid.txt.gz", 2461),
        ("tiny-shakespeare/input.txt.gz", 32_777),
        ("debian-reference-ja/debian-reference.ja.txt.gz", 14_904),
    ],
)
def test_public_texts(public_data, name, lines):
    path = public_data / "text" / name
    assert documents_in(path) == [gzip.decompress(path.read_bytes()).decode()]
    assert dump(path, "text", documents=True, document="line", print="totals")[0]["rows"] == lines


@pytest.mark.parametrize(
    "prose",
    [
        '{"text": "a"}\nis how a record looks.\n[More](b)\n',
        '[{"text": "a"}] is a list.\n',
        "{braces} come first\n",
        "1 10:30 11:45\n",
        "<a> <b> <c> .\n",
        "Text\nA heading came first.\n",
        "Sound, text, and vision\nare three things.\nMore follow.\n",
        "A title\ntext\nmore\n",
    ],
)
def test_prose_that_starts_like_records_is_text(tmp_path, prose):
    rows, notes = dump_with_notes(save(tmp_path / "a.md", prose), "text", documents=True)
    assert rows == [[prose]]
    assert "a.md: text, each file as a document" in notes


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ('\n{"text": "a"}\n{"text": "b"}\n', {}),
        ('{"text": "cut\n{"text": "a"}\n{"text": "b"}\n', {"bad_rows": "skip"}),
        ('[\n {\n  "text": "a"\n },\n {\n  "text": "b"\n }\n]', {}),
        ('id\tText\n1\ta\n2\t"b"\n', {}),
        ("text\na\nb\n", {}),
        ("a\nb\n", {"columns": ["text"]}),
    ],
)
def test_records_in_a_txt_file_are_records(tmp_path, content, keys):
    assert documents_in(save(tmp_path / "a.txt", content), **keys) == ["a", "b"]


def test_text_under_another_name_needs_a_key(tmp_path):
    path = save(tmp_path / "corpus", "Some text here\nand some more\n")
    assert "set format: text" in refusal(path, "text", documents=True)
    assert documents_in(path, format="text") == [path.read_text()]
    keys = {"documents": True, "format": "csv", "document": "line"}
    assert "'document' is for plain text" in refusal(path, "text", **keys)


@pytest.mark.parametrize("unit", UNITS)
def test_invalid_text_is_named_by_its_own_line(tmp_path, unit):
    path = save(tmp_path / "a", b"a\r\n\r\nb\r\ncaf\xe9\r\n\r\nd\r\n")
    keys = {"documents": True, "document": unit}
    assert "a:4: the text 'caf\\xe9' is not valid UTF-8" in refusal(path, "text", **keys)
    rows, notes = dump_with_notes(path, "text", bad_rows="skip", **keys)
    assert "".join(text for (text,) in rows) == {"file": "", "line": "abd", "paragraph": "ad"}[unit]
    assert "a:4: skipped" in notes


def test_a_file_past_the_limit_suggests_a_smaller_unit(tmp_path):
    path = save(tmp_path / "a.txt.gz", gzip.compress(b"a line\n" * 150_000, 1) * 65)
    error = refusal(path, "text", documents=True)
    assert "longer than 64 MiB" in error and "document: line or paragraph" in error
