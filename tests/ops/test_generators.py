import torch
from torch import nn

from kgdgl.nn import CompGCNConv, ConvE
from kgdgl.ops.generators import seed_generators
from kgdgl.ops.isolation import isolated
from kgdgl.ops.own_draws import OwnDraws


def drawn():
    vectors = torch.randn(6, 8)
    decoded = ConvE(8, 2, dropout=0).query(vectors, vectors)
    return torch.cat([nn.Linear(8, 8)(vectors), decoded, CompGCNConv(8, 8).weight_in])


def test_dropout_follows_a_fits_seed_and_differs_from_call_to_call():
    def masks(seed):
        with isolated(), OwnDraws():
            seed_generators(seed)
            return torch.stack([nn.Dropout(0.5, inplace)(torch.ones(99)) for inplace in (False, True)])

    state = torch.get_rng_state()
    assert torch.equal(masks(5), masks(5))
    assert len(torch.cat([masks(5), masks(6)]).unique(dim=0)) == 4
    assert torch.equal(torch.get_rng_state(), state)


def test_own_draws_are_torchs_for_the_same_seed_and_leave_its_generator_alone():
    torch.manual_seed(5)
    expected, state = drawn(), torch.get_rng_state()
    with isolated(), OwnDraws():
        seed_generators(5)
        assert torch.equal(drawn(), expected)
    assert torch.equal(torch.get_rng_state(), state)


def test_layers_follow_torchs_seed_after_a_fits_seeding():
    with isolated():
        seed_generators(5)
    decoder, vectors, queries = ConvE(8, 2), torch.randn(6, 8), []
    for seed in 1, 1, 2:
        torch.manual_seed(seed)
        queries.append(decoder.query(vectors, vectors))
    assert torch.equal(queries[0], queries[1]) and not torch.equal(queries[0], queries[2])
