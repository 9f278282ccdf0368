import torch
from torch import nn

from kgdgl.nn import CompGCNConv, ConvE
from kgdgl.ops.generators import OwnDraws, seed_generators
from kgdgl.ops.isolation import isolated


def drawn():
    vectors = torch.randn(6, 8)
    layers = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.5), nn.Dropout(0.2, inplace=True))
    return torch.cat([layers(vectors), ConvE(8, 2).query(vectors, vectors), CompGCNConv(8, 8).weight_in])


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
