"""Running the command line as a user would, with its time and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Outcome:
    """result: what the command printed, as JSON; peaks: each process's largest resident size, in GiB."""

    result: Any
    seconds: float
    peaks: list[float]

    @property
    def gibibytes(self) -> float:
        return max(self.peaks)


def public_data(name: str) -> Path:
    if "KGDGL_DATA" not in os.environ:
        raise SystemExit("Set KGDGL_DATA to the folder of public data sets; `kgdgl fetch` downloads them.")
    return Path(os.environ["KGDGL_DATA"], name)


def run_kgdgl(*arguments: object, processes: int = 1) -> Outcome:
    """Run `kgdgl arguments --format json`, under torchrun if there are several processes."""
    torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={processes}"]
    command = [
        sys.executable,
        *torchrun * (processes > 1),
        "-m",
        "kgdgl",
        *map(str, arguments),
        "--format",
        "json",
    ]
    with tempfile.TemporaryFile() as output:
        began, peaks = time.perf_counter(), dict[int, float]()
        process = psutil.Popen(command, stdout=output)
        while True:
            peaks |= _peaks(process)
            try:
                status = process.wait(0.1)
                break
            except psutil.TimeoutExpired:
                continue
        seconds = time.perf_counter() - began
        if status:
            raise subprocess.CalledProcessError(status, command)
        output.seek(0)
        return Outcome(json.loads(output.read() or "null"), seconds, [peaks[pid] for pid in sorted(peaks)])


def _peaks(process: psutil.Process) -> dict[int, float]:
    """The kernel's own high-water marks, so that no peak falls between two looks."""
    found = {}
    for each in [process, *process.children()]:
        try:
            lines = Path(f"/proc/{each.pid}/status").read_text().splitlines()
        except OSError:
            continue
        for line in lines:
            if line.startswith("VmHWM"):
                found[each.pid] = int(line.split()[1]) / 2**20
    return found
