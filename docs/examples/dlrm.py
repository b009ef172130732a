"""Trains TorchRec's DLRM (Naumov et al., 2019) on MovieLens 100K, with a film's genres as a list
and with two targets: whether the user liked the film, and the rating. It prints the errors on the
last month beside those of predicting the training rows' means.

usage: dlrm.py FOLDER_WITH_U.DATA_AND_U.ITEM
"""

import csv
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.models.dlrm import DLRM

import feederd
from feederd.torch import Batch, Stream

DIMENSION = 16
EPOCHS = 3
DATASET = {
    "kind": "clicks",
    "path": "log.csv",
    "categorical": ["user", "item"],
    "lists": {"genres": {"separator": "|", "max_length": 6}},
    "dense": ["film_age"],
    "dense_transform": "log1p",
    "targets": ["liked", "rating"],
    "min_count": 5,  # so that the unknown id is trained too
    "holdout": "time",
    "test_from": "1998-03-23",
}


def write_log(movielens: Path, path: Path) -> None:
    """Joins each rating with its film's age in years and its genres."""
    films = {}
    for line in (movielens / "u.item").read_text(encoding="latin-1").splitlines():
        item, _, released, _, _, *flags = line.split("|")
        genres = [str(genre) for genre, flag in enumerate(flags) if flag == "1"]
        films[item] = (1998 - int(released[-4:]) if released else "", "|".join(genres))
    with path.open("w", newline="") as file:
        log = csv.writer(file)
        log.writerow(["user", "item", "time", "liked", "rating", "film_age", "genres"])
        for line in (movielens / "u.data").read_text().splitlines():
            user, item, rating, time = line.split()
            log.writerow([user, item, time, int(int(rating) >= 4), rating, *films[item]])


def make_model(info: dict[str, Any]) -> Any:
    tables = [
        EmbeddingBagConfig(
            name=key, feature_names=[key], num_embeddings=field["size"], embedding_dim=DIMENSION
        )
        for key, field in zip(info["keys"], info["fields"], strict=True)
    ]
    return DLRM(
        EmbeddingBagCollection(tables),
        dense_in_features=len(info["dense"]),
        dense_arch_layer_sizes=[DIMENSION],
        over_arch_layer_sizes=[32, len(info["targets"])],
    )


def losses(outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
    """The batch's summed log loss of `liked`, and its summed squared error of `rating`."""
    liked, rating = batch["targets"].unbind(1)
    log_loss = binary_cross_entropy_with_logits(outputs[:, 0], liked, reduction="none")
    each = torch.stack([log_loss, (outputs[:, 1] - rating) ** 2], 1)
    return (each * batch["targets_mask"]).sum(0)  # the mask is false in padding rows too


def report(name: str, predict: Callable[[Batch], torch.Tensor], test: Stream) -> None:
    with torch.no_grad():
        totals = torch.stack([losses(predict(batch), batch) for batch in test]).sum(0)
    log_loss, squared_error = (totals / test.num_samples).tolist()
    print(f"{name}  log loss {log_loss:.4f}  RMSE {squared_error**0.5:.4f}")


def train_and_score(train: Stream, test: Stream) -> None:
    torch.manual_seed(0)
    model = make_model(train.info)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    keys = train.info["keys"]
    means = torch.stack([batch["targets"].sum(0) for batch in train]).sum(0) / train.num_samples
    baseline = torch.stack([means[0].logit(), means[1]])

    def predict(batch: Batch) -> torch.Tensor:
        ids = KeyedJaggedTensor(keys=keys, values=batch["values"], lengths=batch["lengths"])
        return baseline + model(batch["dense"], ids)

    for batch in train.steps(EPOCHS * len(train)):
        optimizer.zero_grad()
        (losses(predict(batch), batch).sum() / batch.global_valid).backward()
        optimizer.step()
    report("model", predict, test)
    report("means", lambda batch: baseline.expand(test.batch_size, -1), test)


def main(movielens: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_log(movielens, Path(folder, "log.csv"))
        config = Path(folder, "config.yaml")
        config.write_text(json.dumps({"datasets": {"films": DATASET}}))
        with feederd.serve(config, cache_dir=folder) as daemon:
            options: dict[str, Any] = {"layout": "jagged", "endpoint": daemon.endpoint}
            with (
                Stream("films", batch_size=512, **options) as train,
                Stream("films", split="test", batch_size=4096, **options) as test,
            ):
                train_and_score(train, test)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]))
    except feederd.Error as error:
        sys.exit(f"error: {error}")
