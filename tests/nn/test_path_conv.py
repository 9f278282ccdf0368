import dgl
import pytest
import torch

from kgdgl.errors import InputError
from kgdgl.nn import PathConv

SUBJECTS, RELATIONS = torch.tensor([0, 3]), torch.tensor([1, 2])


def drugs(treats=([0, 1], [0, 1])):
    """Diseases are nodes 0 and 1, and drugs 2 to 4."""
    edges = {("drug", "resembles", "drug"): ([0, 1], [1, 2]), ("drug", "treats", "disease"): treats}
    return dgl.heterograph(edges, {"drug": 3, "disease": 2})


def test_a_heterograph_and_its_homogeneous_form_give_the_same_states():
    conv, flat = PathConv(2).eval(), dgl.to_homogeneous(drugs())
    states = conv(drugs(), SUBJECTS, RELATIONS)
    assert states.shape == (2, 5, conv.out_dim) and states[:, 2].any()
    assert torch.equal(conv(flat, SUBJECTS, RELATIONS, etypes=flat.edata[dgl.ETYPE]), states)


def test_candidates_are_shared_or_each_querys_own():
    conv = PathConv(2, budget=1, fan_in=1).eval()
    states = conv(drugs(), SUBJECTS, RELATIONS)
    assert torch.equal(conv(drugs(), SUBJECTS, RELATIONS, torch.tensor([4, 2, 2])), states[:, [4, 2, 2]])
    assert torch.equal(
        conv(drugs(), SUBJECTS, RELATIONS, torch.tensor([[2], [1]]))[:, 0], states[[0, 1], [2, 1]]
    )


@pytest.mark.parametrize(
    ("relation", "pairs", "hidden"), [(1, False, True), (0, False, False), (0, True, True)]
)
def test_a_hidden_fact_is_as_good_as_removed(relation, pairs, hidden):
    conv, query = PathConv(2), (torch.tensor([3]), torch.tensor([relation]))
    found = conv(drugs(), *query, hide=torch.tensor([1]), hide_pairs=pairs)
    torch.testing.assert_close(found, conv(drugs(([0], [0])) if hidden else drugs(), *query))


def test_gradients_are_dense_and_match_those_in_float64():
    conv = PathConv(2)
    found, expected = (
        torch.autograd.grad(conv.to(dtype)(drugs(), SUBJECTS, RELATIONS).sin().sum(), list(conv.parameters()))
        for dtype in (torch.float32, torch.float64)
    )
    assert all(grad.any() and not grad.is_sparse for grad in found)
    torch.testing.assert_close(found, expected, check_dtype=False, rtol=1e-3, atol=1e-4)


def test_training_draws_fresh_samples_unless_seeded():
    star, conv = (
        dgl.graph((torch.zeros(99, dtype=torch.int64), torch.arange(1, 100))),
        PathConv(1, 2, budget=5),
    )
    query = star, torch.tensor([0]), torch.tensor([0])
    assert not torch.equal(conv(*query), conv(*query))
    assert torch.equal(conv(*query, seed=4), conv(*query, seed=4))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"subjects": torch.tensor([0, 5])}, "Subject id 5"),
        ({"relations": torch.tensor([0, 4])}, "Relation id 4"),
        ({"relations": torch.tensor([0])}, "one for each query"),
        ({"hide": torch.tensor([0, -1])}, "Hidden node id -1"),
        ({"candidates": torch.tensor([0.0])}, "int32 or int64"),
        ({"candidates": torch.zeros(3, 1, dtype=torch.int64)}, r"\[2, C\]"),
    ],
)
def test_bad_ids_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        PathConv(2)(drugs(), **{"subjects": SUBJECTS, "relations": RELATIONS, **arguments})
