import csv
import io

import pytest


def test_a_graph_is_counted(kgdgl, data):
    summary = kgdgl(f"inspect --triples {data}/edges.tsv --format json").json()
    assert (summary["entities"], summary["relations"]) == (700, 4)


def test_interactions_are_counted_in_every_format(kgdgl, data):
    line = f"inspect --items {data}/catalogue.csv --interactions {data}/clicks.csv --split time"
    summary = kgdgl(f"{line} --format json").json()
    assert (summary["users"], summary["items"], summary["linked_items"]) == (600, 400, 400)
    [row] = csv.DictReader(io.StringIO(kgdgl(f"{line} --format csv").out))
    assert row["users"] == "600"
    assert ["users", "600"] in map(str.split, kgdgl(line).out.splitlines())


@pytest.mark.parametrize("flag", ["--links x.tsv", "--min-rating 4"])
def test_a_flag_for_other_data_is_not_ignored(kgdgl, data, flag):
    assert (
        f"{flag.split()[0]} does not apply" in kgdgl(f"inspect --triples {data}/edges.tsv {flag}").refusal()
    )


def test_some_data_is_needed(kgdgl):
    assert "--triples" in kgdgl("inspect").refusal()
