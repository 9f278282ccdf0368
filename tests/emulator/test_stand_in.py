import pytest
import torch

from tests.emulator.stand_in import DEVICE, standing_in


@pytest.mark.parametrize(
    "waiting",
    [
        lambda x: x.sum().item(),
        lambda x: bool(x[0] > 0),
        lambda x: x.tolist(),
        lambda x: x[x > 0],
        lambda x: x[torch.arange(2)],
        lambda x: x.unique(),
        lambda x: x.nonzero(),
        lambda x: x.repeat_interleave(x),
        lambda x: torch.tensor([1], device=x.device),
        lambda x: torch.sparse_coo_tensor(x[None], x, (4,), check_invariants=False).coalesce(),
    ],
)
def test_a_wait_for_the_device_is_noted(waiting):
    with standing_in() as stand_in:
        x = torch.arange(4, device=DEVICE)
        x[x].sort().values.repeat_interleave(x, output_size=6)
        assert stand_in.waits == []
        waiting(x)
        assert stand_in.waits


@pytest.mark.parametrize(
    "mixing", [torch.add, lambda here, there: here[there], lambda *both: torch.cat(both)]
)
def test_a_mix_of_devices_is_refused(mixing):
    with standing_in(), pytest.raises(RuntimeError, match="two devices"):
        mixing(torch.arange(4), torch.arange(4, device=DEVICE))


def test_sparse_gradients_stay_on_the_device():
    with standing_in():
        table = torch.nn.Embedding(3, 2, sparse=True).to(DEVICE)
        sum(table(torch.arange(rows, device=DEVICE)).sum() for rows in (1, 2)).backward()
        assert table.weight.grad.device == DEVICE
        assert table.weight.grad.to_dense()[:, 0].tolist() == [2, 1, 0]
