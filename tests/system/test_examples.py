"""Runs the programs in docs/examples, and the code in the README and the docs, as a user would."""

import os
import re
import sys

import numpy as np
import pytest

import feederd
from matrix_factorisation import hit_rate
from models.clicks import synthetic_log, write_log
from models.pairs import synthetic_texts, write_texts
from models.table import as_csv, synthetic_table
from models.triples import as_tsv, synthetic_graph
from support.programs import FEEDERD, ROOT, SANITIZED, blocks, run
from support.ratings import write_ratings

EXAMPLES = ROOT / "docs/examples"

slow = pytest.mark.skipif(SANITIZED, reason="the time goes to NumPy, which is not instrumented")


def environment_for(daemon):
    """The environment of a user whose clients reach the daemon, with feederctl on the PATH."""
    path = f"{FEEDERD.parent}:{os.environ['PATH']}"
    return os.environ | {"FEEDERD_ENDPOINT": daemon.endpoint, "PATH": path}


def hit_rates(*command):
    """Runs an example, and returns the hit rates that it prints."""
    result = run(sys.executable, *command, timeout=240)
    assert result.returncode == 0, result.stderr
    return [float(rate) for rate in re.findall(r"HR@10 \w+ +([\d.]+)", result.stdout)]


@slow
def test_matrix_factorisation_on_ml_100k(public_data):
    path = public_data / "interactions/ml-100k/u.data"
    columns = "columns=user,item,rating,timestamp"
    model, popularity = hit_rates(EXAMPLES / "matrix_factorisation.py", path, columns)
    assert 0.65 <= model <= 0.72  # any higher would mean that test data leaked into training
    assert 0.38 <= popularity <= 0.45


@slow
def test_the_demo_learns_more_than_popularity():
    model, popularity = hit_rates(EXAMPLES / "demo.py")
    assert model > popularity + 0.2


@slow
def test_complex_on_umls_scores_the_same_on_one_rank_and_on_eight(public_data):
    result = run(sys.executable, EXAMPLES / "complex.py", public_data / "triples/umls", 30)
    one, eight = re.findall(r"(\d+) scores, MRR ([\d.]+)", result.stdout)
    assert one == eight and int(one[0]) == 2 * 661 and float(one[1]) >= 0.75


@slow
@pytest.mark.parametrize("dataset", ["avazu", "criteo"])
def test_wide_and_deep_beats_the_base_rate(public_clicks, dataset):
    config = public_clicks[1] / "clicks.yaml"
    result = run(sys.executable, EXAMPLES / "wide_and_deep.py", config, dataset)
    model, base_rate = map(float, re.findall(r"\d\.\d+", result.stdout))
    assert (
        0.8 * base_rate < model < 0.98 * base_rate
    )  # any lower would mean that test data leaked into training


@slow
def test_the_siamese_model_on_banking77(public_data):
    result = run(sys.executable, EXAMPLES / "siamese.py", public_data / "pairs/banking77", 2)
    before, after = map(float, re.findall(r"\d\.\d+", result.stdout))
    assert after >= 0.7 and after > before + 0.1


@pytest.mark.parametrize("constant", [0, np.nan])
def test_a_constant_score_never_hits(load, constant):
    daemon = load([(user, (user + i) % 200, 1, i) for user in range(200) for i in range(5)])
    test = daemon.stream(split="test", batch_size=64)  # with padding, which must not count
    assert hit_rate(lambda users, items: np.full(items.shape, constant), test) == 0
    assert hit_rate(lambda users, items: np.zeros(items.shape) + np.arange(100), test) == 1


def test_the_readmes_example_runs_in_an_empty_folder(tmp_path):
    (code,) = blocks("README.md", "python")
    folder = tmp_path / "empty"
    folder.mkdir()
    result = run(sys.executable, "-c", code, cwd=folder)
    assert result.returncode == 0 and "'epoch': 3" in result.stdout, result.stderr


def test_the_docs_commands_run_against_the_docs_config(ratings, tmp_path):
    config = blocks("docs/configuration.md", "yaml")[0]
    (tmp_path / "config.yaml").write_text(config)
    (tmp_path / "ratings.csv").symlink_to(ratings)
    commands = []
    for page in ("configuration", "interactions"):
        commands.append(["sh", "-ec", blocks(f"docs/{page}.md", "sh")[0]])
    for page in ("interactions", "python", "recommenders", "delivery"):
        commands.append([sys.executable, "-c", blocks(f"docs/{page}.md", "python")[0]])
    with feederd.serve(tmp_path / "config.yaml", cache_dir=tmp_path) as daemon:
        env = environment_for(daemon)
        for command in commands:
            result = run(*command, env=env, cwd=tmp_path)
            assert result.returncode == 0, result.stderr


def write_table_parts(folder):
    for split in ("train", "validation"):
        (folder / split).mkdir()
        (folder / split / "part").write_bytes(as_csv(synthetic_table()))


def write_graph_files(folder):
    for split, triples in synthetic_graph().items():
        (folder / f"{split}.txt").write_text(as_tsv(triples))


@pytest.mark.parametrize(
    ("kind", "write", "printed"),
    [
        ("table", write_table_parts, "[9]\tvalid-rmse"),
        ("triples", write_graph_files, "tail "),
        ("clicks", lambda folder: write_log(folder / "log.csv", synthetic_log()), "(256, 2)"),
        ("pairs", lambda folder: write_texts(folder / "texts.csv", synthetic_texts()), "(64, "),
    ],
)
def test_a_kinds_docs_example_runs(tmp_path, kind, write, printed):
    write(tmp_path)
    (tmp_path / "config.yaml").write_text(blocks(f"docs/{kind}.md", "yaml")[0])
    with feederd.serve(tmp_path / "config.yaml") as daemon:
        env = environment_for(daemon)
        result = run(sys.executable, "-c", *blocks(f"docs/{kind}.md", "python"), env=env)
        assert result.returncode == 0 and printed in result.stdout, result.stderr
        for commands in blocks(f"docs/{kind}.md", "sh"):
            result = run("sh", "-ec", commands, env=env, cwd=tmp_path)
            assert result.returncode == 0, result.stderr


def test_the_docs_config_with_anchors_loads(tmp_path):
    config = blocks("docs/configuration.md", "yaml")[1]
    (tmp_path / "c.yaml").write_text(config)
    write_ratings(tmp_path / "ratings.csv", [(u, i, 1, i) for u in (2, 30) for i in range(u)])
    with feederd.serve(tmp_path / "c.yaml", cache_dir=tmp_path / "cache") as daemon:
        users = [
            feederd.lookup(name, "user", endpoint=daemon.endpoint) for name in ("all", "active")
        ]
    assert users == [["2", "30"], ["30"]]


def test_the_docs_config_with_variables_loads(tmp_path):
    write_ratings(tmp_path / "ratings.csv", [(1, 2, 3, 4)])
    env = os.environ | {"DATA": str(tmp_path), "PORT": "7470"}
    config = blocks("docs/configuration.md", "yaml")[2]
    assert (
        run(FEEDERD, "-c", "-", "--check", input=config, env=env).stdout
        == "movielens: ok, 1 file\n"
    )


def test_the_docs_example_of_features_runs(tmp_path):
    write_ratings(tmp_path / "ratings.csv", [(u, i, 1, i) for u in range(3) for i in range(3)])
    (tmp_path / "movies.csv").write_text("movieId,genres\n0,War|Drama\n1,Drama\n2,\n")
    (tmp_path / "config.yaml").write_text(blocks("docs/features.md", "yaml")[0])
    with feederd.serve(tmp_path / "config.yaml") as daemon:
        result = run(
            sys.executable, "-c", *blocks("docs/features.md", "python"), env=environment_for(daemon)
        )
    assert result.stdout == "(4, 6) ['<unk>', 'War', 'Drama']\n", result.stderr


def test_the_docs_run_anneals_and_resumes(tmp_path):
    result = run(sys.executable, "-c", *blocks("docs/mixtures.md", "python"), cwd=tmp_path)
    assert result.stdout == "40\n", result.stderr
    names = ("web", "code", "books")
    datasets = {name: {"kind": "tokens", "path": tmp_path / f"toy_{name}.jsonl"} for name in names}
    with feederd.serve(datasets=datasets) as daemon:
        result = run("sh", "-ec", *blocks("docs/mixtures.md", "sh"), env=environment_for(daemon))
    assert result.returncode == 0 and "PASSES" in result.stdout, result.stderr
