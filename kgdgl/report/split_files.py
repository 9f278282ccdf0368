"""A model's split as a folder of train.txt, valid.txt and test.txt, for other programs to train on."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from kgdgl.errors import InputError
from kgdgl.store.atomic import replacing

_PARTS = ("train", "valid", "test", "filter", "folds")


def export_split(parts: Mapping[str, pd.DataFrame], folder: Path, overwrite: bool) -> list[Path]:
    """Tab-separated, with the names just as they are. Plain triples get no header, as in the benchmarks."""
    files = {part: folder / f"{part}.txt" for part in _PARTS}
    for file in files.values():
        if file.exists() and not (overwrite and file.is_file()):
            raise InputError(f"{file} exists. Choose another folder, or pass --overwrite to replace it.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a split is a folder. Choose another name.")
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as drafts:
        for part, rows in parts.items():
            header = list(rows.columns) != ["head", "relation", "tail"]
            draft = drafts.enter_context(replacing(files[part]))
            rows.to_csv(draft, sep="\t", index=False, header=header, lineterminator="\n")
    for part in files.keys() - parts.keys():
        files[part].unlink(missing_ok=True)  # another split's part would be read with this one
    return [files[part] for part in parts]
