import contextlib
import multiprocessing
import os
import signal
import socket

import pandas as pd
import psutil
import pytest
import torch

import kgdgl
from kgdgl import InputError
from kgdgl.store import tensors
from kgdgl.training.processes import together
from tests.links.test_mixture import FACTS, QUICK, typed
from tests.links.test_own_parts import BRIEF, TRAIN, Bent
from tests.training.toy import Toy, at_step, flat, reopened, watched


def as_rank(rank, size, port, work, arguments, results):
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    torch.set_num_threads(1)
    tensors._CHUNK_BYTES = 80  # several chunks a table, ending at different ranks
    try:
        results.put((rank, work(*arguments)))
    except (InputError, ConnectionError, KeyboardInterrupt) as error:
        results.put((rank, repr(error)))


def on_ranks(size, work, *arguments):
    """What `work` returns or raises in each of several processes, by rank."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "kgdgl.fitting.course", "kgdgl.links.fitting"])
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    results = context.SimpleQueue()
    processes = [
        context.Process(target=as_rank, args=(rank, size, port, work, arguments, results))
        for rank in range(size)
    ]
    with contextlib.ExitStack() as stack:
        for process in processes:
            process.start()
            stack.callback(process.kill)
        for process in processes:
            process.join(120)
    return dict(iter(lambda: None if results.empty() else results.get(), None))


def fit(out, options):
    return Toy(dropout=0, **options).fit(out=out, resume=True).metrics


def fit_until_signal(out, number, options):
    hook = (
        at_step(12, lambda loss: os.kill(os.getpid(), number) or loss) if os.environ["RANK"] == "1" else None
    )
    watched(hook)(dropout=0, checkpoint_seconds=0, **options).fit(out=out)


def rows_held(shard):
    held = set()

    class Counting(Toy):
        def on_module(self, module):
            held.add(len(module.table.weight))
            return module

    Counting(shard=shard).fit()
    return held


@pytest.mark.parametrize(("size", "shard", "batch_size"), [(2, False, 25), (2, True, 25), (3, True, 2)])
def test_several_processes_make_the_updates_of_one_on_the_joined_batch(tmp_path, size, shard, batch_size):
    options = {"shard": shard, "batch_size": batch_size, "epochs": 2}
    metrics = on_ranks(size, fit, tmp_path, options)
    alone = Toy(dropout=0, **options).fit()
    torch.testing.assert_close(flat(reopened(tmp_path)), flat(alone), atol=1e-4, rtol=0)
    assert metrics == dict.fromkeys(range(size), reopened(tmp_path).metrics)
    assert reopened(tmp_path).history[-1]["loss"] == pytest.approx(alone.history[-1]["loss"], rel=1e-3)


def fit_links(out, shard):
    """With every entity a negative and every message sampled, nothing in a step is random."""
    facts = torch.randint(12, (90, 3), generator=torch.Generator().manual_seed(0)) // torch.tensor([1, 4, 1])
    frame = pd.DataFrame(facts.numpy(), columns=["head", "relation", "tail"]).astype(str)
    exact = {"paths": 0, "neighbors": 64, "edge_dropout": 0, "hide_targets": False, "precision": "float32"}
    model = kgdgl.CompGCN(dim=8, epochs=2, batch_size=32, holdout=0, shard=shard, device="cpu", **exact)
    model.fit(frame, out=out)
    return sum(str(out) in mapped.path for mapped in psutil.Process().memory_maps())


@pytest.mark.parametrize("shard", [False, True])
def test_two_processes_train_the_link_predictor_of_one(tmp_path, shard):
    assert on_ranks(2, fit_links, tmp_path / "two", shard) == {0: 3 * shard, 1: 0}  # tables kept in files
    fit_links(tmp_path / "one", False)
    one, two = (kgdgl.load(tmp_path / name) for name in ("one", "two"))
    torch.testing.assert_close(two.module.state_dict(), one.module.state_dict(), atol=2e-3, rtol=0)
    assert abs(two.embeddings()[1] - one.embeddings()[1]).max() < 5e-3 < one.embeddings()[1].std() / 20


def weights_of_own_decoder():
    torch.manual_seed(int(os.environ["RANK"]))
    seen = []

    class Watched(Bent):
        def query(self, heads, relations):
            seen.append(self.bend.weight.tolist() if self.training else None)
            return super().query(heads, relations)

    kgdgl.CompGCN(**BRIEF, decoder=Watched()).fit(TRAIN)
    return list(filter(None, seen))[-1]


def test_processes_that_built_a_decoder_apart_train_the_same_one():
    weights = on_ranks(2, weights_of_own_decoder)
    assert weights[0] == weights[1] and len(weights[0]) == 16


def fit_mixture(out, shard):
    model = kgdgl.CompGCN(**QUICK, target_relation="treats", holdout=0.2, epochs=8, shard=shard, threads=1)
    return model.fit(typed(FACTS), out=out).metrics


@pytest.fixture(scope="module")
def mixture_alone():
    return fit_mixture(None, False)


@pytest.mark.parametrize("shard", [False, True])
def test_two_processes_train_tables_and_paths_as_well_as_one(tmp_path, shard, mixture_alone):
    """Each process draws its own rivals, so the weights differ. Only the paths can score this high."""
    metrics, model = on_ranks(2, fit_mixture, tmp_path, shard), kgdgl.load(tmp_path, device="cpu")
    assert metrics == dict.fromkeys(range(2), model.evaluate())
    assert mixture_alone["mrr"] > 0.9
    assert metrics[0]["mrr"] == pytest.approx(mixture_alone["mrr"], abs=0.05)


def test_a_split_table_is_never_built_whole():
    assert on_ranks(2, rows_held, True) == {0: {11}, 1: {10}}


@pytest.mark.parametrize("shard", [False, True])
def test_when_a_process_dies_the_other_says_so_and_the_run_resumes(tmp_path, shard):
    options = {"shard": shard}
    (message,) = on_ranks(2, fit_until_signal, tmp_path / "killed", signal.SIGKILL, options).values()
    assert "has died" in message and "--resume" in message
    assert (tmp_path / "killed" / "checkpoint.json").exists()
    on_ranks(2, fit, tmp_path / "killed", options)
    on_ranks(2, fit, tmp_path / "whole", options)
    assert torch.equal(flat(reopened(tmp_path / "killed")), flat(reopened(tmp_path / "whole")))


def test_ctrl_c_on_one_process_stops_all_and_one_process_can_carry_on(tmp_path):
    outcomes = on_ranks(2, fit_until_signal, tmp_path, signal.SIGINT, {"shard": True})
    assert outcomes == dict.fromkeys(range(2), "KeyboardInterrupt()")
    fit(tmp_path, {})
    torch.testing.assert_close(flat(reopened(tmp_path)), flat(Toy(dropout=0).fit()), atol=1e-4, rtol=0)


def test_every_process_hears_of_a_refusal(tmp_path):
    (tmp_path / "notes.txt").touch()
    assert ["already exists" in message for message in on_ranks(2, fit, tmp_path, {}).values()] == [
        True,
        True,
    ]


def test_a_failed_exchange_gives_its_cause():
    with pytest.raises(ConnectionError, match="Duplicate GPU detected"), together():
        raise torch.distributed.DistBackendError("Duplicate GPU detected")
