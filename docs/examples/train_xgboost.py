"""Trains a small XGBoost classifier from any table files, and counts its mistakes on a test split.

usage: train_xgboost.py TRAIN TEST

Each may be a file, folder, glob or FIFO of CSV, LIBSVM, Parquet or RecordIO, with 0/1 labels first.
"""

import sys

import xgboost

import feederd
import feederd.xgboost

PARAMETERS = {"objective": "binary:logistic", "max_depth": 2, "eta": 1, "base_score": 0.5}


def main(train_path: str, test_path: str) -> None:
    config = {"kind": "table", "path": train_path, "test_path": test_path}
    with feederd.serve(datasets={"table": config}) as daemon:
        train = xgboost.QuantileDMatrix(feederd.xgboost.DataIter("table", endpoint=daemon.endpoint))
        test = feederd.xgboost.dmatrix("table", "test", endpoint=daemon.endpoint)
    model = xgboost.train(PARAMETERS, train, num_boost_round=2)
    wrong = int(((model.predict(test) > 0.5) != test.get_label()).sum())
    print(f"{wrong} of {test.num_row()} test rows wrong")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except feederd.Error as error:
        sys.exit(f"error: {error}")
