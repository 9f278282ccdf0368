"""A model as it was when it took its test. Since then, it has learnt from the test's likes too."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from kgdgl.answers.predictor import unfilled
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.model.fixed_fields import FixedFields, new_module
from kgdgl.recommend.model.recommender import Recommender
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.store.saved import Saved
from kgdgl.store.tensors import weights_of

_STATE, _WEIGHTS = "tested_", "tested_weights."


@dataclass(frozen=True, eq=False)
class Past:
    """weights: on the CPU, by name."""

    record: Record
    weights: dict[str, Tensor]

    @classmethod
    def of(cls, record: Record, module: Recommender) -> Self:
        return cls(record, {name: weight.detach().cpu() for name, weight in weights_of(module).items()})

    @classmethod
    def restored(cls, saved: Saved, record: Record, module: Recommender) -> Self | None:
        """record, module: the model as it is now."""
        if f"{_STATE}likes" not in saved:
            return None
        weights = {
            name: saved.tensor(_WEIGHTS + name, *now.shape) for name, now in weights_of(module).items()
        }
        return cls(record.in_state(saved, _STATE), weights)

    def tensors(self) -> dict[str, Tensor]:
        state = {_STATE + name: value for name, value in self.record.state_tensors().items()}
        return state | {_WEIGHTS + name: value for name, value in self.weights.items()}

    def module(self, fields: FixedFields, options: RecommenderOptions, device: torch.device) -> Recommender:
        module = unfilled(lambda: new_module(self.record, fields, options))
        for name, weight in weights_of(module).items():
            weight.data = self.weights[name]
        return module.to(device)
