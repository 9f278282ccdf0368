"""RecBole's KGCN and KGNN-LS, in its own environment: times an epoch and the top ten for every user."""

import json
import os
import sys

import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.trainer import Trainer
from recbole.utils import KGDataLoaderState, get_model

from kgdgl.benchmarks.timing import side_by_side

SAMPLED_USERS = 64  # RecBole takes the same time for each user, so a sample is timed


def main(folder: str, name: str, settings: dict[str, object]) -> None:
    sys.argv[1:] = []  # RecBole reads options from there
    os.chdir(folder)  # and writes its logs here
    fixed = {
        "data_path": folder,
        "load_col": {
            "inter": ["user_id", "item_id"],
            "kg": ["head_id", "relation_id", "tail_id"],
            "link": ["item_id", "entity_id"],
        },
        "eval_args": {"split": {"RS": [1.0, 0.0, 0.0]}, "group_by": "none", "order": "RO", "mode": "full"},
        "use_gpu": False,
        "show_progress": False,
    }
    config = Config(name, "likes", config_dict=fixed | settings)
    train = data_preparation(config, create_dataset(config))[0]
    train.set_mode(KGDataLoaderState.RS)
    model = get_model(name)(config, train._dataset)
    trainer = Trainer(config, model)

    @torch.no_grad()
    def top_ten(batch: int) -> None:
        model.eval()
        for users in torch.arange(1, SAMPLED_USERS + 1).split(batch):
            model.full_sort_predict({"user_id": users}).view(len(users), -1).topk(10)

    epoch = side_by_side({"": lambda: trainer._train_epoch(train, 0)}, 0, rounds=3)[""]
    tops = side_by_side({str(batch): lambda batch=batch: top_ten(batch) for batch in (1, 4)}, 0, rounds=3)
    best = min(tops.values(), key=lambda timing: timing.median)
    scale = (model.n_users - 1) / SAMPLED_USERS
    shape = [len(train._dataset), model.n_users - 1, model.n_items - 1]
    print(json.dumps({"epoch": epoch.samples, "top": [s * scale for s in best.samples], "shape": shape}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))
