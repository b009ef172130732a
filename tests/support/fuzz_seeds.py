"""Fills the folder that the fuzz targets run in: first inputs, recipes and small indexes."""

import json
import shutil
from pathlib import Path

import msgpack

from models.table import as_recordio, synthetic_table
from support.clients import Peer
from support.daemons import Daemon
from support.packing import CODECS, tarred, zipped
from support.programs import ROOT
from support.samples import write_samples
from support.saving import to_jsonl
from support.token_files import to_llmc, to_megatron, to_npy
from support.tools.sample_indexes import write_sample_indexes

# By the dataset's name, or else by its kind.
OPTIONS = {
    "events": [
        {"shape": "sequence", "history": 3, "mask": 0.4, "values": True, "sampler": "logged"},
        {"shape": "sequence", "history": 2, "windows": "last", "candidates": "present"},
        {"split": "test", "sampler": "popularity", "history": 2, "values": True, "features": True},
        {"shape": "items"},
    ],
    "ranking": [{"layout": "jagged"}],
    "shops": [{"shape": "groups", "max_length": 1}],
    "interactions": [
        {"shape": "pairwise", "sampler": "popularity", "alpha": 1.5, "logq": True, "seen": True},
        {"split": "valid", "sampler": "popularity", "negatives": 3, "history": 2},
        {"split": "test", "negatives": "all", "history": 9},
    ],
    "triples": [
        {
            "negatives": 3,
            "chunk_size": 2,
            "exclude": "positive",
            "weights": True,
            "mask_known": True,
        },
        {"split": "test", "side": "head", "fraction": 0.5},
        {"partition": "relation", "exclude": "known", "negatives": 2},
    ],
    "clicks": [{"keep_negatives": 0.5, "offsets": False}, {"layout": "jagged"}],
    "pairs": [
        {"pairs": 9, "positive_share": 0.3, "pad": "longest", "unknown": "drop"},
        {"split": "infer", "max_length": 2},
    ],
    "table": [{"layout": "sparse"}],
    "triplets": [{"shape": "contrastive", "negatives": 3, "masks": True}],
    "tokens": [
        {"shift": True, "isolate": False},
        {"packing": "whole", "cu_seqlens": True, "dtype": "int32"},
        {"packing": "none", "overflow": "drop", "pad": "longest", "split": "valid"},
    ],
}
REQUIRED = {"tokens": {"sequence_length": 9}}
TEXTS = ["\"Don't,\" she said... (gonna pay $3.88?) --'tis 1,000.'", "ΣΑΣ İ\u2029cannot ``a''"]
RESPELT = {"labels": ["a", "b", "1"], "missing": ["?", "-9"], "valid_path": None}
NESTED = [{"a": {"user": 'u"0'}, "item": [1, "i"], "time": 1.5, "x": [{}]}] * 2
NTRIPLES = b'# c\n<a> <b> "c\\u00e9\\n"@en .\n_:d <b> "1"^^<e>.\n'


def source_cases(datasets):
    """For each target, keys in which "" stands for the input, and a first input."""

    def case(name, key="path", content=None, **keys):
        own = datasets[name]
        return own | keys | {key: ""}, content or Path(own[key]).read_bytes()

    sparse = as_recordio(synthetic_table(5, 4), sparse=True)
    dates = b'title\r\nuser;item;rating;time\r\n"a""b";1;4,5;2020-01-02T03:04:05.5+01:00\r\n'
    return {
        "delimited": [
            *(case(name) for name in ("interactions", "triples", "clicks", "pairs", "csv")),
            *(case(name) for name in ("events", "ranking", "shops")),
            case("interactions", "test_negatives_path"),
            case("interactions", "test_negatives_path", b"(u0,i1)\n"),
            case("interactions", "user_map"),
            case(
                "interactions",
                content=dates,
                min_rating=1,
                test_negatives_path=None,
                bad_rows="skip",
            ),
            case(
                "interactions",
                content=b"u0::i::3\n",
                columns=["user", "item", "time"],
                escape="backslash",
            ),
            case("triples", "entity_map", b"2\na\t0\nb\t1\n"),
            case("clicks", "infer_path", b"a\t1\n", columns=["click", "site", "count"]),
            case("csv", encoding="CP1252", valid_path=None),
            case("csv", content=b"y;x\nb;1.234,5\na;?\n", **RESPELT, decimal="comma"),
            case(
                "interactions",
                content=b"user:token\titem:token_seq\ttime\nu0\t1.0 2\t3\n",
                ids="numbers",
            ),
        ],
        "jsonl": [
            case("interactions", content=to_jsonl(NESTED).encode(), user="a.user", bad_rows="skip"),
            case("interactions", content=json.dumps(NESTED, indent=1).encode(), user="a.user"),
            case("csv", content=b'{"y":"a","v":[1,null],"n":{"x":NaN}}\n', **RESPELT),
            case("csv", content=b'[{"y":"a","n":{"x":1}}]', **RESPELT, features=["n.x", "late"]),
            case("pairs", content=b'{"text":["a\\u00e9",1],"category":true}\n', infer_path=None),
        ],
        "lists": [
            case("interactions", content=b"0 1 2\n1 3\n2\n", time="file_order", **keys)
            for keys in ({}, {"format": "lists", "bad_rows": "skip", "ids": "numbers"})
        ],
        "ntriples": [
            case("triples", content=NTRIPLES, **keys)
            for keys in ({}, {"format": "ntriples", "bad_rows": "skip"})
        ],
        "packed": [case("libsvm", content=pack(b"1 0:1\n") * 2) for pack in CODECS.values()]
        + [
            case("libsvm", content=pack(b"1 0:1\n").rstrip(b"\0") + bytes(1024))
            for pack in (zipped, tarred)
        ],
        "libsvm": [case("libsvm"), case("libsvm", format="libsvm", bad_rows="skip", index_base=1)],
        "recordio": [
            case("recordio"),
            case("recordio", content=sparse, format="recordio", bad_rows="skip"),
        ],
    }


def document_seeds():
    """For the targets that list their ways to read a file, and take the number of one."""
    ids = list(range(250, 270))
    pairs = [to_megatron([[ids, [1]], [], [[2]]], dtype) for dtype in ("uint16", "int64")]
    prose = "\ufeffé a\r\nb\r\n \u3000\nc\r".encode()
    return {
        "megatron": [len(index).to_bytes(2, "little") + index + tokens for index, tokens in pairs],
        "token_arrays": [
            b"\0" + to_llmc(ids),
            b"\1" + to_npy([ids, ids]),
            b"\1" + to_npy(ids, (2, 0)),
            b"\2" + to_llmc(ids)[1024:],
            b"\3" + to_llmc(ids, "uint32")[1024:],
        ],
        "text": [
            *(bytes([number]) + prose for number in range(3)),
            b'\0[{"text": "a"},\n{"text": "b"}]',
            b'\0id,text\n1,"a\nb"\n',
            b'\3{"input_ids": [1, -100, 2.0]}\n{"input_ids": "3 4"}\n',
            b'\3input_ids\n"[1, 2]"\n[3 4]\n',
            b'\4{"messages": [{"content": [{"a": "\\n"}]}]}\n{"messages": {"a": 1}}\n',
        ],
    }


def mixture_requests(daemon, name):
    """The target serves one index under every name."""
    options = {"batch_size": 3} | REQUIRED.get(name, {})
    with daemon.stream({name: 1}, **options) as stream:
        next(stream.steps())
        stream.set_weights({name: 2})
        state = stream.state_dict()
    requests = [
        {"dataset": "a=0.7,b=1e-3,c=0"},
        {"dataset": {name: 1}, "state": state, "weights": {name: 0.25, "b": 3}},
    ]
    return [json.dumps(request | {"options": options}).encode() for request in requests]


def stream_seeds(daemon, seeds):
    """The targets number the indexes in the order of their names."""
    inodes = [path.stat().st_ino for path in sorted(daemon.cache.glob("*.index"))]
    for name in json.loads(daemon.config.read_text())["datasets"]:
        info = daemon.info(name)
        (version,) = daemon.cache.glob(f"*-{info['fingerprint']}.version")
        choice = bytes([inodes.index(version.stat().st_ino)])
        required = REQUIRED.get(name, {})
        state = daemon.stream(name, batch_size=3, **required).state_dict()
        seeds["state"].append(choice + json.dumps(state).encode())
        seeds["mixtures"] += [choice + request for request in mixture_requests(daemon, name)]
        for options in [{}, *OPTIONS.get(name, OPTIONS[info["kind"]])]:
            options |= {"batch_size": 4, "seed": 1, "rank": 1, "world_size": 2, "drop_last": False}
            options |= required
            seeds["requests"].append(choice + msgpack.packb({"op": "open", "options": options}))
            peer = Peer(daemon.endpoint)
            peer.send("open", dataset=name, options=options, credit=1)
            columns, data = peer.receive()["columns"], peer.receive()
            size = len(data.pop("payload")).to_bytes(2, "little")
            seeds["replies"].append(size + msgpack.packb(data | {"columns": columns}))
            peer.socket.close()


def published_seeds(folder):
    """The number of an index, and then no change or one of each sort."""
    changes = [b"", *(bytes([action, 5, 2, 0, 1, 0, 0, 0]) for action in range(14))]
    indexes = write_sample_indexes(folder)
    return [bytes([number]) + change for number in range(len(indexes)) for change in changes]


def write_seeds(folder):
    for name in ("samples", "recipes", "cache", "published"):
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir(parents=True)
    datasets = write_samples(folder / "samples")
    seeds = {
        "state": [],
        "requests": [],
        "mixtures": [],
        "replies": [],
        "tokenizer": [text.encode() for text in TEXTS],
    } | document_seeds()
    for target, cases in source_cases(datasets).items():
        (folder / f"recipes/{target}.json").write_text(
            json.dumps([keys for keys, _ in cases], default=str)
        )
        seeds[target] = [bytes([number]) + content for number, (_, content) in enumerate(cases)]
    del datasets["recordio"]
    daemon = Daemon(datasets, cache_dir=folder / "cache")
    try:
        for name in datasets:
            daemon.info(name)
        stream_seeds(daemon, seeds)
        seeds["config"] = [path.read_bytes() for path in (daemon.config, *ROOT.glob("conf/*.yaml"))]
    finally:
        daemon.close()
    seeds["index"] = [path.read_bytes() for path in folder.glob("cache/*.index")]
    seeds["published"] = published_seeds(folder / "published")
    for target, inputs in seeds.items():
        (folder / "corpus" / target).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            (folder / "corpus" / target / f"seed{number}").write_bytes(content)
