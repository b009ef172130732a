"""BERT4Rec (Sun et al., 2019): the network of sasrec.py, trained to fill in hidden places."""

import torch

import ranking
import sasrec


class Model(sasrec.Model):
    sees_later_places = True

    def query(self, history: torch.Tensor) -> torch.Tensor:
        """The next item is asked for as one more hidden place."""
        hidden = torch.full((len(history), 1), self.pad_id + 1, dtype=history.dtype)
        return super().query(torch.column_stack([history[:, 1:], hidden]))


if __name__ == "__main__":
    train = sasrec.TRAIN | {"mask": 0.4}
    ranking.main(
        Model, epochs=40, learning_rate=0.003, train_options=train, test_options=sasrec.TEST
    )
