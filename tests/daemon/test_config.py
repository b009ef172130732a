"""The config file and the daemon's command line."""

import json
import re

import pytest

from support.programs import FEEDERD, ROOT, run
from support.ratings import HEADER
from support.terminal import Terminal

DATASET = "datasets:\n  films:\n    kind: interactions\n    path: r.csv\n"


@pytest.fixture
def feederd(tmp_path):
    (tmp_path / "r.csv").write_text("My ratings\n" + HEADER + "1,2,3,4\n1,3,3,5\n")

    def feederd(config, *flags):
        (tmp_path / "c.yaml").write_bytes(config if isinstance(config, bytes) else config.encode())
        return run(FEEDERD, "-c", tmp_path / "c.yaml", *flags, cwd="/")

    return feederd


@pytest.mark.parametrize(
    "config",
    [
        DATASET,
        "\ufeff---\n" + DATASET.replace("\n", " # note\r\n") + "---\n",
        DATASET.encode("utf-16"),
        '{"datasets": {"films": {"kind": "interactions", "path": ["r.csv"], "min_rating": null}}}',
        "server:\n" + DATASET,
        "server: {threads: '4', ring_memory: 1.5 GiB, idle_timeout: 2m, allow_insecure: Yes}\n"
        + DATASET,
        "server: {listen: ['tcp://localhost:7', 'tcp://[::1]:7', 'ipc:///a'], socket_mode: 0o600}\n"
        + DATASET,
        "server: {listen: 'tcp://0.0.0.0:7', allow_insecure: true}\n" + DATASET,
    ],
)
def test_check_accepts(feederd, config):
    result = feederd(config, "--check")
    assert (result.returncode, result.stdout, result.stderr) == (0, "films: ok, 1 file\n", "")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            DATASET + "    min_user_item: 2\n",
            ":5: dataset 'films': unknown key 'min_user_item'; the nearest is 'min_user_items'",
        ),
        (DATASET + "    path: b\n", "c.yaml:5: the key 'path' is repeated"),
        (
            DATASET + "server:\n  thread: 2\n",
            "c.yaml:6: unknown key 'thread'; the nearest is 'threads'",
        ),
        (
            DATASET.replace("datasets", "dataset"),
            "c.yaml:1: unknown key 'dataset'; the nearest is 'datasets'",
        ),
        (
            DATASET.replace("interactions", "interaction"),
            ":3: dataset 'films': unknown kind 'interaction'; the nearest is 'interactions'",
        ),
        (
            DATASET.replace("    path: r.csv\n", ""),
            "c.yaml:2: dataset 'films': the key 'path' is required",
        ),
        (DATASET.replace("r.csv", ""), "c.yaml:4: dataset 'films': the key 'path' is required"),
        (
            DATASET.replace("r.csv", "s.csv"),
            "films: s.csv: no such file or folder; relative paths start at /",
        ),
        (DATASET.replace("    path", "\tpath"), "c.yaml:4: found a tab character"),
        (DATASET.replace("path", "path\xa0"), "unknown key 'path\\u00a0'"),
        (DATASET.replace("films", '"a\\nb"'), "name 'a\\x0ab' must have"),
        (
            DATASET + "    holdout: first\n",
            "'films': holdout must be one of last, last2, time, none, random, not \"first\"",
        ),
        (DATASET + "    holdout: time\n", ":5: dataset 'films': holdout: time needs test_from"),
        (DATASET + "    test_from: 5\n", "test_from needs holdout: time"),
        (
            DATASET + "    holdout: time\n    valid_from: 6\n    test_from: 5\n",
            "valid_from must be earlier",
        ),
        (DATASET + "    min_rating: 3,5\n", "min_rating must be a number"),
        (DATASET + "    encoding: klingon\n", ":5: dataset 'films': iconv does not know"),
        (DATASET + "    format: text/csv; label_size=2\n", "label_size must be 1"),
        (DATASET + "    columns: [a1..a99999999999]\n", "must count upward"),
        (DATASET + "    header: false\n", "the key 'columns' must name"),
        (DATASET + "    columns: &a [*a]\n", "nested deeper"),
        (DATASET + "---\n" + DATASET, "c.yaml:6: a second YAML document"),
        (DATASET + "    time_format: '%H %Z'\n", "zone names"),
        (DATASET + "    time_format: '%H %p'\n", "read the hour with %I"),
        (
            DATASET + "    negatives: 4\n",
            ":5: dataset 'films': 'negatives' is an option of a stream",
        ),
        (DATASET + "    columns: a,b\n", "columns must be a list"),
        ("server: {cache_dir: r.csv}\n" + DATASET, "is not a folder"),
        ("server: {listen: 'ipc:///dev/null'}\n" + DATASET, "is not a socket"),
        ("", "no datasets"),
        ("server: {threads: 0}\n" + DATASET, "threads must be a whole number, from 1 to 256"),
        ("server: {ring_memory: lots}\n" + DATASET, "a size such as 512M"),
        ("server: {socket_mode: 660}\n" + DATASET, "with its leading zero"),
        ("server: {listen: 'tcp://*:7'}\n" + DATASET, "allow_insecure: true"),
        ("server: {listen: 'tcp://127.0.0.1.example:7'}\n" + DATASET, "allow_insecure: true"),
        ("server: {listen: /tmp/a.sock}\n" + DATASET, "is not an endpoint"),
        ("server: {listen: 'ipc://@abstract'}\n" + DATASET, "is not an endpoint"),
        (
            f"server: {{listen: 'ipc:///{'a' * 107}'}}\n" + DATASET,
            "108 bytes, and the limit is 107",
        ),
    ],
)
def test_check_refuses(feederd, config, message):
    result = feederd(config, "--check")
    assert result.returncode == 1 and message in result.stderr, result.stderr


@pytest.mark.parametrize(
    "flags", [["--nonsense"], ["stray"], ["--threads", "x"], ["--check", "--index"], ["--set", "a"]]
)
def test_wrong_usage_has_status_2(feederd, flags):
    result = feederd(DATASET, *flags)
    assert result.returncode == 2 and "usage:" in result.stderr


def test_index_prints_guesses_and_counts_and_goes_on_past_a_failure(feederd):
    config = DATASET + "  broken: {kind: interactions, path: r.csv, user: who}\n"
    for origin in ("indexed", "read from the cache"):
        result = feederd(config, "--index")
        assert (
            result.returncode == 1
            and "error: broken: r.csv:2: no column is named 'who'" in result.stderr
        )
        assert f"films: {origin} in " in result.stdout
        assert "r.csv: csv, delimiter comma, header on line 2, user in column 1," in result.stdout
        assert 'rows: {"train": 1, "test": 1}' in result.stdout


def test_index_shows_progress_on_a_terminal(feederd, tmp_path):
    feederd(DATASET, "--check")
    with Terminal(FEEDERD, "-c", tmp_path / "c.yaml", "--index") as terminal:
        assert re.search(rb"films: reading \d+%\r", terminal.finish())


@pytest.mark.parametrize("example", sorted((ROOT / "conf").glob("*.yaml")), ids=lambda p: p.name)
def test_example_configs_lack_only_their_data(example):
    lines = run(FEEDERD, "-c", example, "--check").stderr.splitlines()
    assert "failed the check" in lines.pop()
    assert lines and all("no such file or folder" in line for line in lines)


def test_every_key_and_option_is_in_the_docs():
    names = set(re.findall(r"^  ([a-z_]+) ", run(FEEDERD, "--help").stdout, re.MULTILINE))
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert len(names) > 40
    assert {name for name in names if not re.search(rf"`{name}[`=:]", docs)} == set()


def test_merges_empty_keys_and_words_for_true_are_read_as_yaml_has_them(feederd):
    config = """
x-base: &base {kind: interactions, path: r.csv, holdout: last, min_rating: }
x-whole: &whole {holdout: none, header: Yes}
datasets:
  merged: {<<: *base}
  own-key-wins: {holdout: none, <<: *base}
  first-wins:
    <<: [*whole, *base]
    user_map:
"""
    result = feederd(config, "--index")
    assert result.returncode == 0, result.stderr
    assert sorted(re.findall(r'rows: .*"train": ?(\d)', result.stdout)) == ["1", "2", "2"]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (DATASET + "    <<: [a]\n", "c.yaml:5: '<<' takes a map"),
        ("x-a: &a\n  holdout: never\n" + DATASET + "    <<: *a\n", "c.yaml:2: dataset 'films'"),
        (DATASET + "    <<: &a {<<: *a}\n", "nested deeper than 16"),
        (DATASET + "    readers:\n", "c.yaml:5: dataset 'films': readers has no value"),
        (DATASET + "    missing: [NULL]\n", "put it in quotes"),
        (DATASET + "    labels: [a, b]\n", "unknown key 'labels'"),
        (DATASET.replace("interactions", "table") + "    labels: [a, a]\n", "'a' twice"),
        (DATASET.replace("interactions", "clicks") + "    labels: [a]\n", "must have two names"),
    ],
)
def test_merges_and_lists_are_checked(feederd, config, message):
    assert message in feederd(config).stderr


def test_a_config_from_json_dumps_may_hold_any_character(feederd, tmp_path):
    name = "\U0001f600\\ud83d\\ude00\\\U0001f600.csv"
    (tmp_path / name).write_text(HEADER + "1,2,3,4\n")
    config = json.dumps({"datasets": {"films": {"kind": "interactions", "path": name}}})
    assert f"{name}: csv" in feederd(config, "--index").stdout
