import copy

import pytest
import torch

from kgdgl import InputError
from kgdgl.nn import ComplEx, ConvE, Decoder, DistMult, RotatE, TransE


def test_scores_follow_the_equations():
    h, z, t = torch.randn(3, 4, 6)
    torch.testing.assert_close(TransE(2.0)(h, z, t), 2 - (h + z - t).norm(p=1, dim=1))
    torch.testing.assert_close(DistMult()(h, z, t), (h * z * t).sum(1))
    a, b, c = (torch.complex(*vectors.chunk(2, dim=1)) for vectors in (h, z, t))
    torch.testing.assert_close(ComplEx()(h, z, t), (a * b * c.conj()).sum(1).real)
    gaps = torch.view_as_real(a * torch.exp(1j * torch.pi * b.real) - c)
    torch.testing.assert_close(RotatE(2.0)(h, z, t), 2 - gaps.abs().sum((1, 2)))


@pytest.mark.parametrize("dim", [1, 2, 7, 50])
def test_all_entities_get_the_scores_that_single_triples_get(dim):
    h, z, t = torch.randn(3, 5, dim)
    for decoder in TransE(), RotatE(), DistMult(), ComplEx(), ConvE(dim, filters=3).eval():
        torch.testing.assert_close(decoder.score_all(h, z, t).diagonal(), decoder(h, z, t))


def test_fused_terms_are_the_general_ones():
    arguments = torch.randn(4, 9), torch.randn(6, 9), torch.tensor([[0, 2, 1], [3, 0, 3]])
    fused, general = DistMult().terms(*arguments), Decoder.terms(DistMult(), *arguments)
    torch.testing.assert_close(fused._replace(pairs=None), general)


@pytest.mark.parametrize("training", [True, False])
def test_conve_computes_the_plain_convolution(training):
    decoder = ConvE(8, filters=3, kernel_size=2).double().train(training)
    for tensor in decoder.convolution.state_dict().values():
        tensor.add_(torch.rand(tensor.shape).to(tensor.dtype))
    plain = copy.deepcopy(decoder.convolution)
    image = torch.randn(35, 1, 4, 4, dtype=torch.float64, requires_grad=True)
    found, expected = decoder._maps(image).T[:35], plain(image).permute(0, 2, 3, 1).flatten(1)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(decoder.convolution.state_dict(), plain.state_dict())
    slope = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(found, [image, *decoder.convolution.parameters()], slope),
        torch.autograd.grad(expected, [image, *plain.parameters()], slope),
    )


@pytest.mark.parametrize("decoder", [ComplEx(), DistMult(), TransE(), RotatE()], ids=repr)
def test_under_the_neutral_relation_a_query_is_its_head(decoder):
    heads = torch.randn(3, 7)
    torch.testing.assert_close(decoder.query(heads, decoder.neutral(7).expand(3, -1)), heads)


@pytest.mark.parametrize("triple", [[5, 0, 0], [0, 1, 0], [0, 0, -1]])
def test_terms_refuse_an_id_out_of_range(triple):
    with pytest.raises(InputError, match="out of range"):
        ComplEx().terms(torch.ones(5, 4), torch.ones(2, 4), torch.tensor([triple]))
