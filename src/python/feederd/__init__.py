"""Client for feederd, a daemon that serves exact, shuffled, negative-sampled training batches."""

from feederd._batch import Batch
from feederd._data_warnings import DataWarning
from feederd._errors import DataChanged, Error, TimeoutError
from feederd._features import features
from feederd._queries import info, lookup, status
from feederd._serve import Daemon, serve
from feederd._stream import Stream

__all__ = [
    "Batch",
    "Daemon",
    "DataChanged",
    "DataWarning",
    "Error",
    "Stream",
    "TimeoutError",
    "features",
    "info",
    "lookup",
    "serve",
    "status",
]
