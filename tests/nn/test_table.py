import pytest
import torch

from kgdgl.nn.table import Table
from kgdgl.training.adagrad_optimizer import RowAdagrad
from kgdgl.training.adam_optimizer import Adam


@pytest.mark.parametrize("kind", [Adam, RowAdagrad])
def test_the_gradient_of_padding_moves_no_row(device, kind):
    table = Table(6, 5).to(device)
    before, optimizer = table.weight.detach().clone(), kind(table.parameters(), 0.1)
    table.padded(torch.tensor([2, 4, -1, -1, -1], device=device)).sum().backward()
    optimizer.step()
    assert (table.weight != before).any(1).tolist() == [False, False, True, False, True, False]
