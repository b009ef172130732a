"""What a released commit wrote, and the programs built from it, must work with today's code.

`make test-release` builds the commits in releases.txt and runs this file. The expected values are
never stored here: they are what the release's own daemon gives to the release's own clients.
"""

import itertools
import json
import os
import re
import shlex
import shutil
from dataclasses import dataclass

import pytest

import feederd
from models.clicks import ALL_FIELDS, clicks_keys, synthetic_log, write_log
from models.interactions import synthetic_rows
from models.pairs import pairs_keys, synthetic_texts, write_texts
from models.table import as_csv, as_libsvm, synthetic_table, table_keys
from models.triples import synthetic_graph, write_graph
from support.daemons import fetch
from support.programs import free_port, help_entries
from support.ratings import keys_for, write_published, write_ratings
from support.releases import (
    TODAY,
    DaemonOfBuild,
    output_of,
    read_index,
    release_build,
    released_commits,
)

DATASETS_BY_KIND = {
    "interactions": ["dense", "sparse", "published"],
    "triples": ["graph"],
    "clicks": ["log"],
    "pairs": ["texts"],
    "table": ["csv", "libsvm"],
}
DATASETS = [name for names in DATASETS_BY_KIND.values() for name in names]

# Each stream's dataset and options. Every release must know all of these options.
STREAMS = {
    "pointwise": ("dense", {}),
    "positives": ("dense", {"negatives": 0, "drop_last": True}),
    "hashed-pair-set": ("sparse", {"negatives": 1}),
    "popularity": ("sparse", {"negatives": 1, "sampler": "popularity", "history": 3}),
    "pairwise": ("dense", {"shape": "pairwise", "logq": True, "seen": True}),
    "popular-pairwise": ("dense", {"shape": "pairwise", "sampler": "popularity", "alpha": 2}),
    "candidates": ("dense", {"split": "test", "negatives": 30, "shuffle": False}),
    "popular-candidates": ("dense", {"split": "valid", "negatives": 9, "sampler": "popularity"}),
    "full-ranking": ("dense", {"split": "test", "negatives": "all"}),
    "valid-full-ranking": ("dense", {"split": "valid", "negatives": "all", "history": 9}),
    "published-negatives": ("published", {"split": "test", "history": 4}),
    "triples": ("graph", {"negatives": 35, "exclude": "known", "weights": True}),
    "chunks": ("graph", {"side": "head", "chunk_size": 2, "exclude": "positive"}),
    "by-relation": ("graph", {"negatives": "all", "partition": "relation", "mask_known": True}),
    "valid-triples": ("graph", {"split": "valid", "side": "tail"}),
    "test-triples": ("graph", {"split": "test", "side": "head", "negatives": 33, "fraction": 0.9}),
    "clicks": ("log", {}),
    "kept-negatives": ("log", {"keep_negatives": 0.3, "offsets": False}),
    "valid-clicks": ("log", {"split": "valid"}),
    "test-clicks": ("log", {"split": "test"}),
    "infer-clicks": ("log", {"split": "infer"}),
    "pairs": ("texts", {"pairs": 401, "max_length": 9}),
    "valid-pairs": ("texts", {"split": "valid", "positive_share": 0.25}),
    "trimmed-pairs": ("texts", {"split": "test", "pad": "longest", "unknown": "drop"}),
    "items": ("texts", {"shape": "items", "pad": "longest"}),
    "infer-items": ("texts", {"split": "infer"}),
    "table": ("csv", {}),
    "valid-table": ("csv", {"split": "valid", "layout": "sparse"}),
    "test-table": ("csv", {"split": "test"}),
    "dense-libsvm": ("libsvm", {}),
    "ragged-libsvm": ("libsvm", {"layout": "sparse"}),
}
COMMON_OPTIONS = {"seed": 7, "eval_seed": 3, "shuffle": True, "batch_size": 6}
WORLD_SIZE = 2
OTHER_WORLD_SIZE = 3
# A partitioned stream's state loads only at the world size that saved it.
RESIZABLE_STREAMS = [name for name, (_, options) in STREAMS.items() if "partition" not in options]

each_stream = pytest.mark.parametrize("stream", STREAMS)
each_dataset = pytest.mark.parametrize("dataset", DATASETS)
each_version = pytest.mark.parametrize("version", ["latest", "superseded"])


def write_sources(folder, dropped_rows=0):
    """Writes the files of DATASETS, less their first rows, and returns their settings."""
    folder.mkdir(exist_ok=True)
    # The pair set of the dense ratings is a bitmap, and that of the sparse ones a hash set.
    dense_rows = synthetic_rows()[dropped_rows:]
    sparse_rows = synthetic_rows(users=150, items=100_000)[dropped_rows:]
    dense = write_ratings(folder / "dense", dense_rows)
    published = [(*row[:2], [f"i{n}" for n in range(row[3] % 7)]) for row in dense_rows[::9]]
    graph = {split: triples[dropped_rows:] for split, triples in synthetic_graph().items()}
    table = synthetic_table()[dropped_rows:]
    weights = [1 + row % 2 for row in range(len(table))]
    query_ids = [row // 9 for row in range(len(table))]
    (folder / "libsvm").write_bytes(as_libsvm(table, weights, query_ids))
    for split, rows in {"train": table, "valid": table[:70], "test": table[70:150]}.items():
        (folder / f"{split}.csv").write_bytes(as_csv(rows, header=True))
    return {
        "dense": keys_for(dense, holdout="last2"),
        "sparse": keys_for(write_ratings(folder / "sparse", sparse_rows), holdout="last2"),
        "published": keys_for(
            dense, test_negatives_path=write_published(folder / "negatives", published)
        ),
        "graph": write_graph(folder / "graph", graph),
        "log": clicks_keys(
            write_log(folder / "log", synthetic_log()[dropped_rows:]),
            infer_path=write_log(folder / "new-log", synthetic_log(90, seed=5), ["click"]),
            valid_rows=50,
            test_rows=80,
            **ALL_FIELDS,
        ),
        "texts": pairs_keys(
            write_texts(folder / "texts", synthetic_texts()[dropped_rows:]),
            infer_path=write_texts(folder / "new-texts", synthetic_texts(70, seed=5)),
            valid_fraction=0.2,
            test_fraction=0.25,
            max_words=60,
        ),
        "csv": table_keys(
            folder / "train.csv", valid_path=folder / "valid.csv", test_path=folder / "test.csv"
        ),
        "libsvm": table_keys(folder / "libsvm"),
    }


def record(client, daemon, saved=None, *, by_fingerprint=False, world_size=WORLD_SIZE):
    """Records all streams and datasets of a daemon, with the Python client of the build `client`.

    Given an earlier recording as `saved`, the streams resume from its states. With by_fingerprint
    they ask for its version of the data, and otherwise they get the latest.
    """
    datasets = {name: {"dataset": name} for name in DATASETS}
    if by_fingerprint:
        for name, request in datasets.items():
            request["fingerprint"] = saved["datasets"][name]["info"]["fingerprint"]
    streams = {}
    for name in STREAMS if world_size == WORLD_SIZE else RESIZABLE_STREAMS:
        dataset, options = STREAMS[name]
        options = COMMON_OPTIONS | options
        state = saved["streams"][name]["state"] if saved else None
        if by_fingerprint:
            options["fingerprint"] = state["fingerprint"]
        streams[name] = {
            "dataset": dataset,
            "options": options,
            "world_size": world_size,
            "state": state,
        }
    try:
        return client.record(daemon.connection, streams, datasets)
    finally:
        assert daemon.process.poll() is None, f"the daemon has died:\n{daemon.log}"


def assert_keeps(actual, expected):
    """Infos and states may gain entries, but every entry of the release must keep its value."""
    assert isinstance(actual, dict), actual
    for key, value in expected.items():
        assert key in actual, f"{key} is missing from {actual}"
        if isinstance(value, dict):
            assert_keeps(actual[key], value)
        else:
            assert actual[key] == value, key


def assert_same_stream(actual, expected, stream):
    actual = actual["streams"][stream]
    expected = expected["streams"][stream]
    assert "error" not in expected, expected["error"]
    assert "error" not in actual, actual["error"]
    assert expected["state"]["position"] > 0
    assert {batch["epoch"] for batch in expected["batches"]} == {0, 1}
    # One batch at a time, because pytest is slow to explain how two long lists differ.
    for actual_batch, expected_batch in zip(actual["batches"], expected["batches"], strict=True):
        assert actual_batch == expected_batch
    assert_keeps(actual["state"], expected["state"])
    assert_keeps(actual["last_state"], expected["last_state"])


def assert_same_dataset(actual, expected, dataset):
    assert "error" not in expected["datasets"][dataset]
    assert_keeps(actual["datasets"][dataset], expected["datasets"][dataset])


def assert_same_recording(actual, expected):
    for dataset in DATASETS:
        assert_same_dataset(actual, expected, dataset)
    for stream in STREAMS:
        assert_same_stream(actual, expected, stream)


@pytest.fixture(scope="module", params=released_commits())
def release(request):
    return release_build(request.param)


@pytest.fixture(scope="module")
def start_build():
    """Starts a daemon of the given build, and stops it after the last test."""
    started = []

    def start(build, datasets, **server):
        started.append(DaemonOfBuild(build, datasets, **server))
        return started[-1]

    yield start
    for daemon in started:
        daemon.close()


def upgrade(daemon):
    """Replaces a stopped daemon by today's, with the same config and cache."""
    daemon.build = TODAY
    daemon.start()


# Indexes and states that the release wrote.


@dataclass
class Comparison:
    expected: dict
    actual: dict


@pytest.fixture(scope="module")
def without_sources(release, start_build, tmp_path_factory):
    """Recordings from before and after an upgrade during which the source files are deleted.

    The keys are (version, world size). A reload of the release's daemon leaves it two versions.
    """
    folder = tmp_path_factory.mktemp("deleted")
    daemon = start_build(release, write_sources(folder))
    saved = {"superseded": record(release, daemon)}
    write_sources(folder, dropped_rows=4)
    assert all(dataset["older_versions"] for dataset in daemon.reload()["datasets"])
    saved["latest"] = record(release, daemon)

    def resume(client, version, world_size):
        return record(client, daemon, saved[version], by_fingerprint=True, world_size=world_size)

    expected = {}
    for version in saved:
        expected[version, WORLD_SIZE] = saved[version]
        expected[version, OTHER_WORLD_SIZE] = resume(release, version, OTHER_WORLD_SIZE)
    daemon.stop()
    shutil.rmtree(folder)
    upgrade(daemon)
    return {key: Comparison(expected[key], resume(TODAY, *key)) for key in expected}


@each_version
@each_stream
def test_a_state_resumes_without_the_sources(without_sources, version, stream):
    comparison = without_sources[version, WORLD_SIZE]
    assert_same_stream(comparison.actual, comparison.expected, stream)


@each_version
@pytest.mark.parametrize("stream", RESIZABLE_STREAMS)
def test_a_state_resumes_at_another_world_size(without_sources, version, stream):
    comparison = without_sources[version, OTHER_WORLD_SIZE]
    assert_same_stream(comparison.actual, comparison.expected, stream)


@each_version
@each_dataset
def test_info_and_lookups_are_served_without_the_sources(without_sources, version, dataset):
    comparison = without_sources[version, WORLD_SIZE]
    assert_same_dataset(comparison.actual, comparison.expected, dataset)


def test_a_cache_with_its_sources_keeps_its_fingerprints(release, start_build, tmp_path):
    daemon = start_build(release, write_sources(tmp_path))
    saved = record(release, daemon)
    daemon.stop()
    upgrade(daemon)
    assert_same_recording(record(TODAY, daemon, saved), saved)


def test_a_released_table_without_its_sources_explains_that_it_has_no_groups(
    release, start_build, tmp_path
):
    (tmp_path / "table").write_text("1 qid:1 0:1\n")
    daemon = start_build(release, {"data": table_keys(tmp_path / "table")})
    fingerprint = daemon.fingerprint()
    daemon.stop()
    (tmp_path / "table").unlink()
    upgrade(daemon)
    with pytest.raises(feederd.Error, match="an earlier release indexed this version"):
        daemon.stream(batch_size=1, shape="groups", fingerprint=fingerprint)


# The release's daemon and today's, side by side on the same files, each with a cache of its own.


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    return write_sources(tmp_path_factory.mktemp("sources"))


def start_with_metrics(start_build, build, datasets):
    daemon = start_build(build, datasets, metrics=f"127.0.0.1:{free_port()}")
    for dataset in datasets:
        daemon.info(dataset)  # waits for its index
    return daemon


@pytest.fixture(scope="module")
def old_daemon(release, start_build, datasets):
    return start_with_metrics(start_build, release, datasets)


@pytest.fixture(scope="module")
def new_daemon(start_build, datasets):
    return start_with_metrics(start_build, TODAY, datasets)


@pytest.fixture(scope="module")
def old_recording(release, old_daemon):
    return record(release, old_daemon)


@pytest.fixture(params=["old client, new daemon", "new client, old daemon"])
def mixed(request, release, old_daemon, new_daemon):
    """The build to take a client from, and a daemon of the other build."""
    if request.param == "old client, new daemon":
        return release, new_daemon
    return TODAY, old_daemon


@pytest.mark.parametrize("kind", DATASETS_BY_KIND)
def test_a_kind_that_writes_other_arrays_has_another_layout_number(old_daemon, new_daemon, kind):
    for dataset in DATASETS_BY_KIND[kind]:
        old = read_index(old_daemon.cache, old_daemon.info(dataset)["fingerprint"])
        new = read_index(new_daemon.cache, new_daemon.info(dataset)["fingerprint"])
        if (new.format_version, new.layout) == (old.format_version, old.layout):
            assert new.arrays == old.arrays, (
                f"the kind {kind} writes other arrays than the release did, under the same layout "
                f"number {old.layout}: raise the kind's `layout`, and keep the old one readable"
            )


def test_the_python_clients(mixed, old_recording):
    client, daemon = mixed
    assert_same_recording(record(client, daemon), old_recording)


def test_shared_memory_is_not_expected_of_a_daemon_from_before_it(old_daemon):
    if "io_threads" in old_daemon.status():
        pytest.skip("this release has shared memory")
    assert old_daemon.stream("dense", batch_size=1).transport == "socket"
    with pytest.raises(feederd.Error, match="the daemon is too old"):
        old_daemon.stream("dense", batch_size=1, transport="shm")


def test_the_old_python_client_resumes_on_the_new_daemon(release, new_daemon, old_recording):
    assert_same_recording(record(release, new_daemon, old_recording), old_recording)


@pytest.fixture(scope="module")
def old_c_program(release, tmp_path_factory):
    """The release's drive_client.c, compiled with its feeder.h and linked with its libfeeder.so."""
    program = tmp_path_factory.mktemp("c") / "drive_client"
    (source,) = release.sources.glob("tests/**/drive_client.c")
    output_of(
        *shlex.split(os.environ.get("CC", "cc")),
        source,
        "-D_GNU_SOURCE",
        f"-I{release.sources}/src",
        f"-I{release.outputs}/include",
        f"-L{release.outputs}/lib",
        "-lfeeder",
        "-ljansson",
        f"-o{program}",
    )
    return program


def assert_same_in_c(program, library, daemon, release, old_daemon, old_recording):
    """Has the program resume every stream, with the libfeeder.so of the build `library`."""

    def answers(build, daemon, stream):
        dataset, options = STREAMS[stream]
        options = COMMON_OPTIONS | options | daemon.connection
        options |= {"rank": 1, "world_size": WORLD_SIZE}
        state = json.dumps(old_recording["streams"][stream]["state"])
        printed = output_of(
            program,
            dataset,
            *(f"{name}={value}" for name, value in options.items()),
            input=f"load {state}\n" + "next\n" * 20 + "sizes\n",
            env=build.library_environment(),
        )
        assert '"error"' not in printed, printed
        _opened, _loaded_state, *batches_and_sizes = printed.splitlines()
        return batches_and_sizes

    loaded_libraries = output_of("ldd", program, env=library.library_environment())
    assert f"{library.outputs}/lib/libfeeder.so" in loaded_libraries
    for stream in STREAMS:
        assert answers(library, daemon, stream) == answers(release, old_daemon, stream), stream


def test_the_c_libraries(mixed, old_c_program, release, old_daemon, old_recording):
    library, daemon = mixed
    assert_same_in_c(old_c_program, library, daemon, release, old_daemon, old_recording)


def test_an_old_c_program_with_the_new_library_and_daemon(
    old_c_program, new_daemon, release, old_daemon, old_recording
):
    assert_same_in_c(old_c_program, TODAY, new_daemon, release, old_daemon, old_recording)


def test_the_library_keeps_its_functions(release):
    def exported(build):
        symbols = output_of("nm", "--dynamic", "--defined-only", build.outputs / "lib/libfeeder.so")
        return set(re.findall(r"\bfeeder_\w+", symbols))

    assert "feeder_open" in exported(release)
    assert exported(release) - exported(TODAY) == set()


def test_the_old_c_client_reads_three_dimensions_as_a_matrix(release, new_daemon):
    arguments = ["-e", new_daemon.endpoint, "--json", "peek", "libsvm", "shape=groups"]
    matrix = json.loads(release.ctl(*arguments))["columns"]["features"]
    cube = json.loads(TODAY.ctl(*arguments))["columns"]["features"]
    assert matrix == [list(itertools.chain(*group)) for group in cube]


def test_feederctl_prints_the_same(mixed, release, old_daemon):
    client, daemon = mixed

    def ask_both(*arguments):
        actual = client.ctl("-e", daemon.endpoint, "--json", *arguments)
        expected = release.ctl("-e", old_daemon.endpoint, "--json", *arguments)
        return json.loads(actual), json.loads(expected)

    for dataset in DATASETS:
        assert_keeps(*ask_both("info", dataset))
        assert_keeps(*ask_both("peek", dataset))
    actual, expected = ask_both("lookup", "dense", "item")
    assert actual == expected
    for command in (["status"], ["bench", "dense", "seconds=0.1"]):
        actual, expected = ask_both(*command)
        assert expected.keys() - actual.keys() == set()
    for command in (["status"], ["top", "frames=1"]):
        table = client.ctl("-e", daemon.endpoint, *command)
        assert all(dataset in table for dataset in DATASETS)


def export(client, daemon, file_format, dataset, folder):
    """Returns the content of each exported file, by name."""
    client.ctl("-e", daemon.endpoint, "export", dataset, "--format", file_format, "--out", folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("file_format", "dataset"), [("paddle", "log"), ("encoder", "log"), ("jsonl", "texts")]
)
def test_feederctl_exports_the_same(mixed, release, old_daemon, tmp_path, file_format, dataset):
    client, daemon = mixed
    expected = export(release, old_daemon, file_format, dataset, tmp_path / "expected")
    assert expected
    assert export(client, daemon, file_format, dataset, tmp_path / "actual") == expected


# Other files that the release wrote.


def test_an_old_encoder_gives_new_rows_the_same_ids(release, old_daemon, start_build, tmp_path):
    export(release, old_daemon, "encoder", "log", tmp_path)
    log = write_log(tmp_path / "log", synthetic_log(200, seed=9))
    datasets = {"log": clicks_keys(log, encoder_path=tmp_path / "encoder.json", **ALL_FIELDS)}
    streams = {"clicks": {"dataset": "log", "options": COMMON_OPTIONS, "world_size": 1}}

    def record_with(build):
        daemon = start_build(build, datasets)
        return build.record(daemon.connection, streams, {"log": {"dataset": "log"}})

    expected = record_with(release)
    actual = record_with(TODAY)
    assert_same_dataset(actual, expected, "log")
    assert_same_stream(actual, expected, "clicks")


def test_old_curve_keys_admit_old_and_new_clients(
    release, start_build, datasets, old_recording, tmp_path
):
    for name in ("server", "client"):
        release.ctl("keygen", tmp_path / name)
    (tmp_path / "authorized").mkdir()
    shutil.copy(tmp_path / "client.pub", tmp_path / "authorized")
    daemon = start_build(
        TODAY,
        {"dense": datasets["dense"]},
        tcp=True,
        secret_key_file=tmp_path / "server.key",
        authorized_keys=tmp_path / "authorized",
    )
    server_key = tmp_path / "server.pub"
    client_key = tmp_path / "client.key"
    connection = {"endpoint": daemon.tcp, "server_key": server_key, "secret_key_file": client_key}
    flags = ["-e", daemon.tcp, "--server-key", server_key, "--secret-key-file", client_key]
    for client in (release, TODAY):
        recording = client.record(connection, {}, {"dense": {"dataset": "dense"}})
        assert_same_dataset(recording, old_recording, "dense")
        info = json.loads(client.ctl(*flags, "--json", "info", "dense"))
        assert_keeps(info, old_recording["datasets"]["dense"]["info"])


# Names that configs, scripts and dashboards depend on.


def test_every_setting_and_stream_option_still_exists(release):
    old = help_entries(release.outputs / "bin/feederd")
    assert ("Keys of 'server':", None, "cache_dir") in old
    assert ("Keys of kind clicks:", "infer", "offsets") in old
    today = help_entries(TODAY.outputs / "bin/feederd")
    unlisted = {(entry.split, entry.name) for entry in old - today}
    # A split that takes an option only at its default does not list it. Saved states show that it
    # is still taken.
    only_default = itertools.product(["valid", "test"], ["shape", "logq", "seen", "keep_negatives"])
    for_infer = itertools.product(["infer"], ["shape", "pairs", "positive_share", "keep_negatives"])
    assert unlisted <= {*only_default, *for_infer}


@pytest.mark.parametrize("program", ["feederd", "feederctl"])
def test_every_flag_and_command_still_exists(release, program):
    def words(build):
        usage = output_of(build.outputs / "bin" / program, "--help").partition("\nKeys of ")[0]
        flags = re.findall(r"(?<!\w)--?[a-z][a-z-]*", usage)
        commands = re.findall(r"^  ([a-z]+) ", usage, re.MULTILINE)
        options = re.findall(r"\b[a-z_]+=", usage)
        return {*flags, *commands, *options}

    assert len(words(release)) > 5
    assert words(release) - words(TODAY) == set()


def metrics_of(daemon):
    """The "# TYPE name type" line of each metric, and a (name, label) for each of its labels."""
    with daemon.stream("dense", batch_size=8) as stream:
        next(stream.steps(1))
        status, page = fetch(daemon.server["metrics"], "/metrics")
    assert status == 200
    metrics = set(re.findall(r"^# TYPE .*", page, re.MULTILINE))
    for name, labels in re.findall(r"^(\w+)\{(.*)\} ", page, re.MULTILINE):
        metrics |= {(name, label) for label in re.findall(r'(\w+)="', labels)}
    return metrics


def test_every_metric_still_exists_with_its_type_and_labels(old_daemon, new_daemon):
    old = metrics_of(old_daemon)
    assert ("feederd_samples_total", "split") in old
    assert old - metrics_of(new_daemon) == set()
