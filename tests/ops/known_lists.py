import torch

from kgdgl.ops.known import Known


def random_lists(rows, universe):
    """Sorted lists of ids, from empty to nearly all of them."""
    return [(torch.rand(universe) < torch.rand(()) * 1.2 - 0.2).nonzero()[:, 0].tolist() for _ in range(rows)]


def as_known(lists, device):
    sizes = torch.tensor([len(row) for row in lists], device=device)
    values = torch.tensor([value for row in lists for value in row], dtype=torch.int32, device=device)
    return Known(sizes.cumsum(0) - sizes, sizes.cumsum(0), values)
