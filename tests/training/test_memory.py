import pytest
import torch

from kgdgl import InputError
from kgdgl.training.memory import Need, check_memory


def test_a_job_that_cannot_fit_is_refused_with_the_cure_for_its_largest_part():
    batch, table = Need("a batch", 1e6, "a smaller --batch-size"), Need("the table", 1e15, "a smaller --dim")
    check_memory([batch], torch.device("cpu"))
    with pytest.raises(InputError, match=r"the table, at 931,322\.6 GiB: try a smaller --dim"):
        check_memory([batch, table], torch.device("cpu"))
