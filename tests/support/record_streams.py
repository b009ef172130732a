"""Records what a daemon serves, with whichever feederd package is first on the Python path.

test_release.py runs this in a process of its own, once with a release's package and once with
today's. So it may use only the API that every release has. It reads one request from standard
input and prints the answer, both as JSON.
"""

import hashlib
import json
import sys
from contextlib import ExitStack

import feederd


def summarize_batch(batch):
    summary = {
        name: getattr(batch, name, None) for name in ("epoch", "step", "global_valid", "side")
    }
    for name, values in batch.items():
        checksum = hashlib.sha256(values.tobytes()).hexdigest()[:16]
        summary[f"column {name}"] = f"{values.dtype} {values.shape} {checksum}"
    return summary


def record_stream(connection, dataset, options, world_size, state=None):
    """Reads an epoch's worth of steps on all ranks, which takes it into the next epoch.

    It starts from the state or, without one, after reading a third of the first epoch.
    """
    with ExitStack() as stack:
        ranks = []
        for rank in range(world_size):
            stream = feederd.Stream(
                dataset, rank=rank, world_size=world_size, **connection, **options
            )
            ranks.append(stack.enter_context(stream))
            if state is None:
                list(stream.steps(len(stream) // 3 + 1))
            else:
                stream.load_state_dict(state)
        first_state = ranks[0].state_dict()
        batches = [
            summarize_batch(batch) for stream in ranks for batch in stream.steps(len(stream))
        ]
        return {"state": first_state, "batches": batches, "last_state": ranks[0].state_dict()}


def record_dataset(connection, dataset, fingerprint=None):
    info = feederd.info(dataset, fingerprint=fingerprint, **connection)
    lookups = {
        name: feederd.lookup(dataset, name, fingerprint=fingerprint, **connection)
        for name in info.get("lookups", [])
    }
    return {"info": info, "lookups": lookups}


def record_each(record, connection, arguments_by_name):
    """An error is recorded too, so that it fails only the tests of its own stream or dataset."""
    results = {}
    for name, arguments in arguments_by_name.items():
        try:
            results[name] = record(connection, **arguments)
        except feederd.TimeoutError:
            raise  # the daemon has probably crashed, and each further request would wait as long
        except feederd.Error as error:
            results[name] = {"error": str(error)}
    return results


if __name__ == "__main__":
    request = json.load(sys.stdin)
    answer = {
        "package": feederd.__file__,
        "streams": record_each(record_stream, request["connection"], request["streams"]),
        "datasets": record_each(record_dataset, request["connection"], request["datasets"]),
    }
    json.dump(answer, sys.stdout)
