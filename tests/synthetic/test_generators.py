import pandas as pd
import pytest

from kgdgl.synthetic.drugs import write_drugs
from kgdgl.synthetic.films import write_films


@pytest.mark.parametrize("write", [write_films, write_drugs])
def test_a_seed_fixes_the_files(tmp_path, write):
    def contents(name, seed):
        write(tmp_path / name, seed)
        return {file.name: file.read_bytes() for file in (tmp_path / name).iterdir()}

    assert contents("a", 0) == contents("b", 0) != contents("c", 1)


def test_viewers_have_a_favourite_genre_and_some_films_are_unseen(tmp_path):
    films = write_films(tmp_path).set_index("item")
    clicks = pd.read_csv(tmp_path / "clicks.csv")
    shares = clicks["item"].map(films["genre"]).groupby(clicks["user"]).value_counts(normalize=True)
    assert shares.groupby("user").max().mean() > 0.5
    assert 0 < clicks["item"].nunique() < len(films)


def test_drugs_mostly_treat_diseases_whose_genes_they_target(tmp_path):
    write_drugs(tmp_path)
    edges = dict(list(pd.read_csv(tmp_path / "edges.tsv", sep="\t").groupby("relation")))
    shared = edges["targets"].merge(edges["associated_with"], on="tail")
    joined = set(zip(shared["head_x"], shared["head_y"], strict=True))
    treats = set(zip(edges["treats"]["head"], edges["treats"]["tail"], strict=True))
    assert len(treats & joined) / len(treats) > 5 * len(joined) / (200 * 100)
