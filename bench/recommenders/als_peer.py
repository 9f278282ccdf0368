"""implicit's ALS, in its own environment: saves the factors of each setting beside likes.npy."""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

GRID = {"factors": (16, 32, 64), "regularization": (1.0, 10.0, 30.0, 100.0), "alpha": (2.0, 5.0, 20.0)}


def main(folder: Path, users: int, items: int) -> None:
    pairs = np.load(folder / "likes.npy")
    likes = csr_matrix((np.ones(len(pairs), np.float32), tuple(pairs.T)), shape=(users, items))
    settings = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
    for number, setting in enumerate(settings):
        model = AlternatingLeastSquares(**setting, iterations=15, random_state=0)
        model.fit(likes, show_progress=False)
        np.savez(folder / f"{number}.npz", users=model.user_factors, items=model.item_factors)
    print(json.dumps(settings))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
