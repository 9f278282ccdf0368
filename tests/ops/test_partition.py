import torch

from kgdgl.ops.known import Known
from kgdgl.ops.partition import log_partition


def test_known_columns_add_nothing_and_get_no_gradient(device):
    logits, ids = (
        torch.randn(3, 4, device=device, requires_grad=True),
        torch.tensor([1, 3, 3, 8], device=device),
    )
    lists = [0, 0, 2], [0, 2, 5], [2, 3, 1, 3, 8]
    found = log_partition(logits, Known(*(torch.tensor(part, device=device) for part in lists)), ids)
    expected = torch.stack([logits[0].logsumexp(0), logits[1, [0, 3]].logsumexp(0)])
    torch.testing.assert_close(found[:2], expected)
    assert found[2] < -40
    torch.testing.assert_close(*(torch.autograd.grad(out.sum(), logits) for out in (found, expected)))
