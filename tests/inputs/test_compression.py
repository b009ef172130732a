"""Compressed files and archives give all of their rows, or an error."""

import random

import pytest

from support.packing import CODECS, tarred, zipped, zstd
from support.saving import Unreadable, dump

NUMBERS = [str(number) for number in random.Random(0).sample(range(10**12), 60_000)]
TEXT = "".join(f"{line}\n" for line in ["n", *NUMBERS]).encode()
FIRST, SECOND = TEXT[: len(TEXT) // 2], TEXT[len(TEXT) // 2 :]


each_codec = pytest.mark.parametrize("pack", CODECS.values(), ids=CODECS)
each_archive = pytest.mark.parametrize("pack", [zipped, tarred])


@pytest.fixture
def numbers_in(tmp_path):
    def numbers_in(content):
        (tmp_path / "file").write_bytes(content)
        return [number for (number,) in dump(tmp_path / "file", "n")]

    return numbers_in


@each_codec
def test_members_and_padding_are_read_through(numbers_in, pack):
    assert numbers_in(pack(FIRST) + pack(b"") + pack(SECOND) + bytes(200_000) + b"\n") == NUMBERS
    assert numbers_in(CODECS["gzip"](pack(tarred(TEXT)))) == NUMBERS


@each_codec
def test_a_file_that_is_cut_anywhere_is_refused(numbers_in, pack):
    first, second = pack(FIRST), pack(SECOND)
    for kept in (1, 12, len(second) // 2, len(second) - 1):
        with pytest.raises(Unreadable, match="cut short"):
            numbers_in(first + second[:kept])


@each_codec
def test_whatever_else_follows_a_member_is_refused(numbers_in, pack):
    first, second = pack(FIRST), pack(SECOND)
    for rest in (SECOND, b"x" + second[1:], bytes(9) + second[9:], b"\n1"):
        with pytest.raises(Unreadable, match="other bytes follow"):
            numbers_in(first + rest)


@each_archive
def test_whatever_follows_an_archive_is_refused(numbers_in, pack):
    for rest in (pack(SECOND), SECOND, bytes(300_000) + b"1\n"):
        for content in (pack(FIRST) + rest, CODECS["gzip"](pack(FIRST) + rest)):
            with pytest.raises(Unreadable, match="other bytes follow the end of the archive"):
                numbers_in(content)


@each_archive
def test_what_a_mac_adds_to_an_archive_is_skipped_under_any_name(numbers_in, pack):
    assert numbers_in(pack(TEXT, ["données 表.csv", "__MACOSX/._données 表.csv"])) == NUMBERS


def test_an_archive_may_end_anywhere_in_a_block(numbers_in):
    for size in range(2**17 - 2048, 2**17 + 1024, 512):
        text = TEXT[: TEXT.rindex(b"\n", 0, size) + 1]
        assert numbers_in(tarred(text)) == text.decode().split()[1:]
    assert numbers_in(zipped(TEXT, comment=b"made by hand")) == NUMBERS


def test_zstd_may_have_a_long_window_and_skippable_frames(numbers_in):
    skippable = bytes.fromhex("502a4d18 02000000 abcd")
    assert numbers_in(zstd(TEXT, "--long=28")) == numbers_in(skippable + zstd(TEXT)) == NUMBERS


def test_compression_within_compression_has_a_limit(numbers_in):
    pack = CODECS["gzip"]
    with pytest.raises(Unreadable, match="compressed over 3 times"):
        numbers_in(pack(pack(pack(pack(b"n\n1\n")))))
