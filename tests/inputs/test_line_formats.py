"""The formats lists and ntriples."""

import gzip

import pytest

from support.saving import dump

PAIRS = "user,item\n0,3\n0,1\n0,4\n1,1\n3,0\n3,3\n"
LISTS = "0 3 1 4\n1 1\n2\n3 0 3\n"


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (LISTS, {}),
        ("\ufeff" + LISTS.replace(" ", " \t").replace("\n", " \r\n\r\n"), {}),
        (LISTS.replace(" ", ",").replace("\n", ",,\n"), {"format": "lists"}),
        ("user items\n" + LISTS, {"format": "lists", "header": True}),
        (LISTS.replace(" ", ";"), {"format": "lists", "delimiter": "semicolon"}),
    ],
)
def test_lists_are_their_pairs(serve, content, keys):
    assert serve(content, holdout="none", **keys).info() == serve(PAIRS, holdout="none").info()


def test_lists_keep_the_order_of_their_items(serve):
    assert serve(LISTS, time="file_order").info() == serve(PAIRS, time="file_order").info()
    assert "set time: file_order" in serve(LISTS).error()


def test_lists_are_not_guessed_where_a_line_may_have_no_user(serve):
    assert "found no header" in serve("5 3 1\n2 4\n5 1 1 2\n", holdout="none").error()
    assert "found no header" in serve("1 10 5\n2 11 3\n3 12\n4 13 1\n", holdout="none").error()
    error = serve(LISTS, holdout="none", columns=["user", "item"]).error()
    assert "format: lists" in error and "bad_rows" not in error


def test_doubtful_lists_are_warned_of_or_refused(serve):
    keys = {"format": "lists", "holdout": "none"}
    assert ":1: 'user items' is read as a user" in serve("user items\n" + LISTS, **keys).warnings()
    assert "is read as a user" in serve("user,items\nann,x,y\n", **keys).warnings()
    for line in ("1;10;11", "1\t10;11", '1,"10 11"', "1 [10, 11]"):
        assert "separate the ids with blanks" in serve(line, **keys).error()
    daemon = serve("1\tStar Wars\tAlien\n", delimiter="tab", **keys)
    assert daemon.lookup("item") == ["Star Wars", "Alien"]


def test_gowalla_equals_its_lines(public_data, start):
    folder = public_data / "recsys/lightgcn-gowalla"
    paths = {"path": folder / "train.txt.gz", "test_path": folder / "test.txt"}
    daemon = start({"data": {"kind": "interactions"} | paths})
    assert daemon.info()["rows"] == {"train": 96_443, "test": 28_355}
    (batch,) = daemon.stream(batch_size=96_443, negatives=0, shuffle=False)
    users, items = daemon.lookup("user"), daemon.lookup("item")
    lines = map(str.split, gzip.decompress(paths["path"].read_bytes()).decode().splitlines())
    ours = [(users[u], items[i]) for u, i in zip(batch["user"], batch["item"], strict=True)]
    assert ours == [(user, item) for user, *own in lines for item in own]


TERMS = {
    "<http://a/b#c>": "<http://a/b#c>",
    "_:b.1": "_:b.1",
    '"two words . # <x>"': '"two words . # <x>"',
    '"chat"@fr-BE': '"chat"@fr-BE',
    '"1"^^<http://a/int>': '"1"^^<http://a/int>',
    '""': '""',
    r'"\u00E9\U0001F600\t\'"': '"é\U0001f600\t\'"',
    r'"\"\u0022\\u0041\u000A\r"': r'"\"\"\\u0041\n\r"',
    r'"\uD800 \u12 \q \u0000"': r'"\uD800 \u12 \q \u0000"',
    r"<http://a/\u00e9>": "<http://a/é>",
}


@pytest.mark.parametrize("line", ["_:s <p> {} .\n", "\t_:s\t<p>\t{}.# note\r\n\n", "_:s<p>{} .\r"])
def test_terms_are_names_with_uniform_escapes(tmp_path, line):
    (tmp_path / "file").write_text("# a title\n" + "".join(map(line.format, TERMS)))
    expected = [["_:s", "<p>", name] for name in TERMS.values()]
    assert dump(tmp_path / "file", "subject", "predicate", "object") == expected


def test_ntriples_have_the_fingerprint_of_their_terms_and_columns_overrules_the_guess(serve):
    graph = '<a> <p> <b> .\n<b> <p> "c" .\n'
    tabs = '<a>\t<p>\t<b>\n<b>\t<p>\t"c"\n'
    assert serve(graph, "triples").info() == serve(tabs, "triples").info()
    listed = serve(graph, "triples", columns=["head", "relation", "tail", "dot"])
    assert listed.lookup("entity") == ["<a>", "<b>", "c"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("<a> <p> <b>", "does not end in a dot"),
        ("<a> <p> <b> . <c>", "does not end in a dot"),
        ("<a> <p> <b> <g> .", "N-Quads"),
        ('"a" <p> <b> .', "the subject is not <IRI> or _:label"),
        ("<a> ex:p <b> .", "the predicate is not <IRI>, at 'ex:p <b> .'"),
        ('<a> <p> "b\\', "the object is not"),
        ("<a> <p> <b", "the object is not"),
    ],
)
def test_a_bad_triple_is_explained(serve, line, message):
    error = serve(f"<a> <p> <b> .\n{line}\n<a> <p> <c> .\n", "triples").error()
    assert "file:2: " in error and message in error


def test_schema_org_equals_its_lines(public_data):
    path = public_data / "recsys/schemaorg/schemaorg-current-https.nt.gz"
    lines = [line for line in gzip.decompress(path.read_bytes()).decode().split("\n") if line]

    def decoded(text):
        return text.encode("ascii", "backslashreplace").decode("unicode_escape")

    rows = dump(path, "subject", "predicate", "object")
    assert [decoded(" ".join(row) + " .") for row in rows] == list(map(decoded, lines))
