import json
import shlex
from dataclasses import dataclass

import pytest

from kgdgl.cli.main import main
from kgdgl.synthetic.drugs import write_drugs
from kgdgl.synthetic.films import write_films


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def refusal(self):
        assert (self.status, self.out, self.err.count("error: ")) == (2, "", 1), self.err
        return self.err


@pytest.fixture
def kgdgl(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        status = main([*shlex.split(line), *map(str, more)])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_films(folder)
    write_drugs(folder)
    return folder


@pytest.fixture(scope="session")
def links(data):
    return _trained(data / "links", f"compgcn --triples {data}/edges.tsv --names {data}/names.tsv")


@pytest.fixture(scope="session")
def recommender(data):
    return _trained(
        data / "recommender", f"kgcn --triples {data}/triples.tsv --interactions {data}/clicks.csv"
    )


def _trained(out, line):
    assert main(shlex.split(f"train {line} --dim 8 --epochs 1 --out {out}")) == 0
    return out
