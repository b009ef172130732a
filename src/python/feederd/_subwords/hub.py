"""Fetches a tokenizer's files from the Hugging Face Hub."""

from huggingface_hub import snapshot_download

from feederd._subwords.faults import Fault


def fetch(name: str, files: list[str]) -> str:
    """Returns the folder in the Hub's cache that has those of the files that the model has.

    The name is ORG/NAME or ORG/NAME@REVISION. Without a network, what is in that cache is used.
    """
    model, _, revision = name.partition("@")
    try:
        return str(snapshot_download(model, revision=revision or None, allow_patterns=files))
    except Exception as cause:
        raise Fault(
            f"cannot fetch it: {str(cause).strip().splitlines()[0]} (check the name, and HF_TOKEN"
            " and HF_HOME in the daemon's environment, or name a folder that has its files)"
        ) from cause
