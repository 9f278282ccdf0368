"""The speed suite: each part in a process of its own. `headlines` also rewrites docs/benchmarks.md."""

import argparse
import subprocess
import sys

from bench.command import public_data
from bench.results import WORK

#: Each part, and the tables that it saves.
PARTS = {
    "headlines": (),
    "limits": ("limits",),
    "sampling": ("sampling", "mini-batches", "weighted-and-by-relation", "sampling-ranges"),
    "layers": ("layers",),
    "layer_kernels": ("layer_kernels",),
    "kernels": ("kernels",),
    "pykeen_links": ("pykeen-epoch", "pykeen-race", "pykeen-evaluation"),
    "recommenders.speed": ("recommender-speed",),
    "path_speed": ("path-speed",),
    "latency": ("latency",),
    "features": ("features", "steps"),
}


def succeeds(part: str) -> bool:
    """Run a part. Its old tables go first, so that a failure cannot pass them off as new."""
    for table in PARTS[part]:
        for suffix in ("md", "json"):
            (WORK / f"{table}.{suffix}").unlink(missing_ok=True)
    return subprocess.run([sys.executable, "-m", f"bench.{part}"]).returncode == 0


def join_tables() -> None:
    paths = [WORK / f"{table}.md" for tables in PARTS.values() for table in tables]
    sections = [f"### {path.stem}\n\n{path.read_text('utf-8')}" for path in paths if path.exists()]
    (WORK / "speed.md").write_text("\n".join(sections), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--only", nargs="*", choices=PARTS, default=list(PARTS), help="the parts to run again"
    )
    parts = parser.parse_args().only
    if parts:
        public_data("fb15k-237")  # refuses now, and not part by part
    failed = [part for part in parts if not succeeds(part)]
    join_tables()
    if failed:
        raise SystemExit(f"These parts failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
