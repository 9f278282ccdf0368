"""The course of a fit, from the data to the saved model."""

import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import torch

from kgdgl.answers.predictor import Predictor
from kgdgl.data.format_1 import read_as_format_1
from kgdgl.fitting.job import Fitted, Job, RunRecord
from kgdgl.fitting.own_parts import parts_for, require_objects
from kgdgl.fitting.trainer import Trained, Trainer
from kgdgl.ops.generators import seed_generators
from kgdgl.report.figures import shortfall
from kgdgl.report.page import Page, write_report
from kgdgl.report.tensorboard import TensorBoard
from kgdgl.store.folder import REPORT
from kgdgl.store.saved import Saved
from kgdgl.training.batches import derived_seed
from kgdgl.training.run import Destination, Run, started
from kgdgl.training.run_options import MACHINE_OPTIONS, TrainingOptions

log = logging.getLogger("kgdgl")


class Data(Protocol):
    @property
    def fingerprint(self) -> str: ...

    @property
    def summary(self) -> Mapping[str, Any]: ...


def fit[O: TrainingOptions, P: Predictor, D: Data](
    job: Job[O, P],
    keywords: Mapping[str, Any],
    read: Callable[[O, P | None], D],
    train: Callable[[D, O, Trainer[O, P]], Trained[O, P]],
    destination: Destination,
    earlier: Fitted[O, P] | None,
) -> tuple[P | None, RunRecord[O]]:
    """The predictor, which only the first of several processes gets, and the record of the run."""
    asked = job.options.build(keywords)
    given = _carried_over(asked, keywords, earlier.record.given.changed()) if earlier else asked
    require_objects(given)
    with started(given, destination) as run, _board(run) as board:
        one_seed = dataclasses.replace(asked, split_seed=keywords.get("split_seed", asked.seed))
        if (data := _format_1_data(run, lambda: read(one_seed, None))) is None:
            data = read(given, earlier.predictor if earlier else None)
        else:
            given = asked = one_seed
        record = RunRecord(
            given, given, summary=dict(data.summary), request=_request(job, asked, data, earlier)
        )
        if not run.begin(record.request, job.format_1 | {"split_seed": asked.seed}):
            return _led(run, record, lambda: _finished(job, given, run))
        request = run.notes["request"]
        record, given = (
            dataclasses.replace(record, request=request),
            given.filled(**request.get("implied", {})),
        )
        kept = {name: getattr(earlier.record.options, name) for name in job.inherited} if earlier else {}
        trainer = Trainer(run, given, earlier)
        trained = train(data, _carried_over(given, keywords, kept), trainer)
        options = trainer.budgeted(trained.options)
        record = dataclasses.replace(record, options=options, history=run.history, learnt=trained.learnt)
        outcome = _led(run, record, lambda: _concluded(job, trained, record, run))
        if board:
            board.conclude(outcome[1].metrics)
        return outcome


@contextmanager
def _board(run: Run) -> Iterator[TensorBoard | None]:
    if run.destination.tensorboard is None:
        yield None
        return
    with closing(TensorBoard(run.destination.tensorboard)) as board:
        run.callbacks.insert(0, board)
        yield board


def _format_1_data[D: Data](run: Run, read: Callable[[], D]) -> D | None:
    """The data of a resumed run that began in format 1, when nothing carried over but the model's sizes."""
    if fingerprint := run.format_1_fingerprint():
        with suppress(ValueError):  # this is other data, and the usual reading will say what is wrong
            if (data := read_as_format_1(read)).fingerprint == fingerprint:
                log.info("This run began under an earlier release, and reads its data by that one's rules.")
                return data
    return None


def _carried_over[O: TrainingOptions](options: O, keywords: Mapping[str, Any], earlier: dict[str, Any]) -> O:
    """`options` with the `earlier` values of those that neither a keyword nor its preset gives anew."""
    anew = {name for name, value in keywords.items() if value is not None}
    anew |= {*MACHINE_OPTIONS, *options.presets.get(options.preset if "preset" in anew else "", ())}
    return dataclasses.replace(options, **{name: earlier[name] for name in earlier.keys() - anew})


def _request(job: Job, asked: TrainingOptions, data: Data, earlier: Fitted | None) -> dict[str, Any]:
    options = {name: value for name, value in vars(asked).items() if name not in MACHINE_OPTIONS}
    return {"model": job.kind, "data": data.fingerprint, "init_from": earlier is not None, **options}


def _led[O: TrainingOptions, P: Predictor](
    run: Run, record: RunRecord[O], work: Callable[[], Fitted[O, P]]
) -> tuple[P | None, RunRecord[O]]:
    """The first process does `work`, and the others get its metrics."""
    predictor = None

    def metrics() -> dict[str, Any]:
        nonlocal predictor, record
        fitted = work()
        predictor, record = fitted.predictor, fitted.record
        return record.metrics

    shared = run.ranks.led(metrics)
    return predictor, dataclasses.replace(record, metrics=shared)


def _finished[O: TrainingOptions, P: Predictor](job: Job[O, P], options: O, run: Run) -> Fitted[O, P]:
    assert run.folder
    log.info("%s has already finished; there is nothing to resume.", run.folder.path)
    saved = Saved(run.folder.path)
    return job.read(saved, run.device, parts_for(saved, options))


@torch.no_grad()
def _concluded[O: TrainingOptions, P: Predictor](
    job: Job[O, P], trained: Trained[O, P], record: RunRecord[O], run: Run
) -> Fitted[O, P]:
    assert run.folder
    seed_generators(derived_seed(record.options.seed, "metrics"))
    predictor, metrics = trained.measured()
    fitted = Fitted(predictor, dataclasses.replace(record, metrics=metrics))
    if warning := shortfall(metrics, job.headline):
        log.warning("%s", warning)
    if run.is_kept:
        _write_report(report := run.folder.drafts / REPORT, job, fitted, warning)
        job.write(run.folder, fitted, report)
    return fitted


def _write_report(path: Path, job: Job, fitted: Fitted, warning: str) -> None:
    record, idle = fitted.record, fitted.record.options.idle()
    page = Page(
        title=job.title,
        options={name: value for name, value in vars(record.options).items() if name not in idle},
        summary=record.summary,
        metrics=record.metrics,
        history=record.history,
        monitored=job.monitored,
        breakdown=fitted.predictor.breakdown(),
        samples=fitted.predictor.sample_answers(),
        warning=warning,
    )
    write_report(path, page)
