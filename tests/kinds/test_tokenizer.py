"""Tokens against NLTK's and Python's, through the daemon."""

# ruff: noqa: RUF001, SIM905

import csv
import os
import random
import resource
import unicodedata

import pytest

from models.pairs import TOKENIZERS, pairs_keys, write_texts
from support.batches import all_rows
from support.programs import FEEDERD, run

PIECES = [
    *"\"\"'''`..,,:;@#$%&?!()[]{}<>-_/*17abxQ",
    *("''", "``", "..", "...", "--"),
    *"'s 'S 'm 'M 'd 'D 'll 'LL 'Ll 're 'RE 've 'VE n't N'T N't n t s d".split(),
    *"cannot CanNot d'ye gimme GİMME gımme gonna gotta lemme more'n wanna 'tis 'Twas 'tıſ".split(),
    *"é ß 中 ٣ ² ’ “ Σ Σ Α 😀 \u0301".split(),
    *"      \n\n\t\r\x0b\x1c\x85\xa0\u2003\u2029\u200b\u3000",
]
ROUNDS = int(os.environ.get("FEEDERD_TOKENIZER_TEXTS", "12000"))


def check_tokens(start, tmp_path, texts, tokenizer="treebank", lowercase=False):
    texts = list(dict.fromkeys(text.replace("\r\n", "\n").replace("\r", "\n") for text in texts))
    path = write_texts(tmp_path / "texts.csv", [(text, "c") for text in texts])
    keys = pairs_keys(path, tokenizer=tokenizer, lowercase=lowercase, max_words=10**7)
    daemon = start({"data": keys})
    words, names = daemon.lookup("token"), daemon.lookup("item")
    stream = daemon.stream(batch_size=64, shape="items", pad="longest", max_length=10**6)
    found = {int(names[row[1]]): [words[id] for id in row[-1]] for row in all_rows(stream)}
    for number, text in enumerate(texts):
        expected = TOKENIZERS[tokenizer](text.lower() if lowercase else text)
        assert found.get(number, []) == expected, repr(text)


@pytest.mark.parametrize(
    "keys", [{}, {"lowercase": True}, {"tokenizer": "whitespace", "lowercase": True}], ids=str
)
def test_random_strings(start, tmp_path, keys):
    rng = random.Random(str(keys))
    texts = []
    for _ in range(ROUNDS // 10):  # few pieces at a time, so that they meet in every order
        pieces = rng.sample(PIECES, rng.choice([2, 3, 5, 8, 30]))
        texts += ["".join(rng.choices(pieces, k=rng.randint(1, 12))) for _ in range(10)]
    check_tokens(start, tmp_path, texts, **keys)


@pytest.mark.parametrize("lowercase", [False, True])
def test_every_class_of_character(start, tmp_path, lowercase):
    """As a digit, as part of a word, as a space, and on both sides of a sigma."""
    rng, classes = random.Random(0), {}
    for point in range(1, 0x20000):
        letter = chr(point)
        if unicodedata.category(letter) not in ("Cn", "Cs"):
            traits = (f"A{letter}Σ".lower()[-1], f"{letter}Σ".lower()[-1], letter.isalnum())
            traits += (
                unicodedata.category(letter),
                len(letter.lower().encode()) - len(letter.encode()),
            )
            classes.setdefault(traits, []).append(letter)
    letters = [x for c in classes.values() for x in rng.sample(c, min(len(c), ROUNDS // 200))]
    texts = [f"1,{x} cannot{x} {x}gonna wanna{x}a A{x}Σ {x}Σ AΣ{x}a it's'.{x}" for x in letters]
    check_tokens(start, tmp_path, texts, lowercase=lowercase)


@pytest.mark.parametrize(
    "name", ["banking77/train", "banking77/test", "lazada-products/*", "shein-products/*"]
)
def test_every_public_text(start, tmp_path, public_data, name):
    (path,) = (public_data / "pairs").glob(f"{name}.csv")
    with open(path, newline="", encoding="utf-8") as file:
        check_tokens(start, tmp_path, [field for row in csv.reader(file) for field in row])


@pytest.mark.parametrize("letter", "a .,'\"`-()\ngΣ")
def test_one_repeated_character_takes_linear_time(tmp_path, letter):
    """Any quadratic step would take hours here, and be ended by the cap on CPU time."""
    path = write_texts(tmp_path / "long.csv", [("a." + letter * 10_000_000 + "b", "c")])
    config = tmp_path / "config.yaml"
    config.write_text(
        f"server: {{cache_dir: .}}\ndatasets: {{long: {pairs_keys(path, lowercase=True)}}}"
    )
    result = run(
        FEEDERD,
        "-c",
        config,
        "--index",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (60, 60)),
    )
    assert result.returncode == 0 and '"train": 1' in result.stdout.replace('":1', '": 1'), result
