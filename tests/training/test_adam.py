import torch

from kgdgl.training.adam_optimizer import Adam, apply_dense_gradients


def test_dense_steps_equal_those_of_torch():
    ours, theirs = (torch.ones(5, 3, requires_grad=True) for _ in range(2))
    optimizer, reference = Adam([ours], 0.1), torch.optim.Adam([theirs], 0.05)
    for grad in torch.randn(4, 5, 3):
        ours.grad, theirs.grad = grad.clone(), grad.clone()
        optimizer.step(rate=0.5)
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_sparse_steps_sum_repeats_and_touch_no_other_row(device):
    ours, theirs = (torch.ones(6, 19, requires_grad=True, device=device) for _ in range(2))
    optimizer, reference = Adam([ours], 0.1), torch.optim.SparseAdam([theirs], 0.1)
    for rows in ([0, 2, 0], [1, 2, 4]):
        ours.grad = torch.sparse_coo_tensor([rows], torch.randn(3, 19), (6, 19), check_invariants=True).to(
            device
        )
        theirs.grad = ours.grad.clone()
        optimizer.step()
        reference.step()
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    assert (ours[[3, 5]] == 1).all()


def test_several_optimisers_step_together_each_at_its_own_rate(device):
    shapes = [(), (5, 3), (20_001,), (4, 6)]
    ours, theirs = ([torch.ones(shape, device=device) for shape in shapes] for _ in range(2))
    ours[3] = ours[3].T.contiguous().T  # no kernel takes it
    optimizers = [Adam(ours[:2], 0.1), Adam(ours[2:], 0.02)]
    reference = torch.optim.Adam([{"params": theirs[:2], "lr": 0.05}, {"params": theirs[2:], "lr": 0.01}])
    for step in range(3):
        for own, other in zip(ours[step % 2 :], theirs[step % 2 :], strict=True):
            own.grad = other.grad = torch.randn(own.shape).to(device)
        apply_dense_gradients(optimizers, 0.5)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours, theirs)
    assert all(weight.grad is None for weight in ours)
