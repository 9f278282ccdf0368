"""What each part of a link predictor learns from: the tables, the paths, and the gate that mixes them."""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from kgdgl.data.numbering import mixed, name_hashes
from kgdgl.data.splits import HeldOut, Holdout
from kgdgl.links.data import LinkData
from kgdgl.links.focus import focused_rows
from kgdgl.links.graph import LinkGraph
from kgdgl.links.hiding import mirror_relations, single_facts
from kgdgl.links.options import LinkOptions


@dataclass(frozen=True, eq=False)
class Lesson:
    """learnt: what the weights train on. checked: a split whose validation facts the gate is fitted on.

    The two are the same, unless all the data trains. mirrors: as `mirror_relations` gives them, under our own
    split; None where the user's validation facts show what to hide.
    """

    learnt: LinkData
    checked: LinkData
    mirrors: np.ndarray | None

    @classmethod
    def of(cls, data: LinkData, options: LinkOptions) -> Self:
        if not options.paths or (len(data.valid.rows) and not len(data.withheld)):
            return cls(data, data, None)
        mirrors = mirror_relations(data.train, len(data.entities), len(data.relations))
        checked = _with_singles(data.with_validation(options), mirrors, options)
        return cls(checked if len(data.valid.rows) else data, checked, mirrors)


def graph_of(data: LinkData, device: torch.device) -> LinkGraph:
    """The training facts."""
    return LinkGraph(torch.from_numpy(data.train), len(data.entities), len(data.relations), device)


def focus_of(data: LinkData, options: LinkOptions, device: torch.device) -> Tensor | None:
    """The rows of the training facts that are examples, or None for all."""
    rows = focused_rows(data.train, data.relations.require(options.target_relation, "relation"))
    return None if rows is None else torch.from_numpy(rows).to(device)


def _with_singles(data: LinkData, mirrors: np.ndarray, options: LinkOptions) -> LinkData:
    """Our split holds out whole pairs, which alone would show that linked entities are never answers."""
    if not len(data.valid.rows):
        return data
    targets = data.relations.require(options.target_relation, "relation")
    eligible = np.isin(data.train[:, 1], targets) | (not len(targets))
    # By name, as in the split, so that a refresh keeps nearly the same facts from the tables.
    names, (heads, kinds, tails) = name_hashes(data.entities), data.train.T
    pairs = Holdout.beside(None, None, None, options.split_seed, 0).lots(heads, tails, (names, names))
    lots = mixed(pairs + name_hashes(data.relations)[kinds])
    singles, gone = single_facts(data.train, mirrors, eligible, len(data.valid.rows), lots)
    kg, valid = (
        dataclasses.replace(data.kg, triples=data.train[~gone]),
        np.concatenate([data.valid.rows, singles]),
    )
    return dataclasses.replace(data, kg=kg, valid=HeldOut.of(valid))
