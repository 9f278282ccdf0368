import pytest
from torch.distributed.run import get_args_parser

from kgdgl.classify.options import GraphClassifierOptions, NodeClassifierOptions
from kgdgl.declaration import declared
from kgdgl.links.options import LinkOptions
from kgdgl.recommend.options import KGCNOptions, KGNNLSOptions


@pytest.mark.parametrize(
    "options", [LinkOptions, KGCNOptions, KGNNLSOptions, NodeClassifierOptions, GraphClassifierOptions]
)
def test_torchrun_takes_no_flag_for_a_short_form_of_its_own(options):
    flags = ["--" + entry.name.replace("_", "-") for entry in declared(options)]
    assert get_args_parser().parse_args(["-m", "kgdgl", *flags]).training_script_args == flags
