import pytest
import torch

from kgdgl.graph import GraphIndex
from kgdgl.ops import shared_layers
from kgdgl.recommend.model import paper as paper_recommender
from kgdgl.recommend.model.recommender import Population
from kgdgl.recommend.options import KGCNOptions, KGNNLSOptions
from kgdgl.sampling.fields import Fields


@pytest.mark.parametrize("hops", [0, 1, 2, 3])
@pytest.mark.parametrize("kind", ["sum", "concat", "neighbor", "kgnn-ls"])
def test_a_whole_catalogue_gets_the_scores_of_single_pairs(device, monkeypatch, kind, hops):
    monkeypatch.setattr(shared_layers, "_REFERENCE_VALUES", 4000)
    sizes = {"architecture": "paper", "dim": 11, "hops": hops}
    options = KGNNLSOptions(**sizes) if kind == "kgnn-ls" else KGCNOptions(aggregator=kind, **sizes)
    module = paper_recommender.PaperRecommender(Population(1, 12, 3, torch.ones(12), None, 1), options).to(
        device
    )
    for weight in module.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    triples = torch.randint(11, (20, 3), device=device) // torch.tensor([1, 4, 1], device=device)
    roots, users = torch.arange(12, device=device), torch.randn(35, 11, device=device)
    ids, fields = Fields.sample(GraphIndex.from_triples(triples, 12, 3), roots, 3, hops).compacted()
    inputs = module.inputs(ids)
    expected = module.paired(users, fields.of(roots.repeat(35)), inputs)
    torch.testing.assert_close(module.shared(users, fields, inputs), expected, atol=2e-5, rtol=1e-4)
    with torch.autocast(device.type, torch.bfloat16):
        assert (module.shared(users, fields, inputs) - expected).abs().mean() < 0.1
