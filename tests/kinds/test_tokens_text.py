"""The kind tokens on text, completions and chats, through small tokenizers."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feederd
from support.programs import config_error, wait_for
from support.tokenizers import (
    Reference,
    documents_in,
    write_bytes_bpe,
    write_unigram,
    write_wordpiece,
)

TEXTS = ["the word", "", " <|eos|> in the text", "日本語\n\nand more", "the " * 200]
PAIRS = [("a question ", "an answer"), ("", "no prompt"), ("no answer", "")]


def chat(*contents, **last):
    roles = ["user", "assistant"] * len(contents)
    messages = [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]
    messages[-1] |= last
    return messages


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def chats(*lists):
    return lines({"messages": messages} for messages in lists)


CHATS = [
    chat("hi", "the answer", "and?", " more \n"),
    [{"role": "system", "content": "be brief"}, *chat("say <|end|>", "<|end|> is <|start|>")],
    chat("", ""),
    chat([{"type": "text", "text": "in "}, {"type": "text", "value": "parts"}], "yes"),
    chat("first", "wrong", weight=0) + chat("second", "right", weight=1),
]
BAD_CHATS = {
    "not-a-list": ('"hello"', "are not valid JSON"),
    "no-role": ('[{"from": "gpt", "value": "x"}]', "has no role"),
    "no-assistant": ('[{"role": "gpt", "content": "x"}]', "its roles are gpt"),
    "number": ('[{"role": "assistant", "content": 5}]', "no text as content"),
    "image": ('[{"role": "assistant", "content": [{"type": "image"}]}]', "only text"),
    "weight": ('[{"role": "assistant", "content": "x", "weight": 0.5}]', "besides 0 and 1"),
    "surrogate": ('[{"role": "assistant", "content": "\\ud800"}]', "not valid JSON"),
}
EACH = "{% for m in messages %}"
END = "{% endfor %}"
CALL = {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {"é": 1}}}]}
NULL_CALL = CALL | {"tool_calls": [{"function": {"name": "due", "arguments": {"due": None}}}]}
ODD_ROLE = {"role": "Assistant", "content": "x"}
# A template, a chat, and its text with brackets around the targets.
TEMPLATES = {
    "no-special-tokens": (
        EACH + "{{ m.role }}: {{ m.content | trim }}\n\n" + END,
        chat("assistant: no", "the end ", "q", "b"),
        "user: assistant: no\n\nassistant:[ the end\n\n]user: q\n\nassistant: [b\n\n]",
    ),
    "no-header": (
        EACH + "{{ '(' + m.content + ')' if m.role == 'user' else m.content + eos_token }}" + END,
        chat("q", "a", "r", "b"),
        "(q)[a<|eos|>](r)[b<|eos|>]",
    ),
    "tags": (
        EACH + "{% if m.role == 'user' %}{{ m.content }}{% else %}-\n"
        "  {%- generation %}{{ m.content }}!{% endgeneration %}.{% endif %}" + END,
        chat("q", "a", weight=0) + chat("r", "b"),
        "q-a!.r-[b!].",
    ),
    "thoughts": (
        EACH + "<|start|>{{ m.role }}:{% if loop.last and m.role == 'assistant' %}"
        "({{ m.content.split('|')[0] if '|' in m.content }}){% endif %}"
        "{{ m.content.split('|')[-1] }}<|end|>"
        + END
        + "{% if add_generation_prompt %}<|start|>assistant:({% endif %}",
        chat("q", "so|a", "r", "thus|b"),
        "<|start|>user:q<|end|><|start|>assistant:[a<|end|>]"
        "<|start|>user:r<|end|><|start|>assistant:[(thus)b<|end|>]",
    ),
    "tools": (
        "{{ tools[0] | tojson if tools }}" + EACH + "<|start|>{{ m.role }}:{{ m.content }}"
        "{{ m.tool_calls[0].function | tojson if m.tool_calls }}<|end|>"
        + END
        + "{% if add_generation_prompt %}<|start|>assistant:{% endif %}",
        [*chat("q"), CALL, {"role": "tool", "content": "4"}, {"role": "assistant", "content": "b"}],
        '{"name": "f"}<|start|>user:q<|end|><|start|>assistant:'
        '[{"name": "f", "arguments": {"é": 1}}<|end|>]'
        "<|start|>tool:4<|end|><|start|>assistant:[b<|end|>]",
    ),
    "empty-result": (
        EACH + "<|start|>{{ m.role }}:{{ m.content }}{{ m.tool_calls[0].function.arguments | tojson"
        " if m.tool_calls }}<|end|>" + END,
        [*chat("q"), NULL_CALL, NULL_CALL, {"role": "tool", "content": ""}, *chat("r", "b")],
        "<|start|>user:q<|end|>"
        + '<|start|>assistant:[{"due": null}<|end|>]' * 2
        + "<|start|>tool:<|end|><|start|>user:r<|end|><|start|>assistant:[b<|end|>]",
    ),
    "dated": (
        "{{ strftime_now('%Y') }}" + EACH + ":{{ m.content }}<|end|>" + END,
        chat("q", "b"),
        "2024:q<|end|>:[b<|end|>]",
    ),
}
BAD_TEMPLATES = {
    "syntax": ("{{ a }}\n{% for %}", "line 2 of the chat template is not valid Jinja"),
    "escape": ("{{ ''.__class__.__mro__ }}", "unsafe"),
    "no-content": ("nothing", "{% generation %}"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    stored = {"max_length": 4, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    write_bytes_bpe(folder / "bpe", truncation=stored)
    write_wordpiece(folder / "wordpiece")
    write_unigram(folder / "unigram")
    return folder


@pytest.fixture(scope="module")
def reference(folder):
    return Reference(folder / "bpe")


@pytest.fixture(scope="module")
def daemon(start_for_module, folder):
    def keys(name, content, tokenizer="bpe", **more):
        (folder / name).write_text(content)
        return {"kind": "tokens", "path": folder / name, "tokenizer": folder / tokenizer} | more

    texts = lines({"text": text} for text in TEXTS)
    pairs = lines({"prompt": prompt, "completion": completion} for prompt, completion in PAIRS)
    bad_chats = "".join(f'{{"messages": {text}}}\n' for text, _ in BAD_CHATS.values())
    pq.write_table(pa.table({"messages": [CHATS[0], CHATS[1]]}), folder / "chats.parquet")
    datasets = {
        "texts": keys("texts", texts),
        "framed": keys("texts", texts, "bpe/tokenizer.json", bos="<|start|>", eos="none"),
        "no-eos": keys("texts", texts, "wordpiece"),
        "pairs": keys("pairs", pairs, bos="<|start|>"),
        "csv": keys("csv", "prompt,completion\nQ: ,  a\n \n"),
        "unigram": keys("spelt", lines([{"text": "a</s>"}, {"text": "b"}]), "unigram"),
        "doubts": keys("doubts", lines([{"messages": [ODD_ROLE, CALL], "system": "be brief"}])),
        "chats": keys("chats", chats(*CHATS)),
        "parquet": keys("chats", chats(*CHATS)) | {"path": folder / "chats.parquet"},
        "skipping": keys("bad", chats(CHATS[0]) + bad_chats, bad_rows="skip"),
        "failing": keys("late", chats(CHATS[0]) + "\n" + chats(chat("alone"))),
        "no-template": keys("chats", chats(*CHATS), "wordpiece"),
        "no-tokenizer": keys("texts", texts, "absent"),
        "not-a-tokenizer": keys("texts", texts, "bpe/tokenizer_config.json"),
        "no-such-token": keys("texts", texts, eos="</s>"),
        "chats-with-bos": keys("chats", chats(*CHATS), bos="<|start|>"),
        "both": keys("both", lines([{"text": "a", "input_ids": [1]}])),
    }
    for name, (template, *rest) in (TEMPLATES | BAD_TEMPLATES).items():
        (folder / f"{name}.jinja").write_text(template)
        record = {"messages": rest[0] if name in TEMPLATES else CHATS[0], "tools": [{"name": "f"}]}
        datasets[name] = keys(name, lines([record]), chat_template=folder / f"{name}.jinja")
    return start_for_module(datasets)


def bracketed(reference, ids, labels):
    """The text of a document, with brackets around its targets."""
    text, run = "", []
    for at, token in enumerate(ids):
        assert labels[at] in (token, -100)
        run.append(token)
        if at + 1 == len(ids) or (labels[at + 1] < 0) != (labels[at] < 0):
            text += reference.decode(run) if labels[at] < 0 else f"[{reference.decode(run)}]"
            run = []
    return text


def test_texts_get_the_tokenizers_ids(daemon, reference):
    eos, start = (reference.library.token_to_id(token) for token in ("<|eos|>", "<|start|>"))
    encoded = [reference.encode(text) for text in TEXTS if text]
    assert documents_in(daemon, "texts") == [([*ids, eos], [*ids, eos]) for ids in encoded]
    assert [ids for ids, _ in documents_in(daemon, "framed")] == [[start, *ids] for ids in encoded]
    info = daemon.info("texts")
    assert (info["eos_id"], info["pad_id"], info["vocab_size"]) == (eos, eos, eos + 3)
    assert info["empty_documents"] == 1
    assert (
        info["tokenizer"] == daemon.info("chats")["tokenizer"] != daemon.info("no-eos")["tokenizer"]
    )
    assert daemon.lookup("token", "texts")[eos] == "<|eos|>"
    assert "encoded as text" in daemon.warnings("texts")
    assert "names no eos" in daemon.warnings("no-eos")


def test_only_a_completion_and_its_eos_are_targets(daemon, reference):
    texts = [bracketed(reference, *document) for document in documents_in(daemon, "pairs")]
    assert texts == ["<|start|>a question [an answer<|eos|>]", "<|start|>[no prompt<|eos|>]"]
    assert "an empty completion left out: 1" in daemon.warnings("pairs")
    assert "empty or missing prompt" in daemon.warnings("pairs")
    assert bracketed(reference, *documents_in(daemon, "csv")[0]) == "Q: [  a<|eos|>]"


def test_text_stays_text_where_the_model_has_the_special_tokens_as_pieces(daemon):
    tokens = daemon.lookup("token", "unigram")
    documents = [[tokens[n] for n in ids] for ids, _ in documents_in(daemon, "unigram")]
    assert documents == [["a", "<", "/", "s", ">", "</s>"], ["b", "</s>"]]


def test_what_a_chat_loses_is_warned_of(daemon):
    for warning in ("a role besides", "leaves out some calls", "the column 'system' is not used"):
        assert warning in daemon.warnings("doubts")


def test_only_the_assistants_turns_are_targets(daemon, reference):
    documents = documents_in(daemon, "chats")
    user, assistant = "<|start|>user\n", "<|end|>\n<|start|>assistant\n"
    assert [bracketed(reference, *document) for document in documents] == [
        f"{user}hi{assistant}[the answer<|end|>]\n{user}and?{assistant}[ more \n<|end|>]\n",
        f"<|start|>system\nbe brief<|end|>\n{user}say <|end|>{assistant}"
        "[<|end|> is <|start|><|end|>]\n",
        f"{user}{assistant}[<|end|>]\n",
        f"{user}in parts{assistant}[yes<|end|>]\n",
        f"{user}first{assistant}wrong<|end|>\n{user}second{assistant}[right<|end|>]\n",
    ]
    assert documents[1][0].count(reference.library.token_to_id("<|end|>")) == 3  # the rest is text
    assert documents_in(daemon, "parquet") == documents[:2]
    stream = daemon.stream("chats", batch_size=1, sequence_length=512)
    assert stream.state_dict()["options"]["packing"] == "whole"


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_targets_under_other_templates(daemon, reference, name):
    ((ids, labels),) = documents_in(daemon, name)
    expected = TEMPLATES[name][2]
    assert bracketed(reference, ids, labels) == expected
    text = expected.replace("[", "").replace("]", "")
    assert ids == reference.encode(text, specials_are_text=False)
    assert ("26 July 2024" in daemon.warnings(name)) == (name == "dated")


def test_bad_chats_are_bad_rows(daemon):
    assert daemon.info("skipping")["bad_rows"] == len(BAD_CHATS)
    warnings = daemon.info("skipping")["warnings"]
    for line, (_, cause) in enumerate(list(BAD_CHATS.values())[:5], 2):
        assert any(f"bad:{line}: skipped" in text and cause in text for text in warnings)
    assert "late:3: this chat has nothing to learn" in daemon.error("failing")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no-template", "has no chat template"),
        ("no-tokenizer", "hf://ORG/NAME"),
        ("not-a-tokenizer", "cannot load it"),
        ("no-such-token", "has no token for"),
        ("chats-with-bos", "leave out bos"),
        ("both", "columns for both text and tokens"),
        *((name, message) for name, (_, message) in BAD_TEMPLATES.items()),
    ],
)
def test_what_cannot_be_encoded(daemon, name, message):
    assert message in daemon.error(name)


def test_a_check_looks_for_the_tokenizer(folder, daemon):
    keys = {"kind": "tokens", "path": str(folder / "texts"), "tokenizer": str(folder)}
    assert "has no tokenizer.json" in config_error(json.dumps({"datasets": {"data": keys}}))


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_the_tokenizers_content_and_not_its_name_is_in_the_cache_key(
    start, folder, daemon, tmp_path
):
    copy = shutil.copytree(folder / "bpe", tmp_path / "copy")
    keys = {"kind": "tokens", "path": folder / "texts", "tokenizer": copy}
    fingerprint = daemon.fingerprint("texts")
    other = start({"data": keys}, cache_dir=daemon.cache, python="/nonexistent")
    assert other.fingerprint() == fingerprint

    (copy / "tokenizer_config.json").write_text('{"eos_token": "<|end|>"}')
    (dataset,) = other.reload()["datasets"]
    assert "/nonexistent cannot be run" in dataset["error"]
    assert "pip install 'feederd[tokens]'" in dataset["error"]
    assert other.fingerprint() == fingerprint

    other.configure({"data": keys}, python=sys.executable)
    other.reload()
    assert other.info()["eos_id"] == daemon.info("texts")["eos_id"] + 2


@pytest.mark.parametrize("module", ["feederd", "tokenizers"])
def test_a_missing_package_says_what_to_install(start, folder, daemon, tmp_path, module):
    lack = f"import sys; sys.modules['{module}'] = None"
    python = write_script(tmp_path / "python", f'exec {sys.executable} -c "{lack}\n$2"')
    keys = {"kind": "tokens", "path": folder / "texts", "tokenizer": folder / "bpe"}
    assert "pip install 'feederd[tokens]'" in start({"data": keys}, python=python).error()


@pytest.mark.parametrize("victim", ["helper", "daemon"])
def test_a_kill_in_mid_load(start, folder, tmp_path, victim):
    """The template never ends for the second version's chat."""
    endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    template = f"{{% if messages | length > 4 %}}{endless}{{% endif %}}" + TEMPLATES["no-header"][0]
    (tmp_path / "template").write_text(template)
    (tmp_path / "chats").write_text(chats(CHATS[0]))
    python = write_script(
        tmp_path / "python", f'echo $$ >{tmp_path}/pid; exec {sys.executable} "$@"'
    )
    keys = {"kind": "tokens", "path": tmp_path / "chats", "tokenizer": folder / "bpe"}
    daemon = start({"data": keys | {"chat_template": tmp_path / "template"}}, python=python)
    served = documents_in(daemon, "data")

    (tmp_path / "pid").write_text("")
    (tmp_path / "chats").write_text(chats(CHATS[0] * 2))
    daemon.process.send_signal(signal.SIGHUP)
    helper = int(wait_for((tmp_path / "pid").read_text))
    if victim == "daemon":
        daemon.kill()
        wait_for(lambda: has_ended(helper))
        return
    os.kill(helper, signal.SIGKILL)
    error = wait_for(lambda: daemon.status()["datasets"][0].get("error"))
    assert "helper process was ended by a signal" in error
    assert documents_in(daemon, "data") == served


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_serve_passes_its_own_interpreter(folder, daemon, monkeypatch, tmp_path):
    monkeypatch.delenv("FEEDERD_PYTHON")
    monkeypatch.setenv("PATH", "")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tokenizers.py").write_text("raise SystemExit('a file of the user was imported')")
    keys = {"kind": "tokens", "path": folder / "texts", "tokenizer": folder / "bpe"}
    with feederd.serve(datasets={"data": keys}, cache_dir=tmp_path / "cache") as own:
        info = feederd.info("data", endpoint=own.endpoint)
    assert info["fingerprint"] == daemon.fingerprint("texts")
