import pytest
import torch

from kgdgl.errors import InputError
from kgdgl.graph.index import GraphIndex
from kgdgl.nn import encoder as encoder_module
from kgdgl.nn.encoder import Encoder


@pytest.fixture
def index():
    triples = torch.stack([torch.randint(20, (90,)), torch.randint(3, (90,)), torch.randint(20, (90,))], 1)
    return GraphIndex.from_triples(triples, 23, 3)


@pytest.mark.parametrize("composition", ["sub", "mult", "corr"])
@pytest.mark.parametrize(("dims", "residual", "bases"), [([5, 5, 5], True, 0), ([5, 7, 4], False, 2)])
def test_inference_in_parts_equals_the_forward_pass(index, monkeypatch, composition, dims, residual, bases):
    monkeypatch.setattr(encoder_module, "VALUES_PER_PART", 20)
    encoder = Encoder(3, dims, composition=composition, residual=residual, bases=bases, dropout=0.5).eval()
    nodes = torch.randn(23, 5)
    torch.testing.assert_close(encoder.infer(index, nodes), encoder(index, nodes))


def test_no_layers_leave_the_nodes_alone(index):
    nodes = torch.randn(23, 4)
    encoded, relations = Encoder(3, [4])(index, nodes)
    assert encoded is nodes
    assert relations.shape == (6, 4)


def test_a_residual_encoder_adds_its_layer_to_its_input(index):
    nodes = torch.randn(23, 32)
    encoder = Encoder(3, [32, 32])
    update = encoder.layers[0].propagate(index, nodes, encoder.relations)
    torch.testing.assert_close(encoder(index, nodes)[0], nodes + update)


def test_a_message_of_weight_zero_is_not_heard(index):
    encoder, nodes = Encoder(3, [4, 4, 4]), torch.randn(23, 4, requires_grad=True)
    encoded, _ = encoder(index, nodes, (index.source != 0).float())
    encoded[1:].sum().backward()
    assert nodes.grad.abs().sum(1).eq(0).nonzero().tolist() == [[0]]


def test_residual_layers_cannot_change_width():
    with pytest.raises(InputError, match="keep their width"):
        Encoder(3, [4, 8])


@pytest.mark.parametrize("composition", ["sub", "mult", "corr"])
@pytest.mark.parametrize("form", [{"activation": torch.relu}, {"residual": False, "bases": 2}])
def test_encoders_side_by_side_give_what_each_gives_alone(composition, form):
    index = GraphIndex.from_triples(torch.stack([torch.randint(n, (30,)) for n in (9, 2, 9)], 1), 9, 2)
    encoders = [Encoder(2, [5, 5, 5], composition=composition, **form).double() for _ in range(3)]
    nodes, slope = torch.randn(2, 9, 15, dtype=torch.float64)
    weights = [nodes.requires_grad_(), *(weight for each in encoders for weight in each.parameters())]
    apart = torch.cat(
        [each(index, part)[0] for each, part in zip(encoders, nodes.split(5, 1), strict=True)], 1
    )
    together = encoders[0].nodes(index, nodes, beside=encoders[1:])
    torch.testing.assert_close(
        *([out, *torch.autograd.grad(out, weights, slope, allow_unused=True)] for out in (together, apart))
    )
