"""Text that could be read in two ways, advice that names the cause, and warnings for trainers."""

import gzip
import warnings

import pytest

import feederd
from models.table import read
from support.programs import wait_for

LISTED = {"columns": ["user", "item"], "holdout": "none"}
RATIO = {"columns": ["label", "ratio"], "categorical": "ratio"}
PAIRS = {"text": "text", "category": "y"}

# The kind, the content, the keys, and a part of the message.
WARNINGS = {
    "renamed-header": ("interactions", "a,b\n1,x\n2,y\n", LISTED, ":1: 'a,b' is read as a row"),
    "numbered-header": ("interactions", "0,1\na,x\n", LISTED, ":1: '0,1' is read as a row"),
    "numbered-triples": ("triples", "\n0\t1\t2\n5\t1\t7\n", {}, ":2: '0\\t1\\t2' is read"),
    "header-of-triples": ("triples", "s,p,o\n1,2,3\n4,5,6\n", {}, "looks like a header"),
    "id-first": ("table", "ID,x\n1,2\n", {}, "'ID', but it looks like an id"),
    "no-label": ("table", "y,x\n1,2\n", {"label": None}, "the column 'y' is a feature"),
    "target-last": ("table", "a,b,Target\n1,2,3\n", {}, "column 3 is named 'Target'"),
    "ratio": ("clicks", "1\t0:30\n", RATIO, "set format: csv if"),
    "totals": (
        "table",
        "n,y,x\na,1,2\nTotal,1,2\n,,\n",
        {"label": "y", "features": "x"},
        ":3: this last row",
    ),
    "stray-return": ("pairs", "y,text\np,a\rq,b\n", PAIRS, ":2: a carriage return"),
}
SETTLED = {
    "renamed-header": {"header": False},
    "numbered-triples": {"header": "Yes"},
    "id-first": {"label": "id"},
    "ratio": {"format": "csv"},
}
CLEAN = {
    "numbers": ("interactions", "0,1\n2,3\n4,5\n", LISTED),
    "total-as-a-name": ("interactions", "total,b\nc,d\n", LISTED),
    "words": ("interactions", "a,b\nc,d\ne,f\n", LISTED),
    "target-first": ("table", "target,id,y2\n1,2,3\n", {}),
    "doubled-return": ("interactions", "user,item\na,1\r\r\nb,2\r\r\n", {"holdout": "none"}),
    "ratio-and-more": ("clicks", "1\t16:9\tx\n", RATIO | {"columns": ["label", "ratio", "z"]}),
    "json-title": ("interactions", '{"day": 1}\nuser,item\na,1\n', {"holdout": "none"}),
    "spaced-names": ("interactions", "User ID,movie-id\na,1\n", {"holdout": "none"}),
    "exact-name-wins": ("interactions", "user,movie_id,item_id\na,1,2\n", {"holdout": "none"}),
}
ADVICE = {
    "fourth-column": ("triples", "a\tb\tc\t0.5\n", {}, "name each of them in 'columns'"),
    "libffm": ("table", "1 0:3:1 1:8:1\n", {}, "looks like LIBFFM"),
    "libsvm-as-csv": ("table", "1 0:2 3:1\n", {"format": "csv"}, "needs format: libsvm"),
    "libsvm-named": ("table", "k1 0:1\nk2 1:5\n", {}, "'k1 0:1' looks like LIBSVM without a label"),
    "libsvm-in-part": ("table", "1 0:1 oops\n", {}, "set format: libsvm to see"),
    "json-as-csv": ("interactions", '{"a": 1}\n', {"format": "csv"}, "needs format: jsonl"),
    "turtle": ("triples", "@prefix a: <b> .\n", {}, "Turtle"),
    "ratio": ("clicks", "1 16:9\n", RATIO, "set format: csv"),
    "free-time": ("interactions", "user,item,time\na,b,noon\n", {}, "set time: file_order"),
    "word-label": ("table", "y,x\ncat,1\n", {}, "in 'labels'"),
    "word-click": ("clicks", "click,x\nyes,1\n", {"dense": "x"}, "in 'labels'"),
    "marker": ("table", "y,x\n1,?\n", {}, "list it in 'missing'"),
    "other-mark": ("table", "y;x\n1;1.5\n", {"decimal": "comma"}, "'1.5' has another decimal mark"),
    "marked-id": ("interactions", "?,1\n", LISTED | {"missing": "?"}, "'?' is listed in 'missing'"),
    "grouped": ("table", "y;x\n1;1.234,5\n", {}, "set the key 'decimal'"),
    "after-return": ("pairs", "y,text\np,a\np,b\rc\n", PAIRS, ":3: a carriage return"),
    "before-return": ("pairs", "text,y\na,p\nb\rc,p\n", PAIRS, ":3: a carriage return"),
    "thousands": ("table", "y;x\n0;1.234\n1;0,5\n", {}, ":2: '1.234' may have a separator"),
    "thousands-by-comma": ("table", "y;x\n0;0.5\n1;12,345\n", {}, ":3: '12,345' may have"),
    "thousands-far-apart": (
        "clicks",
        "click;x\n0;0,5\n" + "1;7\n" * 400_000 + "0;1.234\n",
        {"dense": "x"},
        ":400003: '1.234' may have a separator of thousands, since line 2 has '0,5'",
    ),
}


@pytest.fixture(scope="module")
def served(serve_files):
    groups = {"warned": WARNINGS, "clean": CLEAN, "advised": ADVICE}
    groups["settled"] = {n: (*WARNINGS[n][:2], WARNINGS[n][2] | k) for n, k in SETTLED.items()}
    files = {
        f"{group}-{name}": (content, keys | {"kind": kind})
        for group, cases in groups.items()
        for name, (kind, content, keys, *_) in cases.items()
    }
    return serve_files(files, lambda path, **keys: keys | {"path": path})


@pytest.mark.parametrize("name", WARNINGS)
def test_what_may_be_misread_is_warned_of(served, name):
    assert WARNINGS[name][3] in served.warnings(f"warned-{name}")


@pytest.mark.parametrize("name", [f"settled-{n}" for n in SETTLED] + [f"clean-{n}" for n in CLEAN])
def test_what_is_settled_or_plain_is_not(served, name):
    assert served.warnings(name) == ""


@pytest.mark.parametrize("name", ADVICE)
def test_an_error_names_the_cause_and_does_not_advise_skipping_every_row(served, name):
    error = served.error(f"advised-{name}")
    assert ADVICE[name][3] in error and "bad_rows" not in error


def test_skipping_is_advised_once_a_row_has_been_good(serve):
    assert "(bad_rows: skip drops such rows)" in serve("y,x\n1,2\n1,?\n", "table").error()


@pytest.mark.parametrize(
    ("content", "decimal"),
    [
        ("1;-1.234.567,5\n0;1.234\n1;0,25\n", "comma"),
        ("1\t-1.234.567,5\n0\t1234\n1\t0,25\n", "comma"),
        ('1,"-1,234,567.5"\n0,"1,234"\n1,0.250\n', "point"),
        ("1;-1234567,5\n0;1234\n1;0.250\n", "auto"),
    ],
)
def test_the_decimal_mark_lets_the_other_separate_thousands(serve, content, decimal):
    features = read(serve(content, "table", decimal=decimal))["features"]
    assert features.ravel().tolist() == [-1234567.5, 1234, 0.25]


def test_the_marks_in_ids_are_left_alone(serve):
    content = "user;item;rating\n1.234;1;4,5\n"
    for decimal in ("auto", "comma"):
        assert serve(content, holdout="none", min_rating=1, decimal=decimal).lookup("user") == [
            "1.234"
        ]


def test_decimal_marks_in_numeric_ids_and_in_markers(serve):
    daemon = serve("user;item\n1.000;1\n1;1\n", holdout="none", decimal="comma", ids="numbers")
    assert daemon.lookup("user") == ["1000", "1"]
    daemon = serve(
        "1;-9.999\n1;-99,90\n1;5\n", "table", decimal="comma", missing=["-9.999", "-99,9"]
    )
    assert daemon.info()["num_values"] == 1


def test_many_features_are_found_by_name(serve):
    names = [f"feature {i}" for i in range(20_000)]
    content = f"y,{','.join(names)}\n1,{','.join(map(str, range(20_000)))}\n"
    features = read(serve(content, "table", features=names[::-1]), batch_size=1)["features"]
    assert features[0].tolist() == list(range(19_999, -1, -1))


def test_a_header_has_a_limit(serve):
    content = gzip.compress(b"name," * 7_000_000 + b"\n1,2\n", 1)
    for kind in ("table", "interactions"):
        assert "the limit for a header" in serve(content, kind).error()


def test_each_warning_is_raised_once_at_the_trainers_line(serve):
    daemon = serve("id,once\n1,2\n", "table")
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        for _ in range(2):
            feederd.Stream("data", batch_size=1, **daemon.connection).close()
            info = daemon.info()
    (warning,) = [w for w in raised if w.category is feederd.DataWarning]
    assert str(warning.message) == f"dataset 'data': {info['warnings'][0]}"
    assert warning.filename == __file__
    daemon.restart()
    assert daemon.info() == info and "read from the cache" in daemon.log


def test_a_warning_that_is_made_an_error_stays_one_and_leaves_no_stream(serve):
    daemon = serve("id,error\n1,2\n", "table")
    with warnings.catch_warnings():
        warnings.simplefilter("error", feederd.DataWarning)
        for call in (daemon.info, lambda: daemon.stream(batch_size=1)) * 2:
            with pytest.raises(feederd.DataWarning, match="looks like an id"):
                call()
    wait_for(lambda: not daemon.status()["streams"])


def test_the_info_has_at_most_a_hundred_warnings(serve):
    files = {f"{part:03}": "a,b\nuser,item\n1,2\n" for part in range(130)}
    listed = serve(files, holdout="none", repeats="first").info()["warnings"]
    assert len(listed) == 101 and listed[-1] == "the daemon's log has 30 more warnings"
