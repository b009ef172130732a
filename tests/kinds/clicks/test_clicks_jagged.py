"""Click logs in the layout of TorchRec's KeyedJaggedTensor."""

import pytest

import feederd
from models.clicks import ALL_FIELDS, LISTS, Log, clicks_keys, rich_log, write_log
from support.batches import all_rows

ROWS = rich_log(1300)  # several blocks of a batch, and a part of one
KEYS = {
    "data": ALL_FIELDS | {"lists": LISTS},
    "no-lists": ALL_FIELDS,
    "only-lists": {"lists": {"tags": LISTS["tags"]}},
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jagged")
    path = write_log(folder / "log", ROWS)
    (folder / "tiny").write_text("click,item,genres\n1,a,x|y\n0,b,\n0,a,y\n")
    genres = {"genres": {"separator": "|", "max_length": 4}}
    return {name: clicks_keys(path, **keys) for name, keys in KEYS.items()} | {
        "tiny": clicks_keys(folder / "tiny", categorical="item", lists=genres),
        "dense": clicks_keys(path, dense="count"),
    }


@pytest.mark.parametrize("name", KEYS)
def test_batches_equal_the_models(daemon, name):
    rows = all_rows(daemon.stream(name, batch_size=1200, layout="jagged"))
    Log(ROWS, **KEYS[name]).check_epoch(rows, layout="jagged")


def test_values_and_lengths_go_field_by_field(daemon):
    stream = daemon.stream("tiny", batch_size=4, layout="jagged", shuffle=False)
    (batch,) = stream
    assert stream.info["keys"] == ["item", "genres"]
    assert batch["values"].tolist() == [1, 2, 1, 1, 2, 2]
    assert batch["lengths"].tolist() == [1, 1, 1, 0, 2, 0, 1, 0]
    assert batch["values"].dtype == batch["lengths"].dtype == "int32"


def test_keys_are_distinct_and_in_the_order_of_the_fields(daemon):
    info = daemon.info()
    names = [field["name"] for field in info["fields"]]
    assert names[0] == names[5] == "site"
    assert info["keys"] == [*names[:5], "site_hashed", *names[6:]]


@pytest.mark.parametrize(
    ("select", "columns"),
    [("values", ["lengths", "values"]), ("lengths", ["lengths"]), ("label", ["label"])],
)
def test_select(daemon, select, columns):
    (whole,) = daemon.stream(batch_size=2000, layout="jagged")
    (part,) = daemon.stream(batch_size=2000, layout="jagged", select=select)
    assert sorted(part) == sorted([*columns, "valid"])
    assert all((part[name] == whole[name]).all() for name in part)


def test_batches_of_uneven_size_and_costly_rows(start, tmp_path):
    """Later batches outgrow the measured ones, and workers cut their blocks into pieces."""
    rows = [{"click": "0", "x": "a|b|c|" * (n > 700) * (n % 99)} for n in range(1400)]
    keys = {"lists": {"x": {"separator": "|", "max_length": 9000, "size": 7}}}
    daemon = start({"data": clicks_keys(write_log(tmp_path / "log", rows), **keys)}, threads=4)
    expected = Log(rows, **keys).rows(layout="jagged")
    for size in (20, 1400):
        assert all_rows(daemon.stream(batch_size=size, layout="jagged", shuffle=False)) == expected


def test_only_a_jagged_state_names_the_layout(daemon):
    padded, jagged = daemon.stream(batch_size=8), daemon.stream(batch_size=8, layout="jagged")
    assert "layout" not in padded.state_dict()["options"]
    with pytest.raises(feederd.Error, match="the state has layout="):
        jagged.load_state_dict(padded.state_dict())


def test_a_dataset_without_ids_is_refused(daemon):
    with pytest.raises(feederd.Error, match="only dense fields"):
        daemon.stream("dense", batch_size=8, layout="jagged")
