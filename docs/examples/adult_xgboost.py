"""Trains XGBoost on UCI Adult with its categories, through feederd and from a data frame.

usage: adult_xgboost.py TRAIN TEST

Both are CSV files with a header, whose last column is called "target".
"""

import sys

import numpy as np
import pandas as pd
import xgboost
from numpy.typing import NDArray

import feederd
import feederd.xgboost

PARAMETERS = {"objective": "binary:logistic", "max_depth": 6, "eta": 0.1, "nthread": 1}
TREES = 100
CATEGORICAL = [
    "work_class",
    "education",
    "marital_status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "native_country",
]
# The labels of the test file end in a full stop, so they become the classes 2 and 3.
CLASSES = ["<=50K", ">50K", "<=50K.", ">50K."]


def predict(train: xgboost.DMatrix, test: xgboost.DMatrix) -> NDArray[np.float32]:
    return np.asarray(xgboost.train(PARAMETERS, train, TREES).predict(test))


def from_frames(paths: list[str], lookups: dict[str, list[str]]) -> list[xgboost.DMatrix]:
    types = {name: pd.CategoricalDtype(values) for name, values in lookups.items()}
    matrices = []
    for path in paths:
        frame = pd.read_csv(path, skipinitialspace=True, na_values="?").astype(types)
        label = frame.pop("target").str.startswith(">")
        matrices.append(xgboost.DMatrix(frame, label, enable_categorical=True))
    return matrices


def main(train_path: str, test_path: str) -> None:
    config = {
        "kind": "table",
        "path": train_path,
        "test_path": test_path,
        "label": "target",
        "labels": CLASSES,
        "missing": ["?"],
        "categorical": CATEGORICAL,
    }
    with feederd.serve(datasets={"adult": config}) as daemon:
        endpoint = daemon.endpoint
        train = feederd.xgboost.dmatrix("adult", endpoint=endpoint)
        test = feederd.xgboost.dmatrix("adult", "test", endpoint=endpoint)
        lookups = {name: feederd.lookup("adult", name, endpoint=endpoint) for name in CATEGORICAL}

    predictions = predict(train, test)
    accuracy = np.mean((predictions > 0.5) == test.get_label() % 2)
    print(f"accuracy {accuracy:.4f} on {test.num_row()} test rows")
    differing = np.sum(predictions != predict(*from_frames([train_path, test_path], lookups)))
    print(f"{differing} predictions differ from those of the data frame's model")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except feederd.Error as error:
        sys.exit(f"error: {error}")
