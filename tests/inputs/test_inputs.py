"""Delimited text as people really save it: the same result as a clean file, or a clear error."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import random
import tarfile
import time
import zipfile
from functools import partial

import pytest

from models.interactions import synthetic_rows
from support.packing import zstd
from support.programs import BUILD, run, wait_for
from support.ratings import HEADER, keys_for, write_ratings

ROWS = [(f"{user}é", item, rating - 0.5, time) for user, item, rating, time in synthetic_rows()]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CLEAN = HEADER + BODY
COLUMNS = ["user", "item", "rating", "timestamp"]


def each_line(change, text=CLEAN):
    return "".join(change(line.split(",")) + "\n" for line in text.splitlines())


def zipped(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def tarred(text):
    out, member = io.BytesIO(), tarfile.TarInfo("ratings.csv")
    member.size = len(text.encode())
    with tarfile.open(fileobj=out, mode="w:gz", compresslevel=0) as archive:
        archive.addfile(member, io.BytesIO(text.encode()))
    return out.getvalue()


def changed(uncompressed_archive):
    return uncompressed_archive.replace(b",i4", b",j4", 1)


HALF = CLEAN.index("\n", 5000) + 1
SPELLINGS = {
    "clean": (CLEAN, {}),
    "bom": ("\ufeff" + CLEAN, {}),
    "bom-without-header": ("\ufeff" + BODY, {"columns": COLUMNS}),
    "crlf": (CLEAN.replace("\n", "\r\n"), {}),
    "cr": (CLEAN.replace("\n", "\r"), {}),
    "no-final-newline": (CLEAN[:-1], {}),
    "blank-lines": ("\n \n" + CLEAN.replace("\n", "\n\n  \n", 9) + ",,,\n\n", {}),
    "quoted": (each_line(lambda fields: ",".join(f'"{f}"' for f in fields)), {}),
    "spaces": (each_line(lambda fields: ",".join(f" {f}\t" for f in fields)), {}),
    "spaces-around-quotes": (each_line(lambda fields: ",".join(f' "{f}" ' for f in fields)), {}),
    "trailing-delimiter": (CLEAN.replace("\n", ",\n"), {}),
    "tab": (CLEAN.replace(",", "\t"), {}),
    "colons": (BODY.replace(",", "::"), {"columns": COLUMNS}),
    "pipe": (CLEAN.replace(",", "|"), {}),
    "blanks": (each_line(lambda fields: " " + "  ".join(fields) + " "), {}),
    "literal": (CLEAN.replace(",", "<>"), {"delimiter": "<>"}),
    "decimal-comma": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "decimal-comma-without-header": (
        BODY.replace(",", ";").replace(".", ","),
        {"columns": COLUMNS},
    ),
    "titles": ('Ratings, by "user\n\nsep=,\n' + CLEAN, {}),
    "skip-rows": ("854\nuser,item\n" + BODY, {"columns": COLUMNS, "skip_rows": 2}),
    "header-case": (" USER_ID , MovieID,Rating,Time\n" + BODY, {}),
    "recbole": ("user_id:token,item_id:token,rating:float,timestamp:float\n" + BODY, {}),
    "own-names": (
        "Käufer,b,c,d\n" + BODY,
        {"user": "KÄUFER", "item": "b", "rating": "c", "time": "d"},
    ),
    "column-order": (each_line(lambda fields: ",".join(reversed(fields))), {}),
    "pandas-index": (each_line(lambda f: ("" if f[0] == "user" else "9") + "," + ",".join(f)), {}),
    "columns-and-header": (CLEAN, {"columns": COLUMNS}),
    "columns-and-reordered-header": (each_line(lambda f: ",".join(f[::-1])), {"columns": COLUMNS}),
    "columns-and-usual-header": ("userId,movieId,rating,timestamp\n" + BODY, {"columns": COLUMNS}),
    "columns-overrule-header": ("a,b,c,d\n" + BODY, {"columns": COLUMNS, "header": True}),
    "numbered-run": (
        BODY,
        {"columns": ["c1..c4"], "user": "c1", "item": "c2", "rating": "c3", "time": "c4"},
    ),
    "joined-with-cat": (CLEAN[:HALF] + "\ufeff" + HEADER + CLEAN[HALF:], {}),
    "joined-in-another-spelling": (
        CLEAN[:HALF] + '"User","Item",rating,timestamp\n' + CLEAN[HALF:],
        {},
    ),
    "joined-without-headers": (BODY.replace("\n", "\n\ufeff", 3), {"columns": COLUMNS}),
    "columns-below-an-empty-row": (",,,\n" + CLEAN, {"columns": COLUMNS}),
    "columns-within-a-wider-header": (
        each_line(lambda f: "a,b,c," + ",".join(f)),
        {"columns": COLUMNS, "delimiter": ","},
    ),
    "content-type": (CLEAN, {"format": "Text/CSV; label_size=1; charset=utf-8"}),
    "latin-1": (CLEAN.encode("latin-1"), {"encoding": "ISO-8859-1"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "UTF-16"}),
    "unused-column-not-utf-8": (CLEAN.encode().replace(b"\n", b",\xff\n"), {}),
    "gzip": (gzip.compress(CLEAN.encode()), {}),
    "gzip-members": (gzip.compress(HEADER.encode()) + gzip.compress(BODY.encode()), {}),
    "bzip2": (bz2.compress(CLEAN.encode()), {}),
    "xz": (lzma.compress(CLEAN.encode()), {}),
    "zstd": (zstd(CLEAN.encode()), {}),
    "zip": (zipped({"ratings.csv": CLEAN}), {}),
    "zip-from-a-mac": (zipped({"a/": "", "a/r.csv": CLEAN, "__MACOSX/a/._r.csv": "x"}), {}),
    "tar": (tarred(CLEAN), {}),
}

GOOD = "1,2,3,4\n"
FAULTS = {
    "short-row": (HEADER + GOOD + "1,2\n", {}, ":3: expected 4 fields but found 2"),
    "long-row": (HEADER + "1,2,3,4,5\n", {}, ":2: expected 4 fields but found 5"),
    "word-as-time": (HEADER + GOOD * 2 + "1,2,3,soon\n", {}, ":4: the time 'soon' is neither"),
    "ambiguous-date": (HEADER + "1,2,3,01/02/2024\n", {}, "describe it in time_format"),
    "impossible-date": (HEADER + "1,2,3,31.02.2024\n", {"time_format": "%d.%m.%Y"}, ":2: the time"),
    "empty-id": (HEADER + "1, ,3,4\n", {}, ":2: the item is empty"),
    "nan-rating": (HEADER + "1,2,NaN,4\n", {"min_rating": 1}, ":2: the rating 'NaN' is not"),
    "line-after-quoted-newlines": (HEADER + '"a\r\nb\nc",2,3,4\n\n1\n', {}, ":6: expected 4"),
    "line-after-titles": ("x\ntitle\n\n" + HEADER + "1\n", {"skip_rows": 1}, ":5: expected 4"),
    "line-in-a-late-chunk": (
        HEADER + GOOD * 300_000 + "1\n" + GOOD * 99_999 + "2\n",
        {},
        ":300002: ",
    ),
    "unclosed-quote": (
        HEADER + GOOD + '"1,2,3,4\n' + GOOD,
        {"bad_rows": "skip"},
        ":3: a quote opens",
    ),
    "stray-quotes": (HEADER + '"1,2,3,4\n' * 2, {"bad_rows": "skip"}, ":2: a quote opens"),
    "text-after-quote": (HEADER + '"a"b,2,3,4\n', {}, ":2: a quoted field goes on"),
    "latin-1": (CLEAN.encode("latin-1"), {}, "not valid UTF-8; set 'encoding'"),
    "utf-16": (CLEAN.encode("utf-16"), {}, "ISO-8859-1, CP1252 or UTF-16"),
    "wrong-encoding": (
        HEADER + GOOD + "é,2,3,4\n",
        {"encoding": "ASCII"},
        ":3: the text is not valid ASCII",
    ),
    "nul": (HEADER + "1\0,2,3,4\n", {}, ":2: the user '1\\x00' holds a NUL"),
    "escape-codes": (HEADER + "1,2,3,\x1b[2J\n", {}, "'\\x1b[2J'"),
    "no-header": (
        GOOD,
        {},
        "'1,2,3,4'; if the file has none, list its columns, as in 'columns: [user",
    ),
    "other-names": ("user,product,time\n", {}, "(there are: user, product, time)"),
    "two-candidates": ("user,user_id,item,time\n", {}, "could both be the user"),
    "too-few-columns": (GOOD, {"columns": ["user", "item", "time"]}, "'columns' lists 3 names"),
    "columns-against-header": ("movieId,userId,r,t\n" + GOOD, {"columns": COLUMNS}, "disagree"),
    "joined-in-another-order": (
        HEADER + GOOD + "item,user,rating,timestamp\n",
        {"bad_rows": "skip"},
        ":3: this is a second header",
    ),
    "zeroed-start": ("\0" * 4096 + CLEAN, {}, "starts with NUL bytes"),
    "empty": ("", {}, "there is no data in it"),
    "header-only": (HEADER, {}, "there is no data in it"),
    "all-bad": (HEADER + "1\n", {"bad_rows": "skip"}, "all are bad"),
    "cut-gzip": (gzip.compress(CLEAN.encode())[:-900], {}, "damaged or cut short"),
    "changed-gzip": (changed(gzip.compress(CLEAN.encode(), 0)), {}, "wrong checksum"),
    "changed-tar": (changed(tarred(CLEAN)), {}, "wrong checksum"),
    "changed-zip": (changed(zipped({"a": CLEAN}, zipfile.ZIP_STORED)), {}, "CRC"),
    "cut-bzip2": (bz2.compress(CLEAN.encode())[:-900], {}, "damaged or cut short"),
    "cut-xz": (lzma.compress(CLEAN.encode())[:-900], {}, "damaged or cut short"),
    "cut-zstd": (zstd(CLEAN.encode())[:-900], {}, "damaged or cut short"),
    "cut-zip": (zipped({"a": CLEAN})[:-900], {}, "damaged or cut short"),
    "two-files-in-a-zip": (zipped({"a": CLEAN, "b": CLEAN}), {}, "more than one file"),
    "endless-record": (
        gzip.compress((HEADER + GOOD * 30 + '"' + "x\n" * 2**25).encode() + b"x" * 2**20, 1),
        {},
        ":32: this record is longer than 64 MiB",
    ),
}


@pytest.fixture(scope="module")
def spellings(serve_files):
    return serve_files(SPELLINGS, partial(keys_for, min_rating=1.5))


@pytest.fixture(scope="module")
def faults(serve_files):
    return serve_files(FAULTS | {"clean": SPELLINGS["clean"]}, keys_for)


@pytest.mark.parametrize("name", list(SPELLINGS)[1:])
def test_same_result_as_a_clean_file(spellings, name):
    assert spellings.info(name) == spellings.info("clean")


@pytest.mark.parametrize("name", FAULTS)
def test_bad_input_is_explained_and_the_daemon_serves_on(faults, name):
    message = faults.error(name)
    assert f"/{name}:" in message and FAULTS[name][2] in message
    assert "\x1b" not in faults.log
    assert next(iter(faults.stream("clean", batch_size=4)))["valid"].all()


def test_skipped_rows_are_counted_and_the_first_few_logged(load):
    daemon = load(HEADER + "x\n" + BODY + "1,2,3,never\n" * 20, bad_rows="skip")
    assert daemon.info() | {"warnings": []} == load(CLEAN, repeats="first").info() | {
        "bad_rows": 21
    }
    assert "ratings.csv:2: skipped: expected 4 fields" in daemon.log
    assert daemon.log.count(": skipped: ") == 5 and "bad rows skipped: 21" in daemon.log


@pytest.mark.parametrize(
    ("escape", "field", "value"),
    [
        ("quote", '" a ""b"" "', ' a "b" '),
        ("quote", '5" disk', '5" disk'),
        ("backslash", r'"a \"b\", \\ \n"', r'a "b", \ \n'),
        ("none", '"a', '"a'),
    ],
)
def test_escapes(load, escape, field, value):
    assert load(f"{HEADER}{field},2,3,4\n", escape=escape).lookup("user") == [value]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (HEADER + GOOD + '1,2,"a,4\n' + GOOD + '1,2,b",4\n', ":3: quotes join 3 lines"),
        (GOOD + HEADER + GOOD, ":2: the lines above this header are skipped"),
        (HEADER + GOOD + "1,3,3,2020-01-01\n", "both numbers and dates"),
    ],
)
def test_what_is_valid_but_suspect_is_warned_of(load, text, warning):
    daemon = load(text)
    daemon.info()
    assert any(line.startswith("warning") and warning in line for line in daemon.log.splitlines())


def test_an_encoding_that_holds_letters_back_is_flushed(load):
    assert load("user,item\n1,abc", encoding="CP1258", holdout="none").lookup("item") == ["abc"]


def dump(path, columns, threads=3, **keys):
    keys = json.dumps({"path": str(path)} | keys)
    result = run(BUILD / "tests/dump_source", keys, threads, *columns)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("seed", range(6))
def test_random_tables_equal_pythons_csv_on_all_threads(tmp_path, seed):
    r = random.Random(seed)
    delimiter, line_end = ",\t;"[seed % 3], ["\n", "\r\n", "\r"][seed // 2]
    pieces = ["a", "bc", "é", '"', '""', ",", ";", "\n", "\r\n", "\r", "x y", "\\", "z" * 40]
    rows = [
        [str(i), *("".join(r.choices(pieces, k=r.randrange(5))) for _ in "bc")]
        for i in range(50_000)
    ]
    rows[777][1] = "long\n" * 300_000
    style = {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL} if seed % 2 else {}
    with open(tmp_path / "t.csv", "w", newline="", encoding="utf-8") as out:
        for row in [list("abc"), *rows]:
            line = io.StringIO()  # with "\r\n" as its line end, the writer quotes both
            csv.writer(line, delimiter=delimiter, **style).writerow(row)
            out.write(line.getvalue().removesuffix("\r\n") + line_end)
    assert dump(tmp_path / "t.csv", "abc", escape="backslash" if style else "quote") == rows


def test_csv_spectrum(public_data, start):
    folder = public_data / "tabular/csv-spectrum"
    expected = {p.stem: json.loads(p.read_text()) for p in (folder / "json").glob("*.json")}
    assert len(expected) == 11
    datasets = {}
    for name, records in expected.items():
        path, columns = folder / f"csvs/{name}.csv", list(records[0])
        assert dump(path, columns) == [list(record.values()) for record in records]
        for column in columns:
            if all(record[column] for record in records):  # an id cannot be empty
                datasets[f"{name}/{column}"] = keys_for(
                    path, user=column, item=column, holdout="none"
                )
    daemon = start(datasets)
    for dataset in datasets:
        name, column = dataset.split("/")
        assert daemon.lookup("user", dataset) == [record[column] for record in expected[name]]


def write_parts(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_ratings(folder / name, [(name, 1, 1, 1)])


def test_folders_are_read_in_bytewise_path_order(start, tmp_path):
    read = ["B", "a-1", "a/x", "a/y/z", "a0", "é"]
    write_parts(tmp_path, [*read, "a/y/deep/no", ".hidden", "_temporary/x", "dtrain.cache.page"])
    (tmp_path / "_SUCCESS").write_text("done")
    (tmp_path / "empty").touch()
    (tmp_path / "a/up").symlink_to(tmp_path)
    (tmp_path / "a/self").symlink_to("self")
    daemon = start({"data": keys_for(tmp_path), "deeper": keys_for(tmp_path, max_depth=4)})
    assert daemon.lookup("user") == read
    assert "a/y/deep: not read" in daemon.log
    assert "a/y/deep/no" in daemon.lookup("user", "deeper")


def test_lists_globs_and_parts_with_other_layouts(start, tmp_path):
    write_parts(
        tmp_path, ["p2.csv", "p1.csv", "_p.csv", "q[1].txt", "_temporary/p.csv", "day/p.csv"]
    )
    (tmp_path / "p3.csv").write_text("time;item;user\n1;1;p3.csv\n")
    (tmp_path / "untimed").write_text("user,item\n1,1\n")
    paths = [f"{tmp_path}/q[1].txt", f"{tmp_path}/*.csv", f"{tmp_path}/*/p.csv"]
    mixed = [*paths, f"{tmp_path}/untimed"]
    daemon = start(
        {
            "data": keys_for("") | {"path": paths},
            "mixed": keys_for("", holdout="none") | {"path": mixed},
        }
    )
    assert daemon.lookup("user") == ["q[1].txt", "p1.csv", "p2.csv", "p3.csv", "day/p.csv"]
    assert "untimed: it has no time column, unlike" in daemon.error("mixed")


def test_a_missing_split_is_an_error_unless_optional(load, tmp_path):
    assert "absent: no such file" in load(CLEAN, test_path=tmp_path / "absent").error()
    daemon = load(CLEAN, test_path=tmp_path / "absent", optional_splits=True)
    assert list(daemon.info()["rows"]) == ["train"]


def test_overlap_is_counted_and_warned_of(load, tmp_path):
    test = write_ratings(tmp_path / "test.csv", [*ROWS[:3], (ROWS[0][0], "new", 1, 1)])
    daemon = load(CLEAN, test_path=test)
    assert (daemon.info()["overlap"], daemon.info()["rows"]["test"]) == (3, 1)
    assert "warning: data: 3 rows of valid_path or test_path" in daemon.log


def test_a_pipe_that_appears_late_holds_up_no_other_dataset(start, tmp_path):
    (tmp_path / "clean").write_text(CLEAN)
    daemon = start(
        {
            "data": keys_for(tmp_path / "channel", pipe=True),
            "clean": keys_for(tmp_path / "clean"),
            "never": keys_for(tmp_path / "other", pipe=True, pipe_timeout="50ms"),
        }
    )
    clean = daemon.info("clean")
    assert "raise pipe_timeout" in daemon.error("never")
    assert daemon.status()["datasets"][0]["state"] == "loading"
    os.mkfifo(tmp_path / "channel_0")
    with open(tmp_path / "channel_0", "wb", buffering=0) as pipe:
        for at in range(0, len(CLEAN.encode()), 1501):
            pipe.write(CLEAN.encode()[at : at + 1501])
            time.sleep(0.005)
    assert daemon.info() == clean


def test_a_pipe_that_is_named_twice_is_refused(start, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    (link := tmp_path / "link").symlink_to(fifo)
    daemon = start(
        {
            "linked": keys_for(fifo, test_path=str(link)),
            "channel": keys_for(tmp_path / "train", test_path=str(tmp_path / "train"), pipe=True),
        }
    )
    assert "link: this pipe is named twice" in daemon.error("linked")
    assert "train_0: this pipe is named twice" in daemon.error("channel")


def test_a_pipe_is_read_anew_and_a_dead_writer_is_an_error(start, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    daemon = start({"data": keys_for(tmp_path / "fifo")})
    (tmp_path / "fifo").write_text(CLEAN)
    wait_for(daemon.info)
    daemon.restart()
    (tmp_path / "fifo").write_text(HEADER + GOOD + "1,2,3,17")
    assert "fifo:3: the pipe closed in the middle" in daemon.error()
