"""However an index is built from parts, it is the one that reading all the files gives.

The outcomes that are compared have the checksum of every array, the info, the notes and any error.
"""

import os
import re
import shutil
import signal
import struct
import subprocess
from random import Random

import pytest

from support.batches import digest
from support.parts.comparing import (
    SEED,
    assert_same,
    check_reload,
    check_shards,
    loaded,
    plain,
    random_datasets,
)
from support.parts.running import (
    PartFile,
    build_shard,
    held_up,
    index,
    without_parts,
    write_config,
    write_day,
    write_days,
)
from support.programs import FEEDERD, run, wait_for
from support.token_files import to_megatron
from support.tokenizers import write_bytes_bpe


def test_shards_in_any_order_give_the_plain_index(tmp_path):
    check_shards(tmp_path, random_datasets(tmp_path, "shards", count=2))


def test_a_reload_reads_only_new_and_changed_files(tmp_path):
    check_reload(tmp_path, random_datasets(tmp_path, "reload", count=2))


def test_a_daemon_reloads_without_opening_old_files_and_serves_the_plain_batches(start, tmp_path):
    """Files have several blocks, and the fit of clicks ends in the middle of one."""
    datasets = write_days(tmp_path, days=2, rows=22_000)
    datasets["clicks"] |= {"fit_rows": 30_000, "valid_rows": 100}
    daemon = start(datasets)
    assert [daemon.info(name)["rows"]["train"] for name in datasets] == [44_000, 44_000, 43_900]
    write_day(tmp_path, 2, rows=22_000)
    with held_up(tmp_path / "days/1.jsonl"):
        daemon.reload()
    assert daemon.log.count("files read: 1; parts reused: 2") == 3

    other = start(without_parts(datasets))
    for name in datasets:
        assert daemon.info(name) == other.info(name)
        options = {"batch_size": 4096} | ({"sequence_length": 8} if name == "tokens" else {})
        with daemon.stream(name, **options) as ours, other.stream(name, **options) as theirs:
            assert digest(ours) == digest(theirs)
    with daemon.stream("table", batch_size=66_000, shuffle=False) as stream:
        assert next(iter(stream))["features"].tolist() == [[n, n // 9] for n in range(66_000)]


def test_a_killed_build_starts_again_at_the_parts_that_it_lacks(tmp_path):
    datasets = {"clicks": write_days(tmp_path)["clicks"]}
    config = write_config(tmp_path / "config.yaml", datasets, "cache")
    with held_up(tmp_path / "days/2.jsonl") as await_reader:
        command = [FEEDERD, "-c", config, "--index", "--threads=1"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as build:
            await_reader()
            build.send_signal(signal.SIGKILL)
        wait_for(lambda: not list((tmp_path / "cache").glob("*.index.tmp")))
    outcomes = index(tmp_path, datasets)
    assert outcomes["clicks"].counts == (2, 2)
    assert_same(outcomes, plain(tmp_path, datasets))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The datasets of write_days, their plain outcomes, and the content of each of their parts."""
    folder = tmp_path_factory.mktemp("built")
    datasets = write_days(folder)
    assert not build_shard(folder, datasets, folder / "parts", 0, 1)
    parts = {path.name: path.read_bytes() for path in sorted((folder / "parts").iterdir())}
    assert len(parts) == 12
    return datasets, plain(folder, datasets), parts


def join_changed_parts(folder, datasets, parts, change):
    (folder / "parts").mkdir(exist_ok=True)
    shutil.rmtree(folder / "cache", ignore_errors=True)
    for name, content in parts.items():
        (folder / "parts" / name).write_bytes(change(content))
    return index(folder, datasets, "--parts", folder / "parts")


def with_number(content, place, number):
    return content[:place] + struct.pack("=Q", number) + content[place + 8 :]


def resealed(change):
    """Changes a part's first frame, and makes its checksums fit."""

    def reseal(content):
        part = PartFile(content)
        part.frames[0] = change(part.frames[0])
        return part.content()

    return reseal


DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[:-1],
    "cut at the front": lambda content: content[8:],
    "a row altered": lambda content: content[:99] + bytes([content[99] ^ 1]) + content[100:],
    "summary altered": lambda content: content.replace(b'"bad_rows":0', b'"bad_rows":1'),
    "huge table": lambda content: with_number(content, len(content) - 40, 2**61),
    "huge summary": lambda content: with_number(content, len(content) - 32, 2**64 - 1),
    "huge array": resealed(lambda frame: with_number(frame, 8, 2**64 - 8)),
    "short frame": resealed(lambda frame: frame[:-8]),
    "nonsense": resealed(lambda frame: frame[:-40] + b"\xff" * 40),
}


@pytest.mark.parametrize("damage", [*DAMAGE, "foreign"])
def test_a_damaged_part_is_built_again(built, tmp_path, damage):
    datasets, expected, parts = built
    if damage == "nonsense":  # any bits are a table's features
        datasets = {name: datasets[name] for name in ("tokens", "clicks")}
    contents = list(parts.values())
    change = DAMAGE.get(damage, lambda content: contents[contents.index(content) - 1])
    outcomes = join_changed_parts(tmp_path, datasets, parts, change)
    for name, outcome in outcomes.items():
        assert outcome == expected[name]
        assert outcome.about_parts[0].startswith("damaged parts built again: 4; the first was ")
    if damage != "nonsense":
        assert {path.name: path.read_bytes() for path in (tmp_path / "parts").iterdir()} == parts


def test_no_content_under_a_right_checksum_crashes_the_join(built, tmp_path):
    datasets, _, parts = built
    random = Random(SEED)

    def garble(content):
        part = PartFile(content)
        frame = part.frames[0]
        place = random.randrange(min(len(frame), random.choice([64, 9999])) // 4) * 4
        frame[place : place + 4] = struct.pack("=I", random.choice([0, 1, 8, 31, 2**31, 2**32 - 1]))
        section = part.summary[random.choice(["findings", "features"])]
        if random.random() < 0.3:
            section[random.choice(list(section))] = random.choice([None, -1, "x", [[]], {"a": 1}])
        return part.content()

    for _ in range(4):
        for outcome in join_changed_parts(tmp_path, datasets, parts, garble).values():
            assert not outcome.error or "/days/" in outcome.error


def test_one_damaged_part_costs_one_file(built, tmp_path):
    datasets, expected, parts = built
    last = [content for content in parts.values() if b"s13" in content]
    outcomes = join_changed_parts(
        tmp_path, datasets, parts, lambda c: c.replace(b"s13", b"s14") if c in last else c
    )
    assert_same(outcomes, expected)
    assert [outcomes[name].counts for name in datasets] == [(0, 4), (1, 3), (1, 3)]


def test_parts_follow_the_keys_that_they_depend_on_and_no_others(tmp_path):
    clicks = write_days(tmp_path)["clicks"]
    index(tmp_path, {"first": clicks})
    datasets = {
        "other_fit": clicks | {"fit_rows": 0, "min_count": 9, "valid_rows": 5},
        "fewer_files": clicks | {"path": [tmp_path / f"days/{day}.jsonl" for day in (3, 1)]},
        "other_fields": clicks | {"dense_transform": "log1p"},
        "compared": clicks | {"path": tmp_path / "days/[01]*", "valid_path": tmp_path / "days/2*"},
    }
    outcomes = index(tmp_path, datasets)
    assert_same(outcomes, plain(tmp_path, datasets))
    assert [outcomes[name].counts for name in datasets] == [(0, 4), (0, 2), (4, 0), (3, 0)]


def test_parts_follow_the_content_of_a_tokenizer(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"The {name}")
    datasets = {"data": {"kind": "tokens", "path": "?.txt", "tokenizer": "tokenizer"}}
    write_bytes_bpe(tmp_path / "tokenizer")
    before = index(tmp_path, datasets)["data"]
    write_bytes_bpe(tmp_path / "tokenizer", normalizer={"type": "Lowercase"})
    after = index(tmp_path, datasets)["data"]
    assert after.counts == (2, 0)
    assert after.arrays["train.tokens"] != before.arrays["train.tokens"]


def test_parts_follow_the_fields_of_a_saved_encoder_and_not_its_values(start, tmp_path):
    clicks = write_days(tmp_path)["clicks"]
    fitted = {"few": clicks, "all": clicks | {"fit_rows": 0}, "other": clicks | {"dense": []}}
    daemon = start(without_parts(fitted))
    datasets = {"data": {"kind": "clicks", "path": "days", "encoder_path": "encoder.json"}}
    for name, counts in {"few": (4, 0), "all": (0, 4), "other": (4, 0)}.items():
        assert daemon.ctl("export", name, "--format", "encoder", "--out", tmp_path).returncode == 0
        outcome = index(tmp_path, datasets)["data"]
        assert (outcome.info["fingerprint"], outcome.counts) == (daemon.fingerprint(name), counts)


def test_a_part_follows_the_index_of_a_megatron_pair(tmp_path):
    datasets = {"data": {"kind": "tokens", "path": "a.idx"}}
    (tmp_path / "a.bin").write_bytes(to_megatron([[[1, 2, 3, 4]]])[1])
    for documents in [[[1, 2, 3, 4]]], [[[1, 2]], [[3, 4]]]:
        (tmp_path / "a.idx").write_bytes(to_megatron(documents)[0])
        outcome = index(tmp_path, datasets, "--parts", tmp_path / "parts")["data"]
        assert outcome.info["rows"] == {"train": len(documents)}


DISAGREEING = {
    "width": (["1,2,3\n", "1,2\n"], {}, "it has rows of 1 features"),
    "names": (["y,a\n1,2\n", "y,b\n1,2\n"], {}, "are not those of"),
    "qids": (["1 qid:1 0:2\n", "1 0:2\n"], {}, "rows without a qid"),
    "note": (["1,2\n", "some,words\n"], {}, "a line of words and no rows"),
    "field": (['{"y":1,"a":2}\n'] * 2, {"features": ["a", "b"]}, "no record has a field named 'b'"),
    "row": (["1,2\n", "1,2\n1,x\n"], {}, "1:2: "),
}


def test_files_that_disagree_give_the_plain_error(tmp_path):
    datasets = {}
    for name, (contents, keys, _) in DISAGREEING.items():
        (tmp_path / name).mkdir()
        for number, content in enumerate(contents):
            (tmp_path / name / str(number)).write_text(content)
        datasets[name] = {"kind": "table", "path": name} | keys
    expected = plain(tmp_path, datasets)
    for name, (*_, words) in DISAGREEING.items():
        assert words in expected[name].error
    errors = {}
    for shard in range(2):
        errors |= build_shard(tmp_path, datasets, tmp_path / "parts", shard, 2)
    assert errors == {name: expected[name].error for name in ("names", "row")}
    assert_same(index(tmp_path, datasets, "--parts", tmp_path / "parts"), expected)


def test_shards_share_the_files_evenly_and_build_nothing_twice(built, tmp_path):
    datasets = {"table": built[0]["table"]}
    for shard, total in (1, 2), (1, 2), (0, 4):
        before = {path: path.stat().st_ino for path in tmp_path.glob("parts/*")}
        assert not build_shard(tmp_path, datasets, tmp_path / "parts", shard, 2)
        after = {path: path.stat().st_ino for path in tmp_path.glob("parts/*")}
        assert len(after) == total and before.items() <= after.items()


def test_machines_agree_on_keys_wherever_the_files_are_mounted(tmp_path):
    (tmp_path / "here").mkdir()
    datasets = {"data": write_days(tmp_path / "here")["table"] | {"path": "days"}}
    assert not build_shard(tmp_path / "here", datasets, tmp_path / "parts", 0, 1, "--threads=1")
    (tmp_path / "here").rename(tmp_path / "there")
    outcomes = index(tmp_path / "there", datasets, "--parts", tmp_path / "parts", "--threads=3")
    assert outcomes["data"].counts == (0, 4)


def test_the_cache_has_no_parts_where_they_would_gain_nothing(tmp_path):
    clicks = write_days(tmp_path)["clicks"]
    for name in "ab":
        (tmp_path / f"{name}.bin").write_bytes(bytes(range(1, 9)))
    datasets = {
        "one": clicks | {"path": "days/0.jsonl", "valid_path": "days/1.jsonl"},
        "ready": {"kind": "tokens", "path": "?.bin", "dtype": "uint16"},
    }
    assert len(loaded(index(tmp_path, datasets))) == 2
    assert not list((tmp_path / "cache").glob("*.part*"))


def test_a_dataset_with_a_pipe_is_read_whole_and_has_no_shards(tmp_path):
    clicks = write_days(tmp_path)["clicks"]
    os.mkfifo(tmp_path / "pipe")
    datasets = {"data": clicks | {"path": ["days/0.jsonl", "pipe"]}}
    error = build_shard(tmp_path, datasets, tmp_path / "parts", 0, 2)["data"]
    assert "a pipe can be read only once" in error and "without --shard" in error
    with subprocess.Popen(["cp", tmp_path / "days/1.jsonl", tmp_path / "pipe"]):
        outcome = index(tmp_path, datasets, "--parts", tmp_path / "parts")["data"]
    assert outcome.info["rows"] == {"train": 60}
    assert not list(tmp_path.glob("*/*.part*"))


def test_a_place_that_cannot_be_written_fails_a_shard_but_not_the_join(built, tmp_path):
    datasets, expected, _ = built
    (tmp_path / "file").touch()
    errors = build_shard(tmp_path, datasets, tmp_path / "file", 0, 1)
    assert len(errors) == 3 and all("cannot be kept in" in error for error in errors.values())
    config = write_config(tmp_path / "config.yaml", datasets, "cache")
    result = run(FEEDERD, "-c", config, "--index", "--parts", tmp_path / "file")
    assert (
        result.returncode == 0
        and len(re.findall("warning: .*cannot be kept in", result.stderr)) == 3
    )
    assert all(outcome.info["fingerprint"] in result.stdout for outcome in expected.values())
