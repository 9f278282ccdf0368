import pytest


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="data.txt"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def facts():
    """A graph's triples, or some rows of ids, as a set of names."""

    def named(kg, rows=None):
        heads, kinds, tails = (kg.triples if rows is None else rows).T
        names = kg.entities.names_of(heads), kg.relations.names_of(kinds), kg.entities.names_of(tails)
        return set(zip(*names, strict=True))

    return named
