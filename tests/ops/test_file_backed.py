import psutil
import torch

from kgdgl.ops.file_backed import empty_in_file


def test_a_tensor_in_a_file_takes_no_private_memory_and_leaves_no_name(tmp_path):
    def own_memory():
        used = psutil.Process().memory_info()
        return used.rss - used.shared

    before = own_memory()
    tensor = empty_in_file(tmp_path, (1 << 20, 8), torch.float32).fill_(3)
    assert own_memory() - before < tensor.nbytes / 4
    assert (tensor == 3).all() and not list(tmp_path.iterdir())
