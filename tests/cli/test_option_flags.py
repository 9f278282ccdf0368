from pathlib import Path

import pytest

from kgdgl.cli.main import build_parser
from kgdgl.cli.option_flags import given_options

TRAIN = "train kgcn --interactions i --triples t --out o"


def options_of(flags):
    args = build_parser().parse_args(f"{TRAIN} {flags}".split())
    return args.options.build(given_options(args.options, args))


def test_only_given_flags_override_a_preset():
    options = options_of("--preset paper --dim 4")
    assert (options.dim, options.architecture, options.batch_size) == (4, "paper", 128)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.toml", '\ufeffpreset = "paper"\r\nbatch-size = 7\r\nhops = 2\r\nlinked_only = true\r\n'),
        ("c.json", '{"preset": "paper", "batch_size": 7, "hops": 2, "linked-only": true}'),
    ],
)
def test_flags_override_the_config_which_overrides_the_preset(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    options = options_of(f"--config {tmp_path / name} --hops 1 --no-linked-only")
    assert (options.dim, options.batch_size, options.hops, options.linked_only) == (16, 7, 1, False)


def test_a_list_option_takes_several_values_and_repeats():
    options = options_of("--event-weights view=1 cart=2 --event-weights buy=5")
    assert options.event_weights == ("view=1", "cart=2", "buy=5")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("c.toml", "dim = 4\nepochs: 3", "line 2"),
        ("c.toml", "epoch = 3", "Did you mean 'epochs'"),
        ("c.toml", "dim = 1.5", "whole number"),
        ("c.json", "[1]", "one object"),
    ],
)
def test_a_bad_config_is_named_with_the_cause(kgdgl, name, text, cause):
    Path(name).write_text(text)
    message = kgdgl(f"{TRAIN} --config {name}").refusal()
    assert name in message and cause in message


@pytest.mark.parametrize(
    "flag", ["--dim 0", "--dim wide", "--lr nan", "--aggregator max", "--config none.toml"]
)
def test_a_bad_option_is_refused_before_anything_is_written(kgdgl, flag):
    kgdgl(f"{TRAIN} {flag}").refusal()
    assert not Path("o").exists()
