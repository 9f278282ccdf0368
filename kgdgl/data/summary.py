"""Telling the user what was read."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from kgdgl.data.splits import HeldOut

logger = logging.getLogger("kgdgl")


def split_summary(train: np.ndarray, valid: HeldOut, test: HeldOut) -> dict[str, int]:
    return {
        "train": len(train),
        "valid": len(valid),
        "test": len(test),
        "valid_with_unknown_names": len(valid.unknown),
        "test_with_unknown_names": len(test.unknown),
    }


def announced(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Log the counts that are not zero, and return the summary."""
    counts = (
        f"{name.replace('_', ' ')} {n:,}" for name, n in summary.items() if isinstance(n, int | float) and n
    )
    logger.info("Read: %s.", "; ".join(counts))
    return dict(summary)
