"""The smallest task that has all the parts: a table, a dense layer, dropout, an adapted buffer and tuning."""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import nn

from kgdgl.answers.predictor import Predictor, unfilled
from kgdgl.declaration import option
from kgdgl.fitting.front import Front
from kgdgl.fitting.job import Job
from kgdgl.fitting.trainer import Trained
from kgdgl.nn.dropout import Dropout
from kgdgl.nn.table import Table
from kgdgl.store.saved import Contents, Saved
from kgdgl.training.adam_optimizer import Adam
from kgdgl.training.objective import Objective
from kgdgl.training.run import Destination
from kgdgl.training.run_options import TrainingOptions
from kgdgl.training.trials import Trials


@dataclass(frozen=True, kw_only=True)
class ToyOptions(TrainingOptions):
    dropout: float = option(0.1, "")
    tune: bool = option(False, "")


class ToyData:
    def __init__(self, seed):
        generator = torch.Generator().manual_seed(seed)
        self.ids = torch.randint(21, (101,), generator=generator)
        self.targets = torch.randn(21, generator=generator)[self.ids]
        self.fingerprint, self.summary = str(seed), {"examples": 101}


class ToyModule(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.table = Table(21, 4, std=0.3, splittable=True)
        self.other = Table(3, 4, std=0.3)
        self.head = nn.Sequential(Dropout(dropout), nn.Linear(4, 1))
        self.register_buffer("penalty", torch.tensor(0.01))

    def forward(self, ids):
        return self.head(self.table(ids) + self.other(ids % 3) + 0.1 * self.table(ids // 2))[:, 0]


class ToyObjective(Objective):
    def __init__(self, task, data, module, lr):
        self.task, self.data, self.module, self.lr, self.examples = task, data, module, lr, len(data.ids)

    def optimizers(self):
        return [Adam(self.module.parameters(), self.lr)]

    def loss(self, rows, seed):
        outputs = self.module(self.data.ids[rows])
        errors = (outputs - self.data.targets[rows]).square() + self.module.penalty * outputs.square()
        return self.task.on_loss(errors.mean())

    def validate(self):
        score = self.task.on_validation(self.module, fit_of(self.module, self.data))
        return {} if score is None else {"fit": score}

    def adapt(self, progress):
        self.module.penalty *= 0.9


@dataclass(frozen=True)
class ToyPredictor(Predictor):
    module: ToyModule

    @classmethod
    def restored(cls, saved, options, device):
        saved.attach(module := unfilled(lambda: ToyModule(options.dropout)))
        return cls(module)

    def refreshed(self):
        return self

    def contents(self):
        return Contents()

    def breakdown(self):
        return pd.DataFrame()

    sample_answers = breakdown


class Toy(Front):
    """Tests override the `on_` methods to watch a run or to disturb it."""

    job = Job(
        kind="toy",
        title="Toy",
        options=ToyOptions,
        monitored="fit",
        headline="fit",
        inherited=(),
        restore=ToyPredictor.restored,
    )

    def fit(self, seed=0, init_from=None, **destination):
        return self._fit(lambda *_: ToyData(seed), self._train, Destination(**destination), init_from)

    def on_module(self, module):
        return module

    def on_loss(self, loss):
        return loss

    def on_validation(self, module, score):
        return score

    def _train(self, data, options, trainer):
        def objective_of(data, options):
            module = self.on_module(trainer.built(lambda: ToyModule(options.dropout)))
            return ToyObjective(self, data, module, options.lr)

        options = trainer.scheduled(options.filled(epochs=4, batch_size=25, lr=0.05))
        if options.tune:
            trials = Trials(trainer.run, objective_of)
            candidates = [ToyOptions(**{**vars(options), "lr": lr}) for lr in (1e-5, 0.04)]
            options = max(candidates, key=lambda options: trials.score(data, options, epochs=2, share=0.1))
        objective = objective_of(data, options)
        trainer.train(objective, trainer.plan(options))
        module = objective.module
        return Trained(options, lambda: (ToyPredictor(module), {"fit": fit_of(module, data)}))


def fit_of(module, data):
    return -float((module(data.ids) - data.targets).square().mean())


def watched(on_loss=None, on_validation=None):
    """A Toy class with hooks given as plain functions."""
    hooks = {"on_loss": on_loss, "on_validation": on_validation}
    return type("Watched", (Toy,), {name: staticmethod(hook) for name, hook in hooks.items() if hook})


def at_step(step, action):
    """An `on_loss` hook that passes the loss of one step, counted from 1, through `action`."""
    counter = iter(range(1, 10**9))
    return lambda loss: action(loss) if next(counter) == step else loss


def reopened(path):
    return Toy.of(Toy.job.read(Saved(path), torch.device("cpu")), "cpu")


def flat(model):
    return torch.cat([tensor.flatten() for tensor in model.module.state_dict().values()])


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
