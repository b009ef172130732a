"""Exact resume under Lightning: add `Resume()` to the Trainer's callbacks."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from feederd._errors import Error
from feederd.torch import Stream

__all__ = ["Resume"]


class Resume(Callback):  # type: ignore[misc,unused-ignore]
    """Continues where the training stream was, at any batch size and on any number of ranks.

    Lightning keeps the stream's state in its checkpoints, but counts epochs and batches by itself.
    This sets those counts from the stream, whether its state came from a checkpoint or by hand.
    """

    def __init__(self) -> None:
        self._saved_states: list[dict[str, Any]] | None = None
        """Those of the training loaders, while a fit is resuming from a checkpoint."""
        self._stream: Stream | None = None
        self._learnt_state: dict[str, Any] = {}
        """The stream's state after the last batch whose gradients have been applied."""
        self._learnt_step = 0

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if trainer.state.fn == "fit":
            fit_loop = checkpoint.get("loops", {}).get("fit_loop", {})
            self._saved_states = fit_loop.get("state_dict", {}).get("combined_loader", [])

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        saved_states, self._saved_states = self._saved_states, None
        stream = trainer.train_dataloader
        if not isinstance(stream, Stream):
            raise Error(
                "feederd.lightning.Resume needs one feederd.torch.Stream as the training loader,"
                f" not {type(stream).__name__}"
            )
        if saved_states and not stream._is_at_loaded_state:
            # Lightning skips this if the model has asked for estimated_stepping_batches.
            stream.load_state_dict(saved_states[0])
        self._stream = stream
        self._note_state(trainer)
        if not stream._is_at_loaded_state:
            return
        # With drop_last, a larger batch may not fit into what is left of the checkpoint's epoch.
        has_moved_on = (
            trainer.fit_loop.epoch_loop.restarted_on_train_batch_end
            and stream.epoch > trainer.fit_loop.epoch_progress.current.processed
        )
        if saved_states is None or has_moved_on:
            _set_epoch(trainer, stream.epoch)
        _set_batch(trainer, stream)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._note_state(trainer)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self._note_state_if_stepped(trainer)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """A checkpoint has no gradients, so the batches that only added to them must come again."""
        if self._stream is None or "loops" not in checkpoint:
            return
        self._note_state_if_stepped(trainer)
        state = self._stream.state_dict()
        if all(state[key] == self._learnt_state[key] for key in ("epoch", "position")):
            self._learnt_state = state  # a mixture's weights may have changed there since
        saved_loop = checkpoint["loops"]["fit_loop"]
        saved_loop["state_dict"]["combined_loader"] = [self._learnt_state]

        # Lightning counts an epoch as done even if max_steps or a callback has cut it short.
        epoch = self._learnt_state["epoch"]
        batches = trainer.fit_loop.epoch_loop.batch_progress
        reached_end = batches.is_last_batch or batches.current.ready >= trainer.num_training_batches
        if not reached_end and epoch < trainer.fit_loop.epoch_progress.current.processed:
            checkpoint["epoch"] = epoch
            for counts in saved_loop["epoch_progress"].values():
                counts.update(ready=epoch + 1, started=epoch + 1, processed=epoch, completed=epoch)

    def _note_state_if_stepped(self, trainer: Trainer) -> None:
        if trainer.global_step != self._learnt_step:
            self._note_state(trainer)

    def _note_state(self, trainer: Trainer) -> None:
        assert self._stream is not None
        self._learnt_state = self._stream.state_dict()
        self._learnt_step = trainer.global_step


def _set_epoch(trainer: Trainer, epoch: int) -> None:
    """Makes Lightning begin that epoch."""
    trainer.fit_loop.reset_restart_stage()
    progress = trainer.fit_loop.epoch_progress
    for counts in (progress.current, progress.total):
        counts.ready = counts.started = counts.processed = counts.completed = epoch


def _set_batch(trainer: Trainer, stream: Stream) -> None:
    """Makes Lightning's epoch end when the stream's does."""
    epoch = trainer.fit_loop.epoch_progress.current.processed
    if stream.epoch < epoch:
        return  # limit_train_batches ended the stream's epoch early, and Lightning starts the next
    # A checkpoint from the validation after an epoch has a stream that is in the next one already.
    done = len(stream) - stream.steps_left if stream.epoch == epoch else len(stream)
    done = min(done, int(trainer.num_training_batches))

    loop = trainer.fit_loop.epoch_loop
    counts = loop.batch_progress.current
    counts.ready = counts.started = counts.processed = done
    # Lightning adds the batch at whose end the checkpoint was saved.
    counts.completed = done - 1 if loop.restarted_on_train_batch_end else done
    if stream.epoch == epoch:
        loop.batch_progress.is_last_batch = False
    if done:
        loop.restarting = True  # or it would count from 0 again
