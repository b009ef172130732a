"""The files of knowledge graphs: layouts, maps and faults."""

import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from models.triples import Graph, as_tsv, synthetic_graph, triples_keys
from support.batches import all_rows

TRIPLES = synthetic_graph(sizes=(200,))["train"]
MODEL = Graph({"train": TRIPLES})
CLEAN = as_tsv(TRIPLES)
IDS = as_tsv(tuple(map(str, triple)) for triple in MODEL.splits["train"])
NAMES = MODEL.entities[::-1]


def as_parquet(names):
    out = io.BytesIO()
    pq.write_table(pa.table(list(zip(*TRIPLES, strict=True)), names=names), out)
    return out.getvalue()


def map_of(names, form="{id}\t{name}\n"):
    return "".join(form.format(id=i, name=name) for i, name in enumerate(names))


SAME = {
    "clean": (CLEAN, {}),
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "spaces": (CLEAN.replace("\t", " "), {}),
    "quoted-csv": ("".join('"{}","{}","{}"\n'.format(*triple) for triple in TRIPLES), {}),
    "header": ("Head\tRelation\tTail\n" + CLEAN, {}),
    "rdf-header": ("subject\tpredicate\tobject\n" + CLEAN, {}),
    "partly-known-header": ("subject\tverb\tobject\n" + CLEAN, {"relation": "verb"}),
    "unknown-header": ("h\tr\tt\n" + CLEAN, {"header": True}),
    "other-order": (
        "tail,x,head,relation\n" + "".join(f"{t},,{h},{r}\n" for h, r, t in TRIPLES),
        {},
    ),
    "named": ("a\tb\tc\n" + CLEAN, {"head": "a", "relation": "b", "tail": "c"}),
    "listed": (as_tsv((h, t, r) for h, r, t in TRIPLES), {"columns": ["head", "tail", "relation"]}),
    "twice": (CLEAN * 2, {}),
    "parquet": (as_parquet(["head", "relation", "tail"]), {}),
    "bad-row": (CLEAN + "a\t\tb\n", {"bad_rows": "skip"}),
}
MAPS = {
    "id-first": map_of(NAMES),
    "name-first": map_of(NAMES, "{name},{id}\r\n"),
    "counted": f"{len(NAMES)}\r\n" + map_of(NAMES, "{name} {id}\n"),
    "headed": "id\tlabel\n" + map_of(NAMES),
    "sorted-by-name": "".join(sorted(map_of(NAMES, "{name}\t{id}\n").splitlines(True))),
    "pandas": ",0\n" + map_of(NAMES, "{name},{id}\n"),
    "gzip": gzip.compress(map_of(NAMES).encode()),
}
BAD_MAPS = {
    "short": (
        f"{len(NAMES) + 1}\n" + map_of(NAMES),
        f"short.map:1: the count line says {len(NAMES) + 1}",
    ),
    "from-one": (
        map_of(["", *NAMES]).partition("\n")[2],
        f"entry {len(NAMES)} has '{len(NAMES)}' in column 1",
    ),
    "same-id": (map_of(NAMES) + "0\tother\n", "neither column holds the ids"),
    "same-name": (map_of([*NAMES, NAMES[2]]), f"'{NAMES[2]}' has the ids 2 and {len(NAMES)}"),
    "incomplete": (
        map_of(NAMES[:-1]),
        f"incomplete:1: the head '{NAMES[-1]}' is not in entity_map",
    ),
    "ragged": (map_of(NAMES[:30]) + "30\ta\tb\n", "ragged.map:31: expected 2 fields but found 3"),
    "empty": ("", "the entity_map has no entries"),
}
BAD = {
    "header-or-data": ("head\tantonym\ttail\n" + CLEAN, {}, "the key 'relation'", "header: false"),
    "two-heads": ("head,relation,tail,source\na,r,b,x\n", {}, "could both be the head"),
    "two-fields": ("a b\tc\n", {}, "two-fields:1: expected 3 fields but found 2"),
    "count-line": ("200\n" + IDS, {}, "count-line:1: expected 3 fields but found 1", "skip_rows"),
    "empty-name": (CLEAN + "a\t\tb\n", {}, "empty-name:201: the relation is empty"),
    "no-rows": ("head\trelation\ttail\n", {}, "no training rows"),
    "names-as-ids": (CLEAN, {"triples_as": "ids"}, "names-as-ids:1: the head 'e", "triples_as"),
    "negative-id": (IDS + "1\t-1\t2\n", {"triples_as": "ids"}, "the relation '-1' is not an id"),
    "sparse-ids": ("0\t0\t2000000000\n", {"triples_as": "ids"}, "entity ids reach 2000000000"),
    "no-map": (CLEAN, {"entity_map": "absent", "optional_splits": True}, "absent: no such file"),
}
OTHERS = {
    "double-colons": ("Gene::1,binds,Drug::2\n", {}),
    "quotes": ('"a\tr\tb"\nsay "c"\tr\t007\n7\tr\t007\n', {}),
    "all-quoted": ("".join('"{}"\t"{}"\t"{}"\n'.format(*triple) for triple in TRIPLES), {}),
    "doubtful-header": ("h\tr\tt\n" + CLEAN, {}),
    "ids": ("5\t2\t0\n1\t0\t5\n", {"triples_as": "ids"}),
}


@pytest.fixture(scope="module")
def served(serve_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")

    def with_map(name, content):
        (folder / f"{name}.map").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return {"entity_map": folder / f"{name}.map"}

    files = SAME | BAD | OTHERS | {name: (CLEAN, with_map(name, MAPS[name])) for name in MAPS}
    files |= {name: (CLEAN, with_map(name, BAD_MAPS[name][0])) for name in BAD_MAPS}
    few = with_map("few", map_of("abc"))
    files["past-the-map"] = ("0\t0\t3\n", few | {"triples_as": "ids"})
    files["ids-as-names"] = ("0\t0\t2\n", few)
    files["skips-unmapped"] = ("a\tr\tx\nb\tr\ta\n", few | {"bad_rows": "skip"})
    return serve_files(files, triples_keys)


@pytest.mark.parametrize("name", SAME)
def test_layouts_give_the_same_graph(served, name):
    assert served.info(name)["fingerprint"] == served.info("clean")["fingerprint"]
    assert served.lookup("entity", name) == MODEL.entities


@pytest.mark.parametrize("name", MAPS)
def test_a_map_fixes_the_numbering(served, name):
    assert served.lookup("entity", name) == NAMES
    rows = all_rows(served.stream(name, batch_size=256))
    Graph({"train": TRIPLES}, NAMES).check_epoch(rows)


@pytest.mark.parametrize("name", BAD_MAPS)
def test_a_bad_map_is_explained(served, name):
    assert BAD_MAPS[name][1] in served.error(name)


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_explained(served, name):
    assert all(part in served.error(name) for part in BAD[name][2:]), served.error(name)


def test_triples_must_suit_their_map(served):
    assert "past-the-map:1: the tail '3' is not an id from 0 to 2" in served.error("past-the-map")
    assert "set triples_as: ids" in served.error("ids-as-names")
    info = served.info("skips-unmapped")
    assert (info["bad_rows"], info["rows"], info["unseen_entities"]) == (1, {"train": 1}, 1)
    (batch,) = served.stream("skips-unmapped", batch_size=1, negatives=200)
    assert set(batch["negative"][0]) == {0, 1, 2}  # all that the map lists


def test_quotes_between_tabs_are_text(served):
    assert served.lookup("entity", "quotes") == ['"a', 'b"', 'say "c"', "007", "7"]
    served.info("all-quoted")
    assert served.log.count("set escape: quote") == 1


def test_double_colons_may_be_part_of_names(served):
    assert served.lookup("entity", "double-colons") == ["Gene::1", "Drug::2"]


def test_a_file_without_a_header_is_not_assumed_to_differ_from_one_with(start, tmp_path):
    (tmp_path / "a").write_text("head,tail,relation\na,b,r\n")
    (tmp_path / "b").write_text("b,c,r\n")
    daemon = start({"data": triples_keys(tmp_path / "a", test_path=tmp_path / "b")})
    assert f"b:1: it has no header, and that of {tmp_path}/a is not" in daemon.error()


def test_a_first_row_that_may_be_a_header_is_warned_of(served):
    served.info("doubtful-header")
    assert "('h', 'r', 't'); if that is a header" in served.log


def test_ids_without_a_map_are_kept(served):
    assert served.lookup("entity", "ids") == list("012345")
    rows = all_rows(served.stream("ids", batch_size=2, shuffle=False))
    assert [row[:3] for row in rows] == [(5, 2, 0), (1, 0, 5)]


def test_a_changed_map_rebuilds_the_index(start, tmp_path):
    (tmp_path / "graph").write_text("a\tr\tb\n")
    (tmp_path / "map").write_text(map_of("ab"))
    daemon = start({"data": triples_keys(tmp_path / "graph", entity_map=tmp_path / "map")})
    assert daemon.lookup("entity") == ["a", "b"]
    (tmp_path / "map").write_text(map_of("ba"))
    daemon.restart()
    assert daemon.lookup("entity") == ["b", "a"]
