"""Comparing the indexes that parts give with plain ones, for random datasets."""

import os
import shutil
from random import Random

from support.parts.random_files import Clicks, Table, Tokens
from support.parts.running import build_shard, index, without_parts

SEED = int(os.environ.get("SEED") or 0)


def plain(folder, datasets):
    """On one thread, since the first of two warnings on a topic is otherwise a matter of chance."""
    outcomes = index(folder, without_parts(datasets), "--threads=1", cache="plain")
    assert not list((folder / "plain").glob("*.part*"))
    shutil.rmtree(folder / "plain", ignore_errors=True)
    return outcomes


def assert_same(outcomes, expected):
    for name, outcome in expected.items():
        assert outcomes[name] == outcome, f"{name}, with SEED={SEED}"


def random_datasets(folder, purpose, count, tokenizer=None):
    """So many of each kind. With a tokenizer, they are all texts or chats."""
    kinds = [Tokens] if tokenizer else [Clicks, Table, Tokens]
    names = {f"{kind.__name__}{n}": kind for kind in kinds for n in range(count)}
    return {
        name: kind(Random(f"{SEED} {purpose} {name}"), folder / name, tokenizer)
        for name, kind in names.items()
    }


def loaded(outcomes):
    """The names of those without an error, which must be most, or little has been compared."""
    names = [name for name, outcome in outcomes.items() if not outcome.error]
    assert len(names) > len(outcomes) / 2, outcomes
    return names


def check_shards(folder, made, shards=3):
    datasets = {name: dataset.keys for name, dataset in made.items()}
    expected = plain(folder, datasets)
    for shard in Random(SEED).sample(range(shards), shards):
        errors = build_shard(folder, datasets, folder / "parts", shard, shards)
        assert all(expected[name].error for name in errors), errors
    assert not list((folder / "shard-cache").iterdir())

    joined = index(folder, datasets, "--parts", folder / "parts")
    assert_same(joined, expected)
    for name in loaded(joined):
        assert joined[name].counts[0] == 0, name
    assert not list((folder / "cache").glob("*.part*"))


def check_reload(folder, made):
    """Removes a file, rewrites one and adds one."""
    datasets = {name: dataset.keys for name, dataset in made.items()}
    first = index(folder, datasets)
    assert_same(first, plain(folder, datasets))
    most_read = {}
    for name, dataset in made.items():
        before = dataset.stems()
        removed, rewritten = dataset.random.sample(before, 2)
        dataset.remove_file(removed)
        dataset.rewrite_file(rewritten)
        dataset.add_file()
        # A table's first file gives the others the order of their columns.
        has_new_first = dataset.stems()[0] != before[0] or rewritten == before[0]
        most_read[name] = (
            99 if first[name].error or (type(dataset) is Table and has_new_first) else 2
        )

    second = index(folder, datasets)
    assert_same(second, plain(folder, datasets))
    for name in loaded(second):
        assert 2 <= second[name].counts[0] <= most_read[name], name
