"""More random datasets than kinds/test_parts.py has time for. SEED chooses others."""

from support.parts.comparing import check_reload, check_shards, random_datasets
from support.tokenizers import write_bytes_bpe


def test_shards_in_any_order_give_the_plain_index(tmp_path):
    check_shards(tmp_path, random_datasets(tmp_path, "more shards", count=7))


def test_a_reload_reads_only_new_and_changed_files(tmp_path):
    check_reload(tmp_path, random_datasets(tmp_path, "more reloads", count=7))


def test_shards_of_texts_and_chats_give_the_plain_index(tmp_path):
    tokenizer = write_bytes_bpe(tmp_path / "tokenizer")
    check_shards(tmp_path, random_datasets(tmp_path, "texts", 3, tokenizer), shards=2)
