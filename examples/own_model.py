"""Use CompGCNConv on a DGL heterograph, in a model and a training loop of your own."""

import kgdgl  # isort: skip (before dgl, which it makes importable)
import dgl
import torch

# Each of 60 people lives in one of 6 towns. The task: tell a person's town from the graph alone.
people = torch.arange(60)
towns = people % 6
graph = dgl.heterograph(
    {
        ("person", "lives_in", "town"): (people, towns),
        ("person", "knows", "person"): (people, (people + 6) % 60),
    }
)


class TownClassifier(torch.nn.Module):
    def __init__(self, dim: int = 16) -> None:
        super().__init__()
        self.towns = torch.nn.Parameter(torch.randn(6, dim))
        self.relations = kgdgl.nn.RelationBasis(2 * len(graph.canonical_etypes), dim, 2)
        self.conv = kgdgl.nn.CompGCNConv(dim, dim, composition="corr")
        self.classes = torch.nn.Linear(dim, 6)

    def forward(self) -> torch.Tensor:
        nodes = {"person": torch.ones(60, self.towns.shape[1]), "town": self.towns}
        nodes, _ = self.conv(graph, nodes, self.relations())
        return self.classes(nodes["person"])


torch.manual_seed(0)
model = TownClassifier()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(40):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model()[:30], towns[:30]).backward()
    optimizer.step()

accuracy = (model().argmax(1) == towns)[30:].float().mean().item()
print(f"Accuracy on the people not trained on: {accuracy:.2f}")
