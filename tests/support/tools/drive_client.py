"""Drives the Python client for the tests. drive_client.c does the same for libfeeder.

Each line of standard input is a JSON object, whose "call" names a method of Commands and whose
other fields are its arguments. The answer is a line with "result", or with "code" and "error".
"options" is a dict for this driver, and comes as "option_texts" to the one in C.
"""

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import feederd

THREAD_COUNT = 4


def describe_batch(batch):
    """The attributes, and for each column its name, dtype, shape and bytes (None if unaligned)."""
    columns = []
    for name, values in batch.items():
        aligned = values.size == 0 or values.ctypes.data % 64 == 0
        content = values.tobytes().hex() if aligned else None
        columns.append([name, str(values.dtype), list(values.shape), content])
    names = [name for name in ("epoch", "step", "global_valid", "side") if hasattr(batch, name)]
    return {"columns": columns} | {name: getattr(batch, name) for name in names}


def print_answer(answer):
    """Through a buffer of its own, as an unbuffered sys.stdout loses what a signal cuts short."""
    with open(sys.stdout.fileno(), "w", closefd=False) as out:
        print(json.dumps(answer), file=out)


class Commands:
    def __init__(self):
        self.streams = []

    def open(self, dataset, options):
        """Returns the number by which other commands name the stream."""
        self.streams.append(feederd.Stream(dataset, **options))
        return len(self.streams) - 1

    def close(self, stream):
        self.streams[stream].close()

    def next(self, stream):
        return describe_batch(next(self.streams[stream].steps()))

    def state(self, stream):
        return self.streams[stream].state_dict()

    def load_state(self, stream, **state):
        self.streams[stream].load_state_dict(json.loads(state["json"]))

    def set_epoch(self, stream, epoch):
        self.streams[stream].set_epoch(epoch)

    def set_weights(self, stream, weights):
        """Returns the new info."""
        self.streams[stream].set_weights(weights)
        return self.streams[stream].info

    def transport(self, stream):
        return self.streams[stream].transport

    def sizes(self, stream, name):
        """With the whole number of that name in the stream's info, or -1."""
        opened = self.streams[stream]
        number = opened.info.get(name)
        return {
            "steps": len(opened),
            "samples": opened.num_samples,
            "epoch": opened.epoch,
            "info_number": number if isinstance(number, int) else -1,
        }

    def info(self, dataset, options):
        return feederd.info(dataset, **options)

    def lookup(self, dataset, name, options):
        return feederd.lookup(dataset, name, **options)

    def status(self, options):
        return feederd.status(**options)

    def open_in_threads(self, dataset, options, count):
        """Each thread opens and closes a stream count times. Returns the states of all."""

        def open_and_close(_):
            with feederd.Stream(dataset, **options) as stream:
                return stream.state_dict()

        with ThreadPoolExecutor(THREAD_COUNT) as pool:
            return list(pool.map(open_and_close, range(THREAD_COUNT * count)))

    def open_and_read(self, dataset, options, count):
        """Opens a stream, takes a batch and closes it, count times. Returns the process id."""
        for _ in range(count):
            with feederd.Stream(dataset, **options) as stream:
                next(stream.steps())
        return os.getpid()

    def setenv(self, name, value):
        os.environ[name] = value

    def tick(self, microseconds):
        """From now on, a signal handler runs again and again, as under a profiler."""
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6, microseconds / 1e6)

    def fork(self):
        """A child answers this and the next commands. "exit" is answered with its exit status."""
        child = os.fork()
        if child == 0:
            print_answer({"result": None})
            serve(self)
            os._exit(0)
        return os.waitpid(child, 0)[1]


def serve(commands):
    """Runs until the line "exit" or the end of the input, and then closes all streams."""
    for line in iter(sys.stdin.readline, ""):
        if line == "exit\n":
            break
        arguments = json.loads(line)
        arguments.pop("option_texts", None)
        method = getattr(commands, arguments.pop("call"))
        try:
            print_answer({"result": method(**arguments)})
        except feederd.Error as error:
            print_answer({"code": error.code, "error": str(error)})
    signal.setitimer(signal.ITIMER_REAL, 0)  # Python drops its handlers as it exits
    for stream in commands.streams:
        stream.close()


if __name__ == "__main__":
    serve(Commands())
