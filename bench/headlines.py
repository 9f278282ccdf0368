"""Measure the rows of docs/benchmarks.md, and rewrite its table and docs/speed.png.

python -m bench.headlines [JOB ...] measures those jobs again and keeps the saved rows of the others.
"""

import argparse
import logging
import multiprocessing
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch

from bench import latency, layers, page, pykeen_links, sampling
from bench.gpu import kernel_row
from bench.gpu_kernels import attention_contests
from bench.kernels import ROWS
from bench.peers import require_quick_dgl
from bench.recommenders import speed
from bench.results import WORK, Row, report
from kgdgl.benchmarks.sampling import Case, SamplingBenchmark
from kgdgl.benchmarks.timing import Timing

RACE_SECONDS = 20


def row(job: str, ours: Timing, peers: Mapping[str, Timing]) -> Row:
    """A job beside the quickest of its peers, if it has any."""
    seconds, variant = min(((time.median, name) for name, time in peers.items()), default=(None, ""))
    return {"job": job, "seconds": ours.median, "peer": variant.partition(",")[0], "peer seconds": seconds}


def links() -> Iterator[Row]:
    (race,) = pykeen_links.race_rows(RACE_SECONDS, shares=[1])
    reached = f"{race['PyKEEN MRR']:.2f}".lstrip("0")
    if race["Ratio"] == "not reached":
        reached += f" (ours stops at {race['kgdgl MRR']:.3f})"
    theirs = {f"PyKEEN's {race['PyKEEN model']}": Timing([race["PyKEEN s"]])}
    yield row(f"Train links to an MRR of {reached}", Timing([race["kgdgl s"]]), theirs)
    (ranking,) = pykeen_links.evaluation_rows()
    yield row("Rank 4,000 test facts", ranking["kgdgl"], {"PyKEEN": ranking["PyKEEN"]})
    epoch = next(pykeen_links.epoch_rows([("mult", pykeen_links.LARGE_BATCH)]))
    yield row("An epoch of the same CompGCN", epoch["kgdgl"], {"PyKEEN": epoch["PyKEEN"]})


def recommenders() -> Iterator[Row]:
    jobs = "An epoch of the same KGCN", "The top ten for every user"
    for job, found in zip(jobs, speed.compared("KGCN", hops=1, forms=["same model"]), strict=True):
        yield row(job, found["kgdgl"], {"RecBole": found["RecBole"]})


def operators() -> Iterator[Row]:
    times = layers.beside_dgl("mult")
    yield row("A CompGCN layer, forward and backward", times.pop("kgdgl"), times)
    times = kernel_row(next(attention_contests(ROWS)), torch.device("cpu"), limit=1)
    yield row("KGCN's attention, forward only", times["kgdgl"], {"torch": times["Stock torch"]})


def samplers() -> Iterator[Row]:
    benchmark, threads = SamplingBenchmark(sampling.fb15k237()), torch.get_num_threads()
    one, two = Case(8, 1, 10_000, threads), Case(8, 2, 1000, threads)
    graphbolt = sampling.beside_graphbolt(benchmark, [one, two], 1.0)
    times = benchmark.measure(one, 1.0) | {"GraphBolt": graphbolt[one]["GraphBolt"]}
    yield row("Sample 8 neighbours of 10,000 nodes", times.pop("kgdgl"), times)
    yield row("Two hops from 1,000 nodes", graphbolt[two].pop(sampling.OWN_BLOCKS), graphbolt[two])
    times = benchmark.measure(two, 1.0)
    yield row("The same, as DGL's blocks", times.pop("kgdgl"), times)


def queries() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        times = latency.measured(Path(folder))
    for job in (latency.COMMAND, latency.IMPORT, latency.QUERY):
        yield row(job, times[job], {})


JOBS = {job.__name__: job for job in (links, recommenders, operators, samplers, queries)}


def measure(name: str) -> None:
    logging.getLogger("kgdgl").setLevel(logging.ERROR)
    report(f"headline-{name}", list(JOBS[name]()))


def succeeds(name: str) -> bool:
    """Measure in a new process. The old rows go first, so that a failure cannot pass them off as new."""
    (WORK / f"headline-{name}.json").unlink(missing_ok=True)
    process = multiprocessing.get_context("spawn").Process(target=measure, args=[name])
    process.start()
    process.join()
    return process.exitcode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", choices=JOBS)
    names = parser.parse_args().jobs or JOBS
    require_quick_dgl()
    if failed := [name for name in names if not succeeds(name)]:
        raise SystemExit(f"These jobs failed, and the page is as it was: {', '.join(failed)}.")
    page.rewrite([WORK / f"headline-{name}.json" for name in JOBS])


if __name__ == "__main__":
    main()
