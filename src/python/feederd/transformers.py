"""Hugging Face's Trainer on a stream, with exact resume."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from feederd._errors import Error
from feederd.torch import Batch, Stream

__all__ = ["StreamMixin", "Trainer"]

STATE_KEY = "feederd"
"""Where trainer_state.json has the stream's state, among those of the callbacks."""
IGNORED_LABEL = -100

Transform = Callable[[Batch], Mapping[str, Any]]


class _Inputs(dict[str, Any]):
    """The model's arguments for one batch."""

    real_rows: int | None = None
    """On this rank, or None if the model takes `valid` and so weights the rows itself."""
    global_rows = 0
    loss_scale = 1.0


class _Loader:
    """What the Trainer needs of a DataLoader."""

    def __init__(self, stream: Stream, make_inputs: Callable[[Batch], _Inputs]) -> None:
        self._stream = stream
        self._make_inputs = make_inputs
        self.dataset = range(stream.num_samples)
        """The Trainer logs its length."""

    def __len__(self) -> int:
        return len(self._stream)

    def __iter__(self) -> Iterator[_Inputs]:
        return map(self._make_inputs, self._stream)

    def set_epoch(self, epoch: int) -> None:
        self._stream.set_epoch(epoch)


def _scaled(compute_loss: Callable[..., Any], scale: float, *args: Any, **kwargs: Any) -> Any:
    return compute_loss(*args, **kwargs) * scale


class StreamMixin:
    """Lets a subclass of transformers.Trainer take a feederd.torch.Stream as `train_dataset`.

    Put it first among the bases. `transform` turns a batch into the model's arguments, of which the
    model gets those that it takes. Padding rows are removed, unless the model takes `valid`.
    """

    def __init__(self, *args: Any, transform: Transform | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._transform = transform
        self._begun_step: int | None = None
        """The Trainer's global_step when it last took batches."""
        self._state_before_step: dict[str, Any] = {}

    @property
    def _trainer(self) -> Any:
        """This object, as the Trainer that it also is."""
        return self

    @property
    def _base(self) -> Any:
        return super()

    @property
    def _stream(self) -> Stream:
        stream = self._trainer.train_dataset
        if not isinstance(stream, Stream):
            raise Error(
                f"train_dataset must be a feederd.torch.Stream, not {type(stream).__name__}"
            )
        return stream

    # The batches

    def get_train_dataloader(self) -> _Loader:
        trainer = self._trainer
        model_ranks = trainer.get_tp_size() * trainer.get_cp_size() * trainer.get_sp_size()
        data_ranks = trainer.args.world_size // model_ranks
        if self._stream.world_size != data_ranks:
            raise Error(
                f"the stream has a world_size of {self._stream.world_size}, but the job has"
                f" {data_ranks} data-parallel ranks; open it after making the TrainingArguments"
            )
        if self._shifts_labels_twice():
            raise Error(
                "this model shifts its labels itself, so it would learn the token after the next;"
                " open the stream without shift=True"
            )
        return _Loader(self._stream, self._make_inputs)

    def _shifts_labels_twice(self) -> bool:
        """A transform or a loss of the user's own may well be made for shifted labels."""
        trainer = self._trainer
        has_own_loss = type(trainer).compute_loss is not transformers.Trainer.compute_loss
        if self._transform or trainer.compute_loss_func or has_own_loss:
            return False
        is_shifted = self._stream.state_dict()["options"].get("shift")
        return bool(is_shifted and trainer._loss_shifts_labels)

    def get_total_train_batch_size(self, args: Any) -> int:
        accumulation: int = args.gradient_accumulation_steps
        return self._stream.batch_size * self._stream.world_size * accumulation

    def _make_inputs(self, batch: Batch) -> _Inputs:
        inputs = _Inputs(self._transform(batch) if self._transform else batch)
        if "label" in inputs and "labels" not in inputs and "labels" in self._trainer.label_names:
            inputs["labels"] = inputs.pop("label")  # as the Trainer's own collators do
        if self._trainer.args.remove_unused_columns:
            inputs = _Inputs({name: inputs[name] for name in self._taken_names() if name in inputs})
        if "position_ids" in inputs and "use_cache" in self._taken_names():
            inputs.setdefault("use_cache", False)  # with a cache, packed documents see each other
        inputs.global_rows = batch.global_valid
        if "valid" in inputs and "valid" in self._taken_names():
            return inputs
        inputs.real_rows = self._stream.batch_size
        if batch.global_valid < self._stream.batch_size * self._stream.world_size:
            inputs.real_rows = int(batch["valid"].sum())
            self._remove_padding(inputs, inputs.real_rows)
        return inputs

    def _taken_names(self) -> list[str]:
        """The Trainer lists "label" and "label_ids" for its collators, whatever the model takes."""
        self._trainer._set_signature_columns_if_needed()
        names: list[str] = list(self._trainer._signature_columns)
        for added in {"label", "label_ids"} - set(self._trainer.label_names):
            names.remove(added)
        return names

    def _remove_padding(self, inputs: _Inputs, rows: int) -> None:
        """Every rank must take the step, so one without real rows keeps a row that counts for 0."""
        for name, column in inputs.items():
            if not isinstance(column, torch.Tensor) or not column.dim():
                continue
            if len(column) != self._stream.batch_size:
                raise Error(
                    f"the padding rows cannot be removed from {name!r}; let the model take `valid`,"
                    " or open the stream with drop_last=True"
                )
            inputs[name] = column[: max(rows, 1)]
        if not rows:
            inputs.loss_scale = 0
            is_counted = self._trainer.args.average_tokens_across_devices
            if is_counted and self._divides_by_labels(inputs):
                inputs["labels"] = torch.full_like(inputs["labels"], IGNORED_LABEL)

    def _divides_by_labels(self, inputs: _Inputs) -> bool:
        """Whether the loss is a sum over the Trainer's count of labels, and not a mean of rows.

        Classifiers, which have one label for each row, accept that count but do not use it.
        """
        labels = inputs.get("labels")
        if not isinstance(labels, torch.Tensor):
            return False
        are_tokens = labels.dim() > 1 and not labels.is_floating_point()
        trainer = self._trainer
        return bool(trainer.compute_loss_func or (trainer.model_accepts_loss_kwargs and are_tokens))

    def get_batch_samples(self, *args: Any, **kwargs: Any) -> tuple[list[_Inputs], Any]:
        """Takes the batches of one optimizer step, and returns them with their count of labels."""
        self._begun_step = self._trainer.state.global_step
        self._state_before_step = self._stream.state_dict()
        batches, label_count = self._base.get_batch_samples(*args, **kwargs)
        if not batches or batches[0].real_rows is None or self._divides_by_labels(batches[0]):
            return batches, label_count
        # The Trainer takes the mean of the batches' losses, and DDP the mean of the ranks'.
        losses = len(batches) * self._stream.world_size
        step_rows = sum(inputs.global_rows for inputs in batches)
        for inputs in batches:
            inputs.loss_scale = inputs.real_rows * losses / step_rows
        return batches, None

    def training_step(self, model: Any, inputs: _Inputs, *args: Any, **kwargs: Any) -> Any:
        trainer = self._trainer
        compute_loss = trainer.compute_loss
        if inputs.loss_scale != 1:
            trainer.compute_loss = partial(_scaled, compute_loss, inputs.loss_scale)
        try:
            return self._base.training_step(model, dict(inputs), *args, **kwargs)
        finally:
            if inputs.loss_scale != 1:
                del trainer.compute_loss

    # Saving and resuming. The Trainer would work out its place from its step count, which is wrong
    # once the global batch size has changed, and would get there by reading batches.

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        """On SIGTERM, the Trainer saves after it has taken a step's batches but before the step."""
        progress = self._trainer.state
        is_in_step = progress.global_step == self._begun_step
        state = self._state_before_step if is_in_step else self._stream.state_dict()
        progress.stateful_callbacks[STATE_KEY] = state
        self._base._save_checkpoint(*args, **kwargs)

    def _inner_training_loop(
        self, *args: Any, resume_from_checkpoint: str | None = None, **kwargs: Any
    ) -> Any:
        self._earlier_updates = 0
        self._begun_step = None
        if resume_from_checkpoint:
            path = Path(resume_from_checkpoint, "trainer_state.json")
            saved = transformers.TrainerState.load_from_json(str(path))
            callbacks: dict[str, Any] = vars(saved)["stateful_callbacks"]
            if STATE_KEY not in callbacks:
                raise Error(f"{path} has no stream's state, so it is from another sort of Trainer")
            self._stream.load_state_dict(callbacks[STATE_KEY])
            self._earlier_updates = saved.global_step
        elif not self._stream._is_at_loaded_state:
            self._stream.load_state_dict(self._stream._first_state)
        return self._base._inner_training_loop(
            *args, resume_from_checkpoint=resume_from_checkpoint, **kwargs
        )

    def set_initial_training_values(self, args: Any, *more: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Counts the epochs and the optimizer's steps that the run will have had at its end."""
        values = self._base.set_initial_training_values(args, *more, **kwargs)
        epochs, updates_per_epoch, *others, max_steps = values
        updates_left = math.ceil(self._stream.steps_left / args.gradient_accumulation_steps)
        if 0 < args.max_steps <= self._earlier_updates:
            epochs = self._stream.epoch
        elif args.max_steps > 0:
            in_later_epochs = max(max_steps - self._earlier_updates - updates_left, 0)
            epochs = self._stream.epoch + 1 + math.ceil(in_later_epochs / updates_per_epoch)
        else:
            done = (self._stream.epoch + 1) * updates_per_epoch - updates_left
            max_steps = self._earlier_updates + max(max_steps - done, 0)
        return epochs, updates_per_epoch, *others, max_steps

    def _init_training_state(self, *args: Any, **kwargs: Any) -> tuple[int, int]:
        """Returns the epoch, and the batches of it that are done, in whole optimizer steps."""
        self._base._init_training_state(*args, **kwargs)
        done = len(self._stream) - self._stream.steps_left
        return self._stream.epoch, done - done % self._trainer.args.gradient_accumulation_steps

    def get_resumed_dataloader(self, dataloader: _Loader, *args: Any, **kwargs: Any) -> _Loader:
        return dataloader  # its stream is at the place already


class Trainer(StreamMixin, transformers.Trainer):  # type: ignore[misc,unused-ignore]
    """transformers.Trainer with a feederd.torch.Stream as `train_dataset`."""
