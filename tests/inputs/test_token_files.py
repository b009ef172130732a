"""Megatron, llm.c, .npy and bare token files, through the readers alone."""

import pickle
import random
import re

import numpy as np
import pytest

from support.packing import CODECS, tarred, zipped
from support.saving import dump, dump_with_notes, piped, refusal, save, to_parquet
from support.token_files import MEGATRON_CODES, to_llmc, to_megatron, to_npy

IDS = np.random.default_rng(0).integers(0, 50257, 600)
DOCUMENTS = [[], [[1, 2], [], [3]], [[]], [[4]], [], [[5, 6, 7], [8]], []]
JOINED = [[token for ids in document for token in ids] for document in DOCUMENTS]


def documents_in(path, **keys):
    documents = []
    for ids, continues in dump(path, "input_ids:ids", documents=True, **keys):
        if not continues:
            documents.append([])
        documents[-1] += ids
    return documents


def totals_of(path, **keys):
    return dump(path, "input_ids:ids", documents=True, print="totals", **keys)[0]


def error_of(path, **keys):
    """Damage is never a bad row that could be skipped."""
    return refusal(path, "input_ids:ids", documents=True, bad_rows="skip", **keys)


def save_pair(stem, documents=DOCUMENTS, dtype="uint16"):
    index, tokens = to_megatron(documents, dtype)
    return save(stem.with_suffix(".idx"), index), save(stem.with_suffix(".bin"), tokens)


@pytest.mark.parametrize(
    ("name", "keys", "rows", "tokens", "id_sum"),
    [
        ("megatron-openwebtext", {}, 1000, 1_361_845, 1_341_843_279),
        ("megatron-c4/c4_text_document.idx", {}, 100, 58_025, 286_715_507),
        ("megatron-c4/c4_text_sentence.bin", {}, 40, 20_640, 97_182_776),
        ("raw-uint16", {"dtype": "uint16"}, 1, 8_539, 32_408_030),
        ("llmc/tiny_shakespeare_val.bin", {}, 1, 32_768, 166_391_802),
        ("llmc/tiny_shakespeare_u32.bin", {}, 1, 16_384, 80_952_083),
        ("hf-c4/train", {}, 80, 45_821, 217_487_422),
        ("hf-c4/validation", {}, 20, 12_104, 64_202_485),
    ],
)
def test_public_files_have_the_counts_of_their_own_readers(
    public_data, name, keys, rows, tokens, id_sum
):
    totals = totals_of(public_data / "tokens" / name, **keys)
    assert (totals["rows"], totals["size"], totals["id_sum"]) == (rows, tokens, id_sum)
    assert totals["lacks_bounds"] == (rows == 1)


@pytest.mark.parametrize("dtype", MEGATRON_CODES)
def test_megatron_gives_a_row_for_each_document(tmp_path, dtype):
    limits = np.iinfo("int32" if dtype == "int64" else dtype)
    index, _ = save_pair(tmp_path / "a", [*DOCUMENTS, [[limits.min, limits.max]]], dtype)
    assert documents_in(index) == [*JOINED, [limits.min, limits.max]]


def test_a_megatron_pair_is_read_once_however_it_is_named(tmp_path):
    index, tokens = save_pair(tmp_path / "a")
    respelt = f"{tmp_path}/./a.idx"
    for path in (index, tokens, tmp_path, tmp_path / "*.bin", tmp_path / "a", [tokens, respelt]):
        assert documents_in(path) == JOINED
        assert dump(path, "any", print="files") == ["a.bin", "a.idx"]
    save(tmp_path / "a.bin.xz", CODECS["xz"](tokens.read_bytes()))
    assert documents_in(tmp_path) == JOINED
    content = tokens.read_bytes()
    tokens.unlink()
    assert documents_in(index, format="megatron") == JOINED
    (tmp_path / "a.bin.xz").unlink()
    assert "a.idx: this Megatron index has no .bin" in error_of(index)
    assert documents_in(piped(tokens, content)) == JOINED


def test_shards_that_link_to_one_index_are_all_read(tmp_path):
    index, _ = save_pair(tmp_path / "a", [[[1, 2]]])
    save(tmp_path / "b.bin", np.array([3, 4], "uint16").tobytes())
    (tmp_path / "b.idx").symlink_to(index)
    assert documents_in(tmp_path) == [[1, 2], [3, 4]]


def test_an_index_without_documents_gives_its_sequences(tmp_path):
    index, _ = save_pair(tmp_path / "a", [[[1, 2], [3]]])
    content = index.read_bytes()
    save(index, content[:26] + (1).to_bytes(8, "little") + content[34:-8])
    assert documents_in(index) == [[1, 2], [3]]


def test_long_documents_span_blocks_of_bounded_size(tmp_path):
    chunk = 1 << 16  # the int64 ids in a chunk
    lengths = [chunk, 0, chunk - 1, 2, 3 * chunk, 0, 0]
    documents = [[np.arange(length) % 1000 + length % 7] for length in lengths]
    index, _ = save_pair(tmp_path / "a", documents, "int64")
    assert documents_in(index) == [ids.tolist() for (ids,) in documents]
    assert totals_of(index)["largest_block"] < 2 * chunk
    save_pair(tmp_path / "a", [[[1]], *[[]] * 70_000, [[2]]])
    assert totals_of(index)["rows"] == 70_002


@pytest.mark.parametrize("pack", [bytes, CODECS["gzip"], zipped, tarred])
def test_files_without_bounds_are_one_row(tmp_path, pack):
    cases = [
        (to_llmc(IDS), {}),
        (to_llmc(IDS, "uint32"), {"format": "llmc", "dtype": "uint32"}),
        (IDS.astype("uint16").tobytes(), {"dtype": "uint16"}),
        (IDS.astype("uint32").tobytes(), {"format": "raw", "dtype": "uint32"}),
        (to_npy(IDS), {}),
        (to_npy(IDS.astype("uint16"), (2, 0)), {"format": "raw", "dtype": "uint16"}),
    ]
    for content, keys in cases:
        assert documents_in(save(tmp_path / "a.npy", pack(content)), **keys) == [IDS.tolist()]


def test_a_long_pipe_without_bounds_is_one_row(tmp_path):
    ids = np.tile(IDS, 1500)
    totals = totals_of(piped(tmp_path / "fifo", to_llmc(ids)))
    assert (totals["rows"], totals["size"], totals["id_sum"]) == (1, len(ids), ids.sum())
    assert totals["largest_block"] < len(ids) / 2


@pytest.mark.parametrize("start", [[0] * 600, [0x8B1F, 13]])
def test_bare_ids_may_start_like_an_archive(tmp_path, start):
    ids = start + IDS.tolist()
    path = save(tmp_path / "a", np.array(ids, "uint16").tobytes())
    assert documents_in(path, dtype="uint16") == [ids]


def test_each_row_of_a_matrix_is_a_document(tmp_path):
    matrix = IDS.reshape(20, 30).astype("int32")
    rows, notes = dump_with_notes(
        save(tmp_path / "a", to_npy(matrix)), "input_ids:ids", documents=True
    )
    assert [ids for ids, _ in rows] == matrix.tolist()
    assert "raw with a .npy header, a document in each row, int32" in notes


U16, U32 = {"dtype": "uint16"}, {"dtype": "uint32"}
DOUBTFUL = {
    "no-dtype": (IDS.astype("uint16").tobytes(), {}, "set format: raw and dtype"),
    "raw-no-dtype": (IDS.astype("uint16").tobytes(), {"format": "raw"}, "set dtype: uint16 or"),
    "half-width": (IDS.astype("uint32").tobytes(), U16, "set dtype: uint32"),
    "half-width-large": ((IDS * 5).astype("uint32").tobytes(), U16, "set dtype: uint32"),
    "int64": (IDS.astype("int64").tobytes(), U32, "seem to have 64 bits"),
    "odd-size": (IDS.astype("uint16").tobytes()[:-1], U16, "no whole number of uint16"),
    "text": (b"# Notes on these shards\n", U16, "it is text"),
    "llmc-as-raw": (to_llmc(IDS), {"format": "raw"} | U16, "starts like the format llmc"),
    "raw-as-llmc": (IDS.astype("uint16").tobytes(), {"format": "llmc"}, "lacks the magic"),
    "llmc-dtype": (to_llmc(IDS), U32, "'dtype' says uint32, but its header says uint16"),
    "llmc-joined": (to_llmc(IDS) * 2, {}, "more than the 600 tokens"),
    "npy-dtype": (to_npy(IDS), U32, "its header says int64"),
    "float": (to_npy(IDS.astype("float32")), {}, "the type '<f4'"),
    "big-endian": (to_npy(IDS.astype(">u2")), {}, "the type '>u2'"),
    "fortran": (to_npy(IDS.reshape(20, 30).T), {}, "Fortran order"),
    "cube": (to_npy(IDS.reshape(2, 10, 30)), {}, "neither one dimension nor two"),
    "huge-id": (to_npy([[1], [2**31]]), {}, "document 2: it has a token id that int32 cannot"),
    "recoded": (to_llmc(IDS), {"format": "llmc", "encoding": "latin1"}, "the key 'encoding'"),
    "document": (to_llmc(IDS), {"document": "line"}, "'document' is for plain text"),
    "parquet": (to_parquet([{"input_ids": [1]}]), U16, "'dtype' is for token files"),
    "no-index": (b"\1\0", {"format": "megatron"}, "with a NAME.idx beside it"),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_what_could_be_misread_is_refused(tmp_path, case):
    content, keys, message = DOUBTFUL[case]
    error = error_of(save(tmp_path / "a.bin", content), **keys)
    assert error.startswith(f"{tmp_path}/a.bin: ") and message in error


def test_files_beside_bare_ids_are_not_taken_for_more(tmp_path):
    _, tokens = save_pair(tmp_path / "a")
    assert "set format: megatron" in error_of(tokens, format="raw", **U16)
    assert "its .idx says uint16" in error_of(tokens, **U32)
    assert "a pickle" in error_of(save(tmp_path / "meta.pkl", pickle.dumps({"n": 1})), **U16)


def test_other_kinds_are_told_whose_formats_these_are(tmp_path):
    save_pair(tmp_path / "a")
    llmc = save(tmp_path / "b", to_llmc(IDS))
    for path, keys in [(tmp_path / "a.bin", {}), (llmc, {}), (llmc, {"format": "text"})]:
        assert "only for kind: tokens" in refusal(path, "user", **keys)
    save(tmp_path / "c.idx", "0\t0\n")
    assert dump(save(tmp_path / "c.bin", "user\nann\n"), "user") == [["ann"]]


@pytest.mark.parametrize("pack", [bytes, CODECS["gzip"]])
def test_a_file_that_is_cut_or_padded_is_refused_by_name(tmp_path, pack):
    draws = random.Random(1)
    index, tokens = to_megatron([[IDS[:100], IDS[100:300]], [IDS[300:]]])
    save(tmp_path / "a.idx", index)
    cases = {"a.bin": (tokens, 0), "llmc": (to_llmc(IDS), 4), "npy": (to_npy(IDS), 6)}
    for name, (content, magic_size) in cases.items():
        sizes = [magic_size, len(content) - 1, *draws.sample(range(magic_size, len(content)), 6)]
        for damaged in [content + b"\1", content + b"\1" * 8, *(content[:n] for n in sizes)]:
            error = error_of(save(tmp_path / name, pack(damaged)))
            assert re.match(rf"{tmp_path}/{name}: .*copy it again", error), len(damaged)


def test_an_index_that_is_cut_or_inconsistent_is_refused_by_name(tmp_path):
    draws = random.Random(2)
    path, _ = save_pair(tmp_path / "a", [[IDS[i : i + 9 + i]] for i in range(4)])
    index = path.read_bytes()
    damaged = [index[:size] for size in (0, 9, 33, *draws.sample(range(len(index)), 12))]
    damaged += [index + b"\0", index[:-8] + (3).to_bytes(8, "little")]
    for at in [17, *draws.sample(range(len(index)), 30)]:
        damaged.append(
            index[:at] + bytes([index[at] ^ 1 << draws.randrange(3, 8)]) + index[at + 1 :]
        )
    for content in damaged:
        save(path, content)
        assert re.match(rf"{tmp_path}/a.bin: .*\.idx", error_of(tmp_path, **U16)), content
