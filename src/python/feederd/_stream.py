"""Streams: a trainer's place in the data, and iteration from it.

A stream keeps two places. The cursor is that of the next batch to hand out. The mark is where a for
loop starts: the start of the cursor's epoch, or the position of a state loaded in that epoch.
"""

import itertools
import operator
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Generic, Literal, TypeVar

from feederd import _data_warnings, _mixtures, _pins, _ranks
from feederd._batch import AnyBatch, Batch, without_attributes
from feederd._bundles.layout import NamedColumns
from feederd._connection.handshake import KeySource
from feederd._connection.link import Link
from feederd._connection.replicas import Endpoints
from feederd._connection.reply import Message
from feederd._connection.usage import Usage
from feederd._errors import Error, stream_closed
from feederd._feed import Cursor, Feed
from feederd._transport import TransportChoice

PEEK_STEPS = 2
"""Restarting an epoch after this many steps gives no warning. Lightning's sanity check does so."""

AnyStream = TypeVar("AnyStream", bound="BaseStream[Any]")


def _cursors_after_batches(header: Message) -> list[Cursor]:
    """Where the stream is after each batch of the bundle with this header."""
    epoch = header["epoch"]
    real_rows = header["attributes"]["global_valid"]
    positions = list(itertools.accumulate(real_rows, initial=header["position"]))[1:]
    cursors: list[Cursor] = list(zip(itertools.repeat(epoch), positions))
    if header.get("ends_epoch"):
        cursors[-1] = (epoch + 1, 0)
    return cursors


class BaseStream(Generic[AnyBatch]):
    """What streams of NumPy arrays and of tensors share."""

    def __init__(
        self,
        dataset: str | _mixtures.Weights,
        *,
        split: str = "train",
        batch_size: int,
        seed: int = 0,
        eval_seed: int = 0,
        shuffle: bool | None = None,
        shuffle_block: int | None = None,
        shuffle_window: int | None = None,
        shard: bool | None = None,
        rank: int | Literal["auto"] | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        job: str | None = None,
        select: Sequence[str] | None = None,
        transport: TransportChoice = "auto",
        fingerprint: str | None = None,
        endpoint: Endpoints = None,
        timeout: float | None = 60,
        server_key: KeySource = None,
        secret_key_file: KeySource = None,
        **options: Any,
    ) -> None:
        _ranks.refuse_loader_worker()
        if shard is None:
            shard = split == "train" or rank not in (None, "auto") or world_size is not None
        self.rank, self.world_size = _ranks.resolve(rank, world_size) if shard else (0, 1)
        self.dataset = dataset = _mixtures.as_sent(dataset)
        self.split = split
        self.batch_size = batch_size
        self._drops_last = bool(drop_last)
        options |= {
            "split": split,
            "batch_size": batch_size,
            "seed": seed,
            "eval_seed": eval_seed,
            "shuffle": shuffle,
            "drop_last": drop_last,
            "job": job,
            "rank": self.rank,
            "world_size": self.world_size,
        }
        # An older daemon would refuse even the names of these.
        newer = {"select": select, "shuffle_block": shuffle_block, "shuffle_window": shuffle_window}
        options |= {name: value for name, value in newer.items() if value is not None}
        link = Link(endpoint, timeout, server_key, secret_key_file)
        link.use_version(dataset, fingerprint)
        self._feed = Feed(link, dataset, options, transport)
        self._endpoints = link.replicas.name
        self.info: dict[str, Any]
        self.num_samples: int
        """The real rows of an epoch, over all ranks."""
        self._usage = Usage()
        self._loaded_cursor: Cursor | None = None
        """This very object is the cursor until a batch is taken after load_state_dict."""
        self._warned_of_restart = False
        self._rewind_count = 0
        self._ready: Iterator[tuple[AnyBatch, int, Cursor]]
        """The rest of the last bundle: each batch, its index there, and the cursor after it."""
        self._next_bundle: Cursor
        """Where that bundle ends."""
        self._attributes: dict[str, list[Any]] = {}
        """Those of the last bundle, with a value for each batch."""
        self._move_to(self._feed.opened_at)
        self._take_info()
        try:
            _data_warnings.raise_new(dataset, self.info)
        except _data_warnings.DataWarning:
            self.close()
            raise

    def __len__(self) -> int:
        """The steps in a whole epoch."""
        return int(self._feed.opened["steps"])

    @property
    def epoch(self) -> int:
        """The epoch that the next batch is in."""
        return self._cursor[0]

    @property
    def steps_left(self) -> int:
        """The steps that remain in the current epoch."""
        position = self._cursor[1]
        if not position:
            return len(self)
        steps, rest = divmod(
            self.num_samples - position, int(self.batch_size) * int(self.world_size)
        )
        return steps + (rest > 0 and not self._drops_last)

    @property
    def _is_at_loaded_state(self) -> bool:
        return self._cursor is self._loaded_cursor

    @property
    def transport(self) -> Literal["shm", "socket"]:
        """How the batches come. With "auto", that may change when the stream reopens."""
        return "shm" if self._feed.opened.get("shared_memory") else "socket"

    def __iter__(self) -> Iterator[AnyBatch]:
        """Runs to the end of the epoch, from its start or from the loaded position."""
        self._check_usable()
        epoch = self.epoch
        mark = self._mark if self._mark[0] == epoch else (epoch, 0)
        if self._cursor != mark:
            self._warn_of_restart(self._cursor[1] - mark[1])
            self._usage.run(partial(self._rewind, mark))
        run = self._usage.run
        take = self._take
        while self._cursor[0] == epoch:
            batch = run(take)
            cursor_before = self._cursor
            rewinds_before = self._rewind_count
            mark_before = self._mark
            yield batch
            # The body of the caller's loop may have peeked with a second iterator, which rewinds to
            # the mark. That is undone here, unless the body has also loaded a state, which replaces
            # the mark with a new object.
            if self._rewind_count != rewinds_before and self._mark is mark_before:
                self._usage.run(partial(self._rewind, cursor_before))

    def steps(self, n: int | None = None) -> Iterator[AnyBatch]:
        """The next n batches, or batches without end, across epochs."""
        self._check_usable()
        run = self._usage.run
        take = self._take
        for _ in itertools.count() if n is None else range(n):
            yield run(take)

    def set_epoch(self, epoch: int) -> None:
        """Goes to the start of an epoch, unless the stream is in that epoch."""
        if epoch == self.epoch:
            return
        self._check_usable()
        if self._is_at_loaded_state:
            warnings.warn(
                f"set_epoch({epoch}) discards the state that was just loaded, which is at position"
                f" {self._cursor[1]} of epoch {self.epoch}; to resume there, start the loop at"
                " stream.epoch",
                stacklevel=2,
            )
        self._usage.run(partial(self._seek, self._feed.state((operator.index(epoch), 0))))

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch handed out: JSON-able, and the same on every rank."""
        return self._feed.state(self._cursor)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes to a saved place, at any `batch_size` and `world_size`.

        Raises DataChanged if the state is of other data, and Error if anything else differs. The
        stream then stays where it was.
        """
        self._check_usable()
        if not isinstance(state, Mapping):
            raise Error(f"a state is the dict from state_dict(), not {type(state).__name__}")
        self._usage.run(partial(self._seek, dict(state)))
        self._loaded_cursor = self._cursor

    def set_weights(self, weights: _mixtures.Weights) -> None:
        """Changes a mixture's weights, from the next batch on. Call it on every rank, after the
        same step. A part that is left out gets 0, and a new one is added. No part loses its place.

        After an Error the stream is as it was.
        """
        self._check_usable()
        if "parts" not in self.info:
            raise Error("only a mixture has weights; open the stream as one, such as {name: 1}")
        if not isinstance(weights, Mapping | str):
            raise Error("set_weights needs a map from datasets to weights")
        self._usage.run(partial(self._change_weights, _mixtures.as_sent(weights)))
        _data_warnings.raise_new(self.dataset, self.info)

    def close(self) -> None:
        """Frees the stream's memory in the daemon. Batches already handed out stay valid.

        Any thread may call this. One that is reading the stream then gets an Error.
        """
        self._feed.cancel()
        self._usage.close(self._release)
        _pins.remove(self)

    def __enter__(self: AnyStream) -> AnyStream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_ready": iter(())}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        if not self._usage.closed:
            _pins.add(self, self._pin)

    def __repr__(self) -> str:
        return (
            f"<feederd stream {self.dataset!r} {self.split}, rank {self.rank} of {self.world_size},"
            f" epoch {self._cursor[0]}, position {self._cursor[1]} of {self.num_samples}>"
        )

    def _batches(self, columns: Iterable[NamedColumns]) -> Iterator[AnyBatch]:
        """A batch for each entry, whose columns are what the feed's copier makes."""
        raise NotImplementedError

    def _release(self) -> None:
        self._ready = iter(())
        self._feed.disconnect()

    def _seek(self, state: Message) -> None:
        self._feed.seek(state)
        self._move_to(self._feed.opened_at)
        if "mixture" in state:
            self._take_info()

    def _change_weights(self, weights: _mixtures.Dataset) -> None:
        was_at_loaded_state = self._is_at_loaded_state
        self._feed.change_weights(self._cursor, weights)
        self._move_to(self._feed.opened_at)
        if was_at_loaded_state:
            self._loaded_cursor = self._cursor
        self._take_info()

    def _take_info(self) -> None:
        """That of a mixture changes with its weights."""
        self.info = self._feed.opened["info"]
        self.num_samples = self._feed.opened["samples"]
        self._pin = _pins.Pin(self._endpoints, _mixtures.versions_in(self.dataset, self.info))
        _pins.add(self, self._pin)
        if self._cursor == (0, 0):
            self._first_state = self.state_dict()
            """From which the stream can start again, even after a change of its weights."""

    def _move_to(self, cursor: Cursor) -> None:
        """Sets the mark too. The mark only counts while the cursor is in its epoch."""
        self._cursor = cursor
        self._mark = cursor
        self._ready = iter(())

    def _rewind(self, cursor: Cursor) -> None:
        self._feed.disconnect()
        self._cursor = cursor
        self._ready = iter(())
        self._rewind_count += 1

    def _check_usable(self) -> None:
        if self._usage.closed:
            raise stream_closed()
        _ranks.refuse_loader_worker()

    def _warn_of_restart(self, samples: int) -> None:
        steps = samples // (int(self.batch_size) * int(self.world_size))
        if not self._warned_of_restart and steps > PEEK_STEPS:
            self._warned_of_restart = True
            warnings.warn(
                f"epoch {self.epoch} starts again after {steps} steps, so its batches repeat; call"
                " set_epoch() for a new epoch, or use steps() to carry on",
                stacklevel=3,
            )

    def _take(self) -> AnyBatch:
        """Hands out the next batch. All that can be done once for a bundle is in _fetch."""
        try:
            entry = next(self._ready, None)
            if entry and time.monotonic() > self._feed.keep_alive_at:
                self._feed.keep_alive(self._next_bundle)
            batch, index, cursor = entry or self._fetch()
            batch._attributes = self._attributes
            batch._index = index
            self._cursor = cursor
        except BaseException:
            # Ctrl-C may have come in the middle of a message. Only the cursor is sure to be right.
            self._ready = iter(())
            self._feed.disconnect()
            raise
        return batch

    def _fetch(self) -> tuple[AnyBatch, int, Cursor]:
        """Refills _ready from the bundle at the cursor, and takes the first entry."""
        self._check_usable()
        bundle = self._feed.bundle_at(self._cursor)
        columns = self._feed.layout.cut(bundle)
        self._attributes = bundle.header["attributes"]
        self._attributes["epoch"] = [self.epoch] * bundle.header["count"]
        batches = self._batches(columns)
        cursors = _cursors_after_batches(bundle.header)
        self._ready = zip(batches, itertools.count(), cursors)
        self._next_bundle = cursors[-1]
        self._feed.read_ahead(self._next_bundle)
        return next(self._ready)


class Stream(BaseStream[Batch]):
    """One rank's batches of one split of a dataset, as NumPy arrays.

    It opens at once, waiting for a dataset that is still loading; `timeout` counts silence only.
    `batch_size` is for one rank. `shuffle` and `shard` default to true for "train" only, and giving
    `rank` and `world_size` shards any split. A sharded stream otherwise takes them from
    torch.distributed, else from RANK and WORLD_SIZE, and with rank="auto" else from MPI or Slurm.
    `options` are those of the dataset's kind. A map from datasets to weights opens a mixture, whose
    batches also have `source`, and whose epochs have `samples` rows.
    `endpoint` may be a list of replicas. With `job`, ranks that disagree are refused. `select`
    names the columns to fill and send. `transport` is "shm" for shared memory, "socket", or "auto"
    for shared memory wherever it can be had. For data beyond memory, `shuffle_block` shuffles by
    blocks of so many neighbouring samples, `shuffle_window` (256) blocks at a time.

    Every batch has `valid`, bool[batch_size], which is false for padding rows. One thread at a time
    may use a stream, but any may close it.
    """

    def _batches(self, columns: Iterable[NamedColumns]) -> Iterator[Batch]:
        return without_attributes(Batch, columns)
