"""The check of an index from outside refuses a spoilt copy, or else that copy does no harm.

tests/support/tools/spoil_index.c makes the copies, and serves those that pass.
"""

import json
import re
from typing import NamedTuple

import pytest

from models.table import table_keys
from support.programs import BUILD, succeed
from support.ratings import keys_for
from support.tools.sample_indexes import write_indexes, write_sample_indexes

KINDS = {"interactions", "triples", "clicks", "pairs", "table", "tokens"}

# The arrays in which some words are numbers or text, and so can be huge.
HAS_FREE_WORDS = r"\w+\.(records|rows|times|values|bounds|fields|targets)"
# No stream reads these, or else the index is sound without them.
DISPENSABLE = {"clicks.bounds", "logged.offsets", "subwords.specials"}
# These hold the data itself. Of any other array, every word follows from the rest of the index.
CANONICAL = (
    r".*\.(names|name_offsets|infer_names|infer_name_offsets|tokens|targets|records|rows|values"
    r"|times|bounds|fields|negatives|ranks|lists|form|specials|facts|shape|outcome|starts"
    r"|negative_starts|pairs)|logged\..*"
)
# Streams or clients rely on these fields of the info, and on all within them but for REMARKS.
RELIED_ON = (
    r"/info/(kind|fingerprint|infer_fingerprint|rows|num_\w+|vocab_size|pad_id|eos_id|longest\w*"
    r"|cold_users|absent_items|test_negatives|fewest_negatives|\w+_dim|fields|dense|keys|values"
    r"|\w+_features|categorical)(/.*)?"
)
REMARKS = r".*/(unknown|bounds|columns|separator|share|missing|bad_rows|capacity)(/.*)?"


class Trial(NamedTuple):
    dataset: str
    subject: str
    fault: str
    message: str | None


def spoil(indexes, *flags):
    return [
        Trial(dataset, *json.loads(line))
        for dataset, path in indexes.items()
        for line in succeed(BUILD / "tests/spoil_index", path, *flags).splitlines()
    ]


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    return spoil(write_sample_indexes(tmp_path_factory.mktemp("indexes")))


def passed(trials, *faults):
    return {trial.subject for trial in trials if trial.fault in faults and not trial.message}


def arrays_among(subjects, but):
    return {name for name in subjects if name[0] != "/" and not re.fullmatch(but, name)}


def test_a_sound_index_of_every_kind_passes(trials):
    assert [trial.message for trial in trials if trial.fault == "none" and trial.message] == []
    messages = [trial.message for trial in trials if trial.fault == "later"]
    assert {re.search(r"of kind (\w+).*; upgrade feederd$", text)[1] for text in messages} == KINDS


def test_an_array_that_is_cut_short_or_missing_is_refused(trials):
    assert {name for name in passed(trials, "short", "missing") if name[0] != "/"} <= DISPENSABLE


def test_a_huge_id_or_offset_is_refused(trials):
    assert arrays_among(passed(trials, "huge"), but=HAS_FREE_WORDS) == set()


def test_a_derived_array_must_agree_with_the_canonical_ones(trials):
    assert arrays_among(passed(trials, "flipped"), but=CANONICAL) == set()


def test_the_info_must_agree_with_the_arrays(trials):
    relied_on = {
        name for name in passed(trials, "huge", "missing") if re.fullmatch(RELIED_ON, name)
    }
    assert {name for name in relied_on if not re.fullmatch(REMARKS, name)} == set()


@pytest.mark.parametrize(
    ("dataset", "subject", "message"),
    [
        (
            "pairs",
            "train.tokens",
            r"in its array train.tokens, item 0 is 2130706430, and should be below \d+",
        ),
        (
            "hash_set",
            "train.table",
            r"in its array train.table, item 0 starts row 0, which differs",
        ),
        (
            "tokens",
            "/info/longest/train",
            r"its info.longest.train is 2147483646, and should be \d+",
        ),
    ],
)
def test_a_message_names_the_item_and_its_fault(trials, dataset, subject, message):
    trial = next(trial for trial in trials if trial[:3] == (dataset, subject, "huge"))
    assert re.match(message, trial.message)


def test_arrays_that_threads_share_are_checked_to_their_ends(tmp_path):
    rows = "".join(f"{n % 2},{n // 7 % 9000},{n % 11},{n}\n" for n in range(150_000))
    path = tmp_path / "rows.csv"
    path.write_text("click,user,site,item\n" + rows)
    datasets = {
        "interactions": keys_for(path, time="file_order"),
        "clicks": {"kind": "clicks", "path": str(path), "categorical": ["site", "user"]},
        "table": table_keys(path, qid="user"),
    }
    trials = spoil(write_indexes(tmp_path, datasets), "--sparingly")
    assert [trial.message for trial in trials if trial.fault == "none"] == [None] * 3
    assert passed(trials, "huge") == {"train.records"}  # whose last word is a feature
