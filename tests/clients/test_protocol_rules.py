"""How the C and the Python client each keep to the protocol, against scripted mock daemons.

Every test here takes `client`, a Driver with one of the two in a process of its own.
"""

import itertools
import time
from contextlib import ExitStack

import numpy as np
import pytest

from support.clients import fails, mock_daemon
from support.programs import wait_for

VALID = {"name": "valid", "dtype": "bool", "shape": [2]}
RAGGED = {"name": "values", "dtype": "int32", "shape": [-1]}
INFO = {"type": "info", "info": {"fingerprint": "f"}}


@pytest.fixture
def mock(tmp_path_factory):
    """Starts a mock_daemon with this function for its answers."""
    folder = tmp_path_factory.mktemp("mock")
    numbers = itertools.count()
    with ExitStack() as stack:
        yield lambda answer: stack.enter_context(
            mock_daemon(f"ipc://{folder}/{next(numbers)}", answer)
        )


def refusal(code):
    return {"type": "error", "code": code, "message": f"the mock says {code}"}


def opened(columns=(VALID,), position=0):
    return {
        "type": "opened",
        "info": {"fingerprint": "f"},
        "columns": list(columns),
        "state": {"epoch": 0, "position": position, "options": {}},
        "samples": 100,
        "steps": 50,
        "bundle_size": 1 << 20,
        "window": 4,
    }


def bundle(batches, extents=(), position=0):
    """A "data" reply. Each batch is a list of arrays, and stands for two samples."""
    contents = [array.tobytes() for arrays in batches for array in arrays]
    return {
        "type": "data",
        "epoch": 0,
        "position": position,
        "count": len(batches),
        "ends_epoch": False,
        "attributes": {
            "step": [position // 2 + index for index in range(len(batches))],
            "global_valid": [2] * len(batches),
        },
        "extents": list(extents),
        "payload": b"".join(content + bytes(-len(content) % 64) for content in contents),
    }


def small_bundle(position=0):
    return bundle([[np.ones(2, bool)]], position=position)


def on_open(*replies):
    return lambda request: replies if request["op"] == "open" else []


def requests_of(daemon, op):
    return [request for request in daemon.requests if request["op"] == op]


@pytest.mark.parametrize(
    "shapes",
    [[[2], [2, 3], [0], [2, 0], [17]], [[-1], [2, -1], [3], [-1, 5], [-1, -1], [2, 0], [-1]]],
    ids=["fixed", "ragged and trimmed"],
)
def test_any_number_of_columns_each_with_its_own_extents(client, mock, shapes):
    random = np.random.default_rng(0)
    dtypes = ("bool", "int32", "int64", "float32")
    columns = [
        {"name": f"c{i}", "dtype": dtypes[i % len(dtypes)], "shape": shapes[i % len(shapes)]}
        for i in range(300)
    ]
    extents = []

    def random_array(column):
        shape = list(column["shape"])
        for axis, size in enumerate(shape):
            if size == -1:
                shape[axis] = int(random.integers(0, 20))
                extents.append(shape[axis])
        return random.integers(0, 100, shape).astype(column["dtype"])

    batches = [[random_array(column) for column in columns] for _ in range(3)]
    stream = client.open(mock(on_open(opened(columns), bundle(batches, extents))), batch_size=2)
    for arrays in batches:
        assert stream.next()["columns"] == [
            [column["name"], column["dtype"], list(array.shape), array.tobytes().hex()]
            for column, array in zip(columns, arrays, strict=True)
        ]


@pytest.mark.parametrize("varies", [False, True])
def test_row_shape_gives_a_column_three_dimensions(client, mock, varies):
    shapes = [(2, 3, 5), (2, 1, 1), (2, 4, 0), (2, 0, 4)]
    arrays = [np.arange(np.prod(shape), dtype=np.int32).reshape(shape) for shape in shapes]
    columns = [
        {
            "name": f"c{i}",
            "dtype": "int32",
            "shape": [-1 if varies else rows, width * depth],
            "row_shape": [width, depth],
        }
        for i, (rows, width, depth) in enumerate(shapes)
    ]
    extents = [2] * len(shapes) if varies else []
    stream = client.open(mock(on_open(opened(columns), bundle([arrays], extents))), batch_size=2)
    assert stream.next()["columns"] == [
        [f"c{i}", "int32", list(array.shape), array.tobytes().hex()]
        for i, array in enumerate(arrays)
    ]


def test_attempts_back_off(client, mock):
    """The pauses are 5 ms, 10 ms and so on. A slow machine only makes them longer."""
    answers = iter([refusal("loading")] * 10)
    loading = mock(lambda _: [next(answers, INFO)])
    client.status(mock(lambda _: [{"type": "status", "status": {}}]))  # the client has started
    start = time.monotonic()
    assert client.info(loading) == INFO["info"]
    assert time.monotonic() - start >= 0.005 * sum(range(1, 11))

    busy = mock(on_open(refusal("busy")))
    with fails("busy", "the mock says busy"):
        client.open(busy, batch_size=2)
    assert 2 <= len(requests_of(busy, "open")) <= 15  # 14 pauses pass the 500 ms


def test_only_a_refusal_that_may_pass_is_tried_again(client, mock):
    for code in ("invalid", "not_found", "too_large", "data_changed", "denied", "protocol", "new"):
        daemon = mock(on_open(refusal(code)))
        with fails("failed" if code == "new" else code, f"the mock says {code}"):
            client.open(daemon, batch_size=2)
        assert len(requests_of(daemon, "open")) == 1

    answers = iter([refusal(code) for code in ("loading", "gone", "busy", "conflict")] + [opened()])
    daemon = mock(lambda request: [next(answers)] if request["op"] == "open" else [])
    client.open(daemon, batch_size=2)
    assert len({request["token"] for request in requests_of(daemon, "open")}) == 5


def test_a_silent_daemon_is_reminded_until_the_timeout(client, mock):
    daemon = mock(on_open(opened()))
    stream = client.open(daemon, batch_size=2, timeout=0.5)
    with fails("timeout"):
        stream.next()
    wait_for(lambda: requests_of(daemon, "close"))
    credits = [(each["credit"], each["waited"]) for each in requests_of(daemon, "credit")]
    assert credits[-3:] == [(4, 0)] * 3  # the grant of a window, and two reminders


def test_a_busy_daemon_is_reminded_less_often(client, mock):
    times = []

    def answer(request):
        if request["op"] != "credit":
            return [opened()] if request["op"] == "open" else []
        times.append(time.monotonic())
        return [{"type": "alive"} if len(times) < 3 else small_bundle(0)]

    assert client.open(mock(answer), batch_size=2).next()["step"] == 0
    assert times[2] - times[1] >= 0.7


def test_stale_replies_are_dropped_and_a_missing_bundle_reopens_the_stream(client, mock):
    def answer(request):
        if request["op"] != "open":
            return []
        position = (request.get("state") or {"position": 0})["position"]
        stale = {"token": request["token"] + 1}
        return [
            refusal("invalid") | stale,
            opened(position=position),
            {"type": "alive"},
            bundle([[np.zeros(2, bool)]], position=position) | stale,
            small_bundle(position),
            small_bundle(position + 4),
        ]

    daemon = mock(answer)
    stream = client.open(daemon, batch_size=2)
    batches = [stream.next() for _ in range(3)]
    assert [batch["step"] for batch in batches] == [0, 1, 2]
    assert all(batch["columns"] == [["valid", "bool", [2], "0101"]] for batch in batches)
    assert [each.get("fingerprint") for each in requests_of(daemon, "open")] == [None, "f", "f"]


def test_a_reopened_stream_goes_by_the_new_description_of_its_columns(client, mock):
    wider = [VALID, RAGGED]
    conversations = iter(
        [
            [opened(), refusal("gone")],
            [opened(wider), bundle([[np.ones(2, bool), np.ones(1, np.int32)]], [1])],
        ]
    )
    daemon = mock(lambda request: next(conversations) if request["op"] == "open" else [])
    columns = client.open(daemon, batch_size=2).next()["columns"]
    assert columns == [["valid", "bool", [2], "0101"], ["values", "int32", [1], "01000000"]]


def test_malformed_replies(client, mock):
    for reply in (
        b"\xc1",
        b"\x90",
        INFO,
        opened() | {"window": None},
        opened() | {"state": {}},
        opened([]),
        opened([VALID | {"dtype": "float16"}]),
        opened([VALID | {"shape": []}]),
        opened([VALID | {"shape": [-2]}]),
        opened([VALID | {"row_shape": [1, 1]}]),
        opened([VALID | {"shape": [2, 6], "row_shape": [6]}]),
        opened([VALID | {"shape": [2, 6], "row_shape": [2, 2]}]),
        opened([VALID | {"shape": [2, -1], "row_shape": [-1, 1]}]),
    ):
        with fails("protocol"):
            client.open(mock(on_open(reply)), batch_size=2)

    fixed = small_bundle()
    ragged = bundle([[np.ones(2, bool), np.ones(3, np.int32)]], [3])
    for columns, reply in (
        ([VALID], opened()),
        ([VALID], fixed | {"payload": b""}),
        ([VALID], fixed | {"payload": bytes(128)}),
        ([VALID], fixed | {"count": 0}),
        ([VALID], fixed | {"extents": [1]}),
        ([VALID], fixed | {"attributes": {"step": [0]}}),
        ([VALID], fixed | {"attributes": {"global_valid": [2, 2]}}),
        ([VALID, RAGGED], ragged | {"extents": []}),
        ([VALID, RAGGED], ragged | {"extents": [0]}),
        ([VALID, RAGGED], ragged | {"extents": [17]}),
        ([VALID, RAGGED], ragged | {"extents": [-1]}),
        ([VALID, RAGGED], ragged | {"extents": ["3"]}),
    ):
        stream = client.open(mock(on_open(opened(columns), reply)), batch_size=2)
        with fails("protocol"):
            stream.next()

    empty_page = {"type": "lookup", "names": [], "total": 1, "fingerprint": "f"}
    with fails("protocol", "empty page"):
        client.lookup(mock(lambda _: [empty_page]), "user")
    with fails("protocol", "something other than 'info'"):
        client.info(mock(lambda _: [empty_page]))


def test_the_pages_of_a_lookup_are_of_one_version(client, mock):
    def answer(request):
        return [
            {"type": "lookup", "names": [str(request["start"])], "total": 2, "fingerprint": "f"}
        ]

    daemon = mock(answer)
    assert client.lookup(daemon, "user") == ["0", "1"]
    assert daemon.requests[-1]["fingerprint"] == "f"
