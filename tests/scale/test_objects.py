"""Data in an object store gives what the same files give on a disk, or else a clear error."""

import bz2
import errno
import gzip
import io
import json
import os
import random
import shutil
import tarfile
import zipfile
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from models.table import read
from support.objects.proxy import BREAK_OFF, DENIED, SLOW_DOWN, ObjectProxy, Refusal
from support.objects.server import ACCESS_KEY, SECRET_KEY, ObjectServer, environment_for
from support.programs import BUILD, FEEDERD, config_error, free_port, run
from support.samples import write_samples
from support.saving import to_ipc, to_jsonl, to_parquet
from support.token_files import to_megatron
from support.tokenizers import write_bytes_bpe

ODD = "a b%20c+d?e#f&g=é日本"
MIB = 1 << 20
FEW_ATTEMPTS = {"AWS_MAX_ATTEMPTS": "2"}


@pytest.fixture(scope="module")
def server():
    with ObjectServer() as server:
        yield server


@pytest.fixture
def proxy(server):
    with ObjectProxy(server) as proxy:
        yield proxy


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def table(path, **keys):
    return {"kind": "table", "path": str(path)} | keys


def row(label):
    return f"y,x\n{label},1\n"


def labels_of(daemon, dataset="data"):
    return read(daemon, dataset)["label"].tolist()


def random_csv(rows, seed=0):
    """Its rows are 100 bytes, so that the ranges of two such files fit together."""
    numbers = np.random.default_rng(seed).integers(10**8, 10**9, rows)
    return "y,x,note\n" + "".join(f"{n % 2},{n},{'z' * 87}\n" for n in numbers)


LARGE_ROWS = 110_000
"""So many of those rows take four requests."""


def large(url):
    return {"data": table(url, features=["x"])}


def in_both_places(start, server, folder, prefix, datasets, proxy=None):
    """Serves datasets whose paths are in folder, and each as NAME.s3 from a copy in the store."""
    url = server.put_folder(prefix, folder)
    text = json.dumps(datasets, default=str, ensure_ascii=False)
    remote = json.loads(text.replace(str(folder), url))
    assert all(url in json.dumps(keys, ensure_ascii=False) for keys in remote.values())
    both = datasets | {f"{name}.s3": keys for name, keys in remote.items()}
    return start(both, environment=(proxy or server).environment)


def test_every_kind_has_one_fingerprint(start, server, tmp_path):
    datasets = write_samples(tmp_path)
    write_bytes_bpe(tmp_path / "model")
    write_files(tmp_path, {"story.txt": "the other one\n\nin a word\n"})
    for name, tokenizer in {"folder": "model", "file": "model/tokenizer.json"}.items():
        datasets[name] = {
            "kind": "tokens",
            "path": tmp_path / "story.txt",
            "tokenizer": tmp_path / tokenizer,
        }
    assert len({keys["kind"] for keys in datasets.values()}) == 6
    daemon = in_both_places(start, server, tmp_path, f"kinds/{ODD.replace('=', '')}", datasets)
    for name in datasets:
        assert daemon.fingerprint(f"{name}.s3") == daemon.fingerprint(name), name


def test_over_a_thousand_objects_come_in_order(start, server, tmp_path):
    names = sorted((f"{n % 7}/{ODD}{n}.csv" for n in range(1050)), key=str.encode)
    write_files(tmp_path, {name: row(label) for label, name in enumerate(names)})
    daemon = in_both_places(start, server, tmp_path, "many", {"data": table(tmp_path)})
    assert labels_of(daemon, "data.s3") == list(range(1050))
    assert daemon.fingerprint("data.s3") == daemon.fingerprint()


def delta_log(folder, *commits):
    return {
        f"{folder}/_delta_log/{number:020}.json": to_jsonl(actions)
        for number, actions in enumerate(commits)
    }


def saved_dataset(folder, label):
    return {
        f"{folder}/state.json": json.dumps({"_data_files": [{"filename": "data.arrow"}]}),
        f"{folder}/dataset_info.json": "{}",
        f"{folder}/data.arrow": to_ipc([{"y": label, "x": 1}]),
        f"{folder}/cache-1.arrow": to_ipc([{"y": 99, "x": 1}]),
    }


def archives():
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("rows.csv", row(3))
    with tarfile.open(fileobj=tarred, mode="w:xz") as archive:
        member = tarfile.TarInfo("rows.csv")
        member.size = len(row(4))
        archive.addfile(member, io.BytesIO(row(4).encode()))
    return {"packed/3.zip": zipped.getvalue(), "packed/4.tar.xz": tarred.getvalue()}


LAYOUTS = {
    **{f"days/day_{n}.csv": row(n) for n in (1, 9, 10)},
    **{f"days/{name}": row(99) for name in ("_SUCCESS", ".hidden/a.csv", "day_1.csv.tmp")},
    "days/empty.csv": "",
    "days-old/day_0.csv": row(99),
    "deep/1.csv": row(1),
    "deep/a/2.csv": row(2),
    "deep/a/b/3.csv": row(3),
    "deep/a/b/c/4.csv": row(4),
    "odd/[1].csv": row(5),
    "odd/1.csv": row(6),
    "hive/y=7/a.csv": "x,z\n1,2\n",
    "hive/y=%38/a.csv": "x,z\n1,2\n",
    "packed/1.gz": gzip.compress(row(1).encode()),
    "packed/2.bz2": bz2.compress(to_parquet([{"y": 2, "x": 1}])),
    **archives(),
    **{f"delta/p=1/{n} .parquet": to_parquet([{"y": n, "x": 1}]) for n in (1, 2, 3)},
    **delta_log(
        "delta",
        [{"add": {"path": f"p=1/{n}%20.parquet"}} for n in (1, 2)],
        *[[{"commitInfo": {}}]] * 35,
        [{"remove": {"path": "p=1/1%20.parquet"}}],
    ),
    "saved/dataset_dict.json": "{}",
    **saved_dataset("saved/train", 1),
    **saved_dataset("saved/test", 2),
    "hudi/.hoodie/hoodie.properties": "x",
    "hudi/a/1.csv": row(1),
    "iceberg/metadata/v1.metadata.json": "{}",
    "iceberg/data/1.csv": row(1),
}
# From a name to a path, other keys, and the labels or a part of the error.
LAYOUT_CASES = {
    "prefix": ("days", {}, [1, 10, 9]),
    "natural": ("days/", {"part_order": "natural"}, [1, 9, 10]),
    "glob": ("d*s/day_?.csv", {}, [1, 9]),
    "folders": ("deep/*/", {"max_depth": 2}, [2, 3]),
    "deep": ("deep", {}, [1, 2, 3]),
    "brackets": ("odd/[1].csv", {}, [5]),
    "named": ("days/_SUCCESS", {}, [99]),
    "hive": ("hive", {"label": "y"}, [8, 7]),
    "packed": ("packed", {}, [1, 2, 3, 4]),
    "delta": ("delta", {}, [2]),
    "delta-glob": ("delta/p=1/*.parquet", {}, [2]),
    "saved": ("saved/train", {}, [1]),
    "splits": ("saved", {}, "one of several splits"),
    "hudi": ("hudi/a", {}, "Hudi or Iceberg"),
    "iceberg": ("iceberg/data", {}, "Hudi or Iceberg"),
    "missing": ("day", {}, "no such"),
    "unmatched": ("days/*.parquet", {}, "no such"),
}


def test_a_listing_has_the_rules_of_a_folder(start, server, tmp_path):
    write_files(tmp_path, LAYOUTS)
    datasets = {
        name: table(f"{tmp_path}/{case[0]}", **case[1]) for name, case in LAYOUT_CASES.items()
    }
    datasets["held"] = table(
        tmp_path / "days",
        test_path=tmp_path / "days/day_9.csv",
        valid_path=tmp_path / "nothing",
        optional_splits=True,
    )
    daemon = in_both_places(start, server, tmp_path, "layouts", datasets)
    for name, (_, _, expected) in (LAYOUT_CASES | {"held": (0, 0, [1, 10])}).items():
        if isinstance(expected, str):
            assert expected in daemon.error(name) and expected in daemon.error(f"{name}.s3")
            continue
        assert labels_of(daemon, name) == labels_of(daemon, f"{name}.s3") == expected, name
        warnings = daemon.warnings(name).replace(str(tmp_path), server.url("layouts"))
        assert daemon.warnings(f"{name}.s3") == warnings


def test_megatron_pairs_are_found_by_any_of_their_names(start, server, tmp_path):
    for name, ids in {"a": [[1, 2], [3]], "b": [[4, 5, 6]]}.items():
        index, tokens = to_megatron([[document] for document in ids])
        packed = {"a.bin": tokens} if name == "a" else {"b.bin.gz": gzip.compress(tokens)}
        write_files(tmp_path / "pairs", {f"{name}.idx": index} | packed)
    write_files(tmp_path, {"alone.idx": index})
    paths = {"all": "pairs", "prefix": "pairs/a", "bin": "pairs/a.bin", "idx": "pairs/*.idx"}
    datasets = {
        name: {"kind": "tokens", "path": tmp_path / path, "vocab_size": 9}
        for name, path in (paths | {"alone": "alone.idx"}).items()
    }
    daemon = in_both_places(start, server, tmp_path, "megatron", datasets)
    for name in paths:
        assert daemon.fingerprint(f"{name}.s3") == daemon.fingerprint(name)
    assert daemon.fingerprint("all") != daemon.fingerprint("prefix")
    assert "Megatron data needs both" in daemon.error("alone.s3")


def test_a_glob_lists_only_what_it_could_match(start, server, proxy):
    for key in ("a/2024/x.csv", "a/2025/x.csv", "a/other/x.csv", "b/2024/x.csv"):
        server.put(f"globs/{key}", row(1))
    server.files.create_dir("data/globs/a/2026")

    def allow_one_prefix(request):
        return None if request.key.startswith("globs/a/") else DENIED

    proxy.intercept = allow_one_prefix
    daemon = start({"data": table(server.url("globs/a/20*/*.csv"))}, environment=proxy.environment)
    assert labels_of(daemon) == [1, 1]
    listed = {key for key in proxy.keys("LIST") if not key.endswith(("_delta_log/", ".hoodie/"))}
    years = {f"globs/a/{year}/" for year in (2024, 2025, 2026)}
    assert listed == {"globs/a/20*/*.csv/", "globs/a/"} | years


def test_unchanged_objects_are_not_fetched_again(start, server, proxy):
    for n in range(3):
        server.put(f"cached/{n}.csv", row(n))
    daemon = start({"data": table(server.url("cached"))}, environment=proxy.environment)
    assert labels_of(daemon) == [0, 1, 2]
    assert sorted(proxy.keys("GET")) == [f"cached/{n}.csv" for n in range(3)]
    proxy.requests.clear()
    server.put("cached/1.csv", row(1))
    daemon.reload(), daemon.restart()
    assert labels_of(daemon) == [0, 1, 2] and proxy.keys("HEAD") and not proxy.keys("GET")
    with open(f"/proc/{daemon.process.pid}/maps") as maps:
        assert "arrow" not in maps.read()
    server.put("cached/1.csv", row(7))  # of the same size
    daemon.reload()
    assert labels_of(daemon) == [0, 7, 2]


def wide_parquet(rows, **options):
    values = np.random.default_rng(1).random((12, rows))
    columns = {f"c{n}": column for n, column in enumerate(values)}
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out, use_dictionary=False, **options)
    return out.getvalue()


def test_parquet_fetches_only_the_columns_in_use(start, server, proxy, tmp_path):
    files = {
        "groups": wide_parquet(200_000, row_group_size=30_000),
        "one": wide_parquet(600_000, row_group_size=10**6),  # a column takes two requests
        "joined": wide_parquet(9000) * 2,
    }
    write_files(tmp_path, files)
    datasets = {name: table(tmp_path / name, label="c3", features=["c4", "c9"]) for name in files}
    daemon = in_both_places(start, server, tmp_path, "parquet", datasets, proxy)
    for name in files:
        assert daemon.fingerprint(f"{name}.s3") == daemon.fingerprint(name)
    assert daemon.info("joined.s3")["rows"] == {"train": 18_000}
    for name in ("groups", "one"):
        fetched = sum(each.size for each in proxy.requests if each.key == f"parquet/{name}")
        assert len(files[name]) / 4 < fetched < len(files[name]) / 4 + 1.2 * MIB


@pytest.fixture(scope="module")
def large_objects(server):
    """Datasets by their format, which each take several requests, and have LARGE_ROWS rows."""
    parquet = server.put("large/parquet", wide_parquet(LARGE_ROWS, row_group_size=20_000))
    return {
        "csv": table(server.put("large/csv", random_csv(LARGE_ROWS)), features=["x"]),
        "parquet": table(parquet, label="c1", features=["c7"]),
    }


def is_body(request):
    """Whether it is for neither the head of a large object nor a Parquet footer."""
    return request.method == "GET" and request.offset >= MIB and request.size > 64 << 10


def test_throttling_and_broken_connections_are_retried(start, server, proxy, large_objects):
    tries = Counter()

    def fail_at_first(request):
        tries[request] += 1
        faults = [SLOW_DOWN, BREAK_OFF] if request.method == "GET" else [SLOW_DOWN]
        return faults[tries[request] - 1] if tries[request] <= len(faults) else None

    proxy.intercept = fail_at_first
    datasets = large_objects | {"listed": table(server.url("large/c*"), features=["x"])}
    daemon = start(datasets, environment=proxy.environment)
    undisturbed = start(datasets, environment=server.environment)
    for name in datasets:
        assert daemon.info(name)["rows"] == {"train": LARGE_ROWS}
        assert daemon.fingerprint(name) == undisturbed.fingerprint(name)


@pytest.mark.parametrize(
    ("fault", "message"),
    [(SLOW_DOWN, "limits requests"), (BREAK_OFF, "cannot reach"), (DENIED, "refuses access")],
)
def test_a_lasting_fault_in_mid_read_fails_the_load(start, proxy, large_objects, fault, message):
    proxy.intercept = lambda request: fault if is_body(request) else None
    datasets = {name: keys | {"bad_rows": "skip"} for name, keys in large_objects.items()}
    daemon = start(datasets, environment=proxy.environment | FEW_ATTEMPTS)
    for name in datasets:
        error = daemon.error(name)
        assert f"s3://data/large/{name}: " in error and message in error
        assert "damaged" not in error and "move it away" not in error


@pytest.mark.parametrize("change", ["same size", "shorter", "no csv", "deleted"])
def test_an_object_that_changes_during_a_read_fails_the_load(start, server, proxy, change):
    key = f"changing/{change}"
    daemon = start(large(server.put(key, random_csv(5))), environment=proxy.environment)
    served = daemon.fingerprint()
    server.put(key, random_csv(30_000))

    def replace_once(request):
        if not is_body(request):
            return
        proxy.intercept = lambda request: None
        if change == "deleted":
            server.delete(key)
        else:
            other = random_csv(20_000 if change == "shorter" else 30_000, seed=1)
            server.put(key, other.replace(",", ";") if change == "no csv" else other)

    proxy.intercept = replace_once
    daemon.reload()
    assert f"{key}: it changed while it was being read" in daemon.log
    assert daemon.fingerprint() == served


def test_a_server_that_dies_in_mid_read_fails_the_load(start, server, proxy, large_objects):
    proxy.intercept = lambda request: server.kill() if is_body(request) else None
    daemon = start({"data": large_objects["csv"]}, environment=proxy.environment | FEW_ATTEMPTS)
    try:
        assert "s3://data/large/csv: cannot reach the store" in daemon.error()
    finally:
        proxy.intercept = lambda request: None
        server.kill(), server.start()
    daemon.reload()
    assert daemon.info()["rows"] == {"train": LARGE_ROWS}


def check(path, environment, **keys):
    """What `feederd --check` says of a dataset that it must refuse."""
    config = json.dumps({"datasets": {"data": table(path, **keys)}})
    result = run(FEEDERD, "-c", "-", "--check", input=config, env=os.environ | environment)
    assert result.returncode == 1, result.stdout
    return result.stdout + result.stderr


def test_errors_name_the_cause_and_no_secret(server, proxy):
    url, wrong = server.put("errors/a.csv", row(1)), "a/wrong+secret/9876543210"
    secrets = {"AWS_SECRET_ACCESS_KEY": wrong, "ARROW_S3_LOG_LEVEL": "trace"}
    said = check(url, server.environment | secrets)
    assert "refuses access" in said and "SIGNATURE_DOES_NOT_MATCH" in said
    assert wrong not in said and ACCESS_KEY not in said

    token = "".join(random.Random(1).choices("abcdef0123", k=900))
    proxy.intercept = lambda request: Refusal(400, "Bad", f"{SECRET_KEY} {ACCESS_KEY} {token}")
    said = check(server.url("errors/"), proxy.environment | {"AWS_SESSION_TOKEN": token})
    assert "****" in said and not any(text[:9] in said for text in (SECRET_KEY, ACCESS_KEY, token))

    proxy.intercept = lambda request: DENIED if request.key == "errors/b.csv" else None
    unreadable = {"valid_path": server.put("errors/b.csv", row(1)), "optional_splits": True}
    assert "b.csv: the store refuses access" in check(url, proxy.environment, **unreadable)

    optional = {"valid_path": "s3://absent/a.csv", "optional_splits": True}
    for path, keys, message in [
        ("s3://absent/a.csv", {}, "s3://absent/a.csv: the store has no such bucket"),
        (url, optional, "the store has no such bucket"),
        ("s3://da*/a.csv", {}, "a wildcard may only come after it"),
        ("s3a://data/a.csv", {}, "cannot read s3a:// URLs"),
        (url, {"pipe": True}, "pipe: true is for a FIFO"),
    ]:
        assert message in check(path, server.environment, **keys)


@pytest.mark.parametrize(
    "keys",
    [
        "path: 's3://user:hunter2@data/a.csv'",
        "path: 's3://user:hunter2/x+y@data/${UNSET}'",
        "path: ['a.csv', 's3://data/a.csv?X-Amz-Signature=hunter2']",
        "path: a.csv, tokenizer: 's3://user:hunter2@data/model'",
        "path: 's3://${LOGIN}@data/a.csv'",
    ],
)
def test_a_url_with_a_secret_is_refused_and_not_quoted(server, monkeypatch, keys):
    for name, value in (server.environment | {"LOGIN": "user:hunter2"}).items():
        monkeypatch.setenv(name, value)
    said = config_error(f"datasets:\n  data: {{kind: tokens, {keys}}}\n")
    assert "has a password or a token in it" in said and "hunter2" not in said


def location(environment, *arguments):
    """Gives the code, which is 0 for success, and the result or the message."""
    result = run(BUILD / "tests/location", *arguments, env=os.environ | environment)
    assert result.returncode in (0, 1) and not result.stderr, result.stderr
    code, _, text = result.stdout.partition(" ") if result.returncode else (0, 0, result.stdout)
    return int(code), text.strip()


@pytest.mark.parametrize("size", [0, 5, 21 * MIB])
def test_a_location_keeps_a_file_and_stamps_its_content(server, tmp_path, size):
    content = random.Random(size).randbytes(size)
    write_files(tmp_path, {"original": content, "other": content + b"x"})
    for place in (server.url(f"put/{size}/{ODD}"), tmp_path / "new/folder/file"):
        assert location(server.environment, "stamp", place)[0] == errno.ENOENT
        assert location(server.environment, "put", tmp_path / "original", place) == (0, "")
        stamp = location(server.environment, "stamp", place)
        assert location(server.environment, "fetch", place, tmp_path / "copy") == stamp
        assert stamp[0] == 0 and (tmp_path / "copy").read_bytes() == content
        location(server.environment, "put", tmp_path / "other", place)
        assert location(server.environment, "stamp", place) != stamp
    assert server.get(f"put/{size}/{ODD}") == content + b"x"
    assert os.listdir(tmp_path / "new/folder") == ["file"]


def test_a_failed_upload_leaves_the_object_as_it_was(server, proxy, tmp_path):
    url = server.put("kept", "old")
    write_files(tmp_path, {"new": bytes(21 * MIB)})

    def refuse_second_part(request):
        is_second = request.method == "PUT" and len(proxy.keys("PUT")) == 2
        return DENIED if is_second or request.method == "DELETE" else None

    proxy.intercept = refuse_second_part
    assert location(proxy.environment, "put", tmp_path / "new", url)[0] == errno.EACCES
    assert server.get("kept") == b"old"


def test_only_a_store_that_is_silent_or_busy_is_unreachable(server, proxy, tmp_path):
    url = server.put("reach", "x")
    write_files(tmp_path, {"file": "x"})
    calls = [("stamp", url), ("fetch", url, tmp_path / "copy"), ("put", tmp_path / "file", url)]
    nowhere = environment_for(f"http://127.0.0.1:{free_port()}")
    for environment, refusal, code in [
        (nowhere, None, errno.EHOSTUNREACH),
        (proxy.environment, Refusal(502, "BadGateway"), errno.EHOSTUNREACH),
        (proxy.environment, DENIED, errno.EACCES),
        (proxy.environment, SLOW_DOWN, errno.EHOSTUNREACH),
    ]:
        proxy.intercept = lambda request, refusal=refusal: refusal
        for call in calls:
            found = location(environment | {"AWS_MAX_ATTEMPTS": "1"}, *call)
            assert found[0] == code, (call, found)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_needs_a_trusted_certificate(server, tmp_path):
    url, key, certificate = server.put("tls", "x"), tmp_path / "key", tmp_path / "certificate"
    flags = "-x509 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -newkey rsa:2048"
    made = run("openssl", "req", *flags.split(), "-keyout", key, "-out", certificate)
    assert made.returncode == 0, made.stderr
    with ObjectProxy(server, tls=(certificate, key)) as proxy:
        environment = proxy.environment | FEW_ATTEMPTS
        code, message = location(environment, "stamp", url)
        assert code == errno.EREMOTEIO and "AWS_CA_BUNDLE" in message
        environment["AWS_CA_BUNDLE"] = str(certificate)
        assert location(environment, "fetch", url, tmp_path / "copy")[0] == 0
    assert (tmp_path / "copy").read_text() == "x"
