"""A link predictor to and from a saved model."""

import dataclasses

import torch

from kgdgl.answers.calibration import Calibration
from kgdgl.answers.predictor import unfilled
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.links.facts import LinkFacts
from kgdgl.links.graph import LinkGraph
from kgdgl.links.model.link_model import LinkModel, Taught
from kgdgl.links.model.table_scorer import Encoded
from kgdgl.links.model.tables import TableModel
from kgdgl.links.options import LinkOptions
from kgdgl.links.path_count import SIDES
from kgdgl.links.paths.defaults import FRONTIER
from kgdgl.links.paths.model import PathModel
from kgdgl.links.state import LinkState
from kgdgl.store.saved import Contents, Saved


def contents_of(state: LinkState) -> Contents:
    contents, tables = state.facts.contents(), state.module.tables
    tensors, names = {**contents.tensors, "features": tables.features}, dict(contents.tables)
    if state.encoded.entities is not tables.inputs.weight:  # so that a query does not run the encoder
        tensors |= {f"encoded.{name}": tensor for name, tensor in state.encoded._asdict().items()}
    if state.taught.graph is not state.facts.train:
        tensors["taught"], names["taught_entities"] = (
            state.taught.graph.triples,
            state.taught.entities.to_table(),
        )
    return Contents(
        names,
        {name: tensor.detach() for name, tensor in tensors.items() if tensor is not None},
        {**contents.facts, "calibration": state.calibration, "path_count_side": state.path_count_side},
    )


def restored(saved: Saved, options: LinkOptions, device: torch.device) -> LinkState:
    """The inverse of `contents_of`."""
    facts = LinkFacts.restored(saved, device)
    taught = _taught(saved, facts)
    count, kinds = len(taught.entities), len(facts.relations)
    features = saved.tensor("features", count, None) if "features" in saved else None
    module = unfilled(
        lambda: LinkModel(
            TableModel(count, kinds, features, options),
            PathModel(kinds, options.paths, options.frontier or FRONTIER) if options.paths else None,
        )
    )
    saved.attach(module.tables if saved.header["format"] == 1 else module)
    figures, side = saved.facts.get("calibration"), saved.facts.get("path_count_side", SIDES[0])
    calibration = Calibration(*map(float, figures)) if figures else None
    state = LinkState(module.to(device), facts, taught, calibration, SIDES[SIDES.index(side)])
    if "encoded.entities" not in saved:
        return state
    stored = Encoded(
        saved.tensor("encoded.entities", count, options.dim).to(device),
        saved.tensor("encoded.relations", 2 * kinds, options.dim).to(device),
        saved.tensor("encoded.bias", count).to(device) if "encoded.bias" in saved else None,
    )
    return dataclasses.replace(state, stored=stored)


def _taught(saved: Saved, facts: LinkFacts) -> Taught:
    if "taught" not in saved:
        return Taught(facts.entities, facts.train)
    entities = Vocabulary.from_table(saved.table("taught_entities"))
    bounds = len(entities), len(facts.relations), len(entities)
    return Taught(entities, LinkGraph(saved.ids("taught", bounds).int(), *bounds[:2], facts.train.device))
