"""A decoder, a loss and a composition from outside the package."""

import copy
import functools
import signal

import pytest
import torch
from torch import nn

import kgdgl
from kgdgl import InputError
from kgdgl.cli.main import main
from tests.links.test_link_prediction import QUICK, TEST, TRAIN, VALID

BRIEF = QUICK | {"epochs": 1, "batch_size": 128, "precision": "float32", "threads": 1}


class Bent(kgdgl.nn.Decoder):
    def __init__(self, dim=16, scale=1.0):
        super().__init__()
        self.scale, self.bend = scale, nn.Linear(dim, dim)
        self.dropout = nn.Sequential(nn.Dropout(0.1), nn.Dropout1d(0.02))

    def query(self, heads, relations):
        return self.dropout(self.scale * self.bend(heads) * relations)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.LazyLinear(1)

    def forward(self, nodes, relations):
        return nodes * relations * self.gate(nodes).sigmoid()


class Tempered(nn.Module):
    def __init__(self):
        super().__init__()
        self.temperature = nn.Parameter(torch.ones(()))

    def forward(self, positives, negatives):
        return softmax(positives / self.temperature, negatives / self.temperature)


class Translation(kgdgl.nn.Decoder):
    def query(self, heads, relations):
        return heads + relations

    def compare(self, queries, tails):
        return 9 - (queries - tails).abs().sum(-1)


def softmax(positives, negatives, scale=1):
    return -(scale * torch.cat([positives[:, None], negatives], 1)).log_softmax(1)[:, 0]


def fit(options, **run):
    return kgdgl.CompGCN(**BRIEF | options).fit(TRAIN, VALID, TEST, **run)


def parts():
    torch.manual_seed(0)
    return {"decoder": Bent(), "composition": Gated(), "loss": Tempered()}


LONGER = {"epochs": 4, "batch_size": 48, "validate_every": 1}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    model = fit(LONGER | parts())
    model.save(folder := tmp_path_factory.mktemp("own"))
    return model, folder


@pytest.mark.parametrize(
    ("own", "built_in", "shared"),
    [
        ({"loss": softmax}, {}, {"relation_loss": 0, "mask_known": True, "decoder": "conve"}),
        ({"composition": torch.sub}, {"composition": "sub"}, {"neighbors": 3, "layers": 2}),
        ({"decoder": Translation()}, {"decoder": "transe"}, {"negatives": 20}),
        ({"decoder": Translation()}, {"decoder": "transe"}, {"loss": "binary"}),
        ({"decoder": kgdgl.nn.TransE(9.0)}, {"decoder": "transe"}, {}),
    ],
)
def test_a_part_written_anew_trains_as_the_built_in_one(own, built_in, shared):
    one_step = shared | {"batch_size": 1024}
    found, expected = (fit(one_step | part) for part in (own, built_in))
    assert found.history[0]["loss"] == pytest.approx(expected.history[0]["loss"], rel=1e-4)
    gaps = abs(found.embeddings()[1] - expected.embeddings()[1])
    assert (gaps < 1e-3).mean() > 0.95  # a first step is as large for a gradient that is only rounding


def test_all_three_parts_learn_their_weights(trained):
    model, tables = trained[0], trained[0]._trained().module.tables
    assert model.metrics["mrr"] > 0.5
    assert not torch.equal(tables.decoder.part.bend.weight, parts()["decoder"].bend.weight)
    assert tables.loss.part.temperature != 1


def test_a_loaded_model_answers_alike_and_needs_no_loss(trained, tmp_path):
    model, folder = trained
    loaded = kgdgl.load(folder, "cpu", decoder=Bent(), composition=Gated())
    assert loaded.evaluate() == model.metrics and loaded.options == model.options
    assert loaded.explain("000", "likes", "100").equals(model.explain("000", "likes", "100"))
    loaded.save(tmp_path)
    assert kgdgl.load(tmp_path, "cpu", **parts()).score(TEST).equals(model.score(TEST))
    with pytest.raises(InputError, match=r"loss of your own, Tempered\(\).*loss="):
        loaded.fit(TRAIN)


def test_a_run_resumes_bit_for_bit_and_leaves_the_objects_and_the_generator_alone(trained, tmp_path):
    given = parts()
    before = copy.deepcopy(given["decoder"].state_dict()), torch.get_rng_state()
    with pytest.raises(KeyboardInterrupt):
        fit(LONGER | given, out=tmp_path, callbacks=[lambda report: signal.raise_signal(signal.SIGINT)])
    torch.testing.assert_close((given["decoder"].state_dict(), torch.get_rng_state()), before, rtol=0, atol=0)
    with pytest.raises(InputError, match=r"decoder Bent\(scale=1.0, .*not Bent\(scale=2"):
        fit(LONGER | parts() | {"decoder": Bent(scale=2)}, out=tmp_path, resume=True)
    for _ in "unfinished", "finished":
        resumed = fit(LONGER | parts() | {"decoder": Bent()}, out=tmp_path, resume=True)
        assert (resumed.embeddings()[1] == trained[0].embeddings()[1]).all()


def test_a_later_run_starts_from_the_parts_weights(trained):
    model, folder = trained
    for earlier, given in (folder, parts()), (model, {}):
        later = fit(given | {"lr": 1e-6}, init_from=earlier)
        assert later.metrics["mrr"] == pytest.approx(model.metrics["mrr"], abs=0.02)


class Unbent(Bent):
    def query(self, heads, relations):
        return heads * relations


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"decoder": None}, r"decoder of your own, Bent\(scale=1.0.*kgdgl.load\(path, decoder="),
        ({"decoder": Bent(scale=2)}, "scale=2.* differs: it computes something else"),
        ({"decoder": Unbent()}, "Unbent.* differs: it computes something else"),
        ({"decoder": Bent(dim=8)}, "does not fit the saved weights"),
        ({"decoder": Bent}, r"not a class: give Bent\(\)"),
        ({"decoder": "complex"}, "must be the object"),
        ({"decoder": nn.Identity()}, "subclass kgdgl.nn.Decoder"),
        ({"composition": torch.mul}, r"composition mul\(\) that you gave differs"),
    ],
)
def test_loading_refuses_a_part_that_is_missing_or_differs(trained, given, message):
    with pytest.raises(InputError, match=message):
        kgdgl.load(trained[1], **parts() | given)


def test_the_command_line_says_what_is_missing(trained, capsys):
    assert main(["evaluate", str(trained[1])]) == 2
    assert "Open it in Python" in capsys.readouterr().err


def test_a_model_without_such_a_part_refuses_one(tmp_path):
    fit({"loss": functools.partial(softmax, scale=2)}).save(tmp_path)
    assert kgdgl.load(tmp_path).options.loss == "softmax(scale=2)"
    with pytest.raises(InputError, match="Leave out decoder="):
        kgdgl.load(tmp_path, decoder=Bent())


class Narrowing(kgdgl.nn.Decoder):
    def query(self, heads, relations):
        return heads[:, :3]


class OwnForward(kgdgl.nn.DistMult):
    def forward(self, heads, relations, tails):
        return (heads + relations - tails).norm(dim=-1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decoder": Bent(dim=8)}, "fails on vectors of 16 values"),
        ({"decoder": Narrowing()}, r"shape \[5, 16\], not \[5, 3\]"),
        ({"decoder": OwnForward()}, "different scores"),
        ({"composition": lambda nodes, relations: None}, "composition must give a float tensor"),
        ({"composition": torch.Tensor.mul_}, "changes its arguments in place"),
        ({"loss": lambda positives, negatives: negatives}, "loss must give a float tensor"),
    ],
)
def test_a_part_that_cannot_serve_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit(options)


def test_trials_keep_the_width_of_a_decoder():
    wide = {"decoder": Bent(260), "dim": 260, "layers": 0, "epochs": 8, "batch_size": 1024}
    assert fit(wide | {"regularization": None}).options.regularization > 0
