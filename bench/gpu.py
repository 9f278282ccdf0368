"""Each kernel beside stock torch and the memory-bandwidth limit, then a training step of each model.

python -m bench.gpu [--device cuda:N]; `--device cpu --size 0.001` tries the script without a GPU.
"""

import argparse
from collections.abc import Callable, Iterator, Mapping

import torch

from bench.gpu_kernels import Contest, contests
from bench.gpu_models import fits
from bench.results import Row, report
from bench.steps import timed_step
from kgdgl.benchmarks.timing import Timing, side_by_side
from kgdgl.doctor.comparisons import relative_error
from kgdgl.doctor.installation import device_name
from kgdgl.ops import backend
from kgdgl.training.machine import resolve_device


def timed(rivals: Mapping[str, Callable[[], object]], device: torch.device) -> dict[str, Timing]:
    """Seconds a call. A GPU is given ten calls at a time and then waited for, so its queue stays full."""
    calls, seconds = (10, 0.5) if device.type == "cuda" else (1, 0.0)

    def queued(function: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:
            for _ in range(calls):
                function()
            torch.get_device_module(device).synchronize(device)

        return run

    times = side_by_side({name: queued(function) for name, function in rivals.items()}, seconds, rounds=3)
    return {name: Timing([time / calls for time in timing.samples]) for name, timing in times.items()}


def bandwidth(device: torch.device, size: float) -> float:
    """Bytes a second, read plus written, in a large copy."""
    source, target = torch.ones(2, int(2**28 * size), device=device).unbind()
    return 2 * source.nbytes / min(timed({"": lambda: target.copy_(source)}, device)[""].samples)


def kernel_row(contest: Contest, device: torch.device, limit: float) -> Row:
    if contest.same_result and (error := relative_error(contest.ours(), contest.stock().cpu())) > 1e-2:
        raise SystemExit(f"{contest.name}: the two sides differ by {error:.1e}.")
    ours, stock = timed({"ours": contest.ours, "stock": contest.stock}, device).values()
    return {
        "Work": contest.name,
        "kgdgl": ours,
        "Stock torch": stock,
        "Ratio": stock.median / ours.median,
        "GB/s": contest.bytes / ours.median / 1e9,
        "Share of the limit": f"{contest.bytes / ours.median / limit:.0%}",
        "Million edges/s": contest.edges and contest.edges / ours.median / 1e6,
    }


def step_rows(device: torch.device, size: float) -> Iterator[Row]:
    for name, fit in fits(str(device), size):
        step = timed_step(fit, lambda function: timed({"": function}, device)[""])
        yield {
            "Model": name,
            "Batch": step.batch,
            "Step": step.time,
            "Examples/s": step.batch / step.time.median,
        }


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument(
        "--size", type=float, default=1.0, help="Scales every input; lower it if memory runs out."
    )
    args = parser.parse_args(argv)
    device = resolve_device(args.device)
    where, limit = f"On {device_name(device)}, back end {backend(device)}.", bandwidth(device, args.size)
    torch.manual_seed(0)
    with device:
        rows = [kernel_row(contest, device, limit) for contest in contests(args.size)]
    report(
        "gpu-kernels", rows, f"{where} Medians, in float32. The limit is a copy at {limit / 1e9:,.0f} GB/s."
    )
    report("gpu-steps", list(step_rows(device, args.size)), f"{where} Medians, on generated data.")


if __name__ == "__main__":
    main()
