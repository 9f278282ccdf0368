import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
USE_DGL = "assert dgl.batch([dgl.graph(([0], [1]))] * 2).num_edges() == 2"


def run(program, home):
    settings = {name: value for name, value in os.environ.items() if name != "DGLBACKEND"}
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=ROOT,
        env={**settings, "HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_importing_kgdgl_loads_no_torch_and_lets_dgl_load(tmp_path):
    run(f"import sys, kgdgl; assert 'torch' not in sys.modules; import dgl; {USE_DGL}", tmp_path)
    assert not (tmp_path / ".dgl").exists()


def test_dgl_may_come_first_where_the_start_up_file_is_installed(tmp_path):
    shutil.copy(ROOT / "kgdgl.pth", tmp_path)
    start_up = f"import site, sys; site.addsitedir({str(tmp_path)!r}); assert 'kgdgl' not in sys.modules"
    run(f"{start_up}; import dgl; {USE_DGL}", tmp_path)
