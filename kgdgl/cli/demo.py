"""kgdgl demo: the whole product on a generated film catalogue."""

import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kgdgl
from kgdgl.cli.flags import add_device, add_format, user_path
from kgdgl.cli.generate import require_empty
from kgdgl.cli.messages import log
from kgdgl.cli.output import print_object, print_rows
from kgdgl.cli.parser import Arguments, Commands

if TYPE_CHECKING:
    import pandas as pd

_VIEWER = "viewer-001"


def add(commands: Commands) -> None:
    parser = commands.add("demo", "Train, evaluate and query on a generated film catalogue.", run)
    parser.add_argument(
        "--out", type=user_path, metavar="DIR", help="A new folder for it all (default: a temporary one)."
    )
    add_device(parser)
    add_format(parser)


def run(args: Arguments) -> None:
    from kgdgl.synthetic.films import write_films

    folder = args.out or Path(tempfile.mkdtemp(prefix="kgdgl-demo-"))
    require_empty(folder)
    films = write_films(data := folder / "data")
    log.info(
        "Wrote %d invented films, and the clicks of viewers with planted tastes, in %s.", len(films), data
    )
    links = kgdgl.CompGCN(dim=64, epochs=12, device=args.device).fit(
        data / "triples.tsv", out=folder / "links"
    )
    recommender = kgdgl.KGCN(dim=64, epochs=16, device=args.device)
    recommender.fit(data / "clicks.csv", data / "triples.tsv", out=folder / "recommender")
    if args.format == "table":
        _tell(links, recommender, films, data, args)
    else:
        print_object(
            {"links": links.metrics, "recommender": recommender.metrics, "folder": str(folder)}, args
        )
    log.info("\nEach model's folder has a report.html. To ask for yourself:")
    log.info("  kgdgl recommend %s --user viewer-002", shlex.quote(str(folder / "recommender")))


def _tell(links: Any, recommender: Any, films: "pd.DataFrame", data: Path, args: Arguments) -> None:
    import pandas as pd

    from kgdgl.report.figures import comparison

    facts = films[["item", "genre", "studio", "themes"]]
    clicks = pd.read_csv(data / "clicks.csv").query("user == @_VIEWER")
    best = recommender.recommend([_VIEWER], k=5)
    first = best["item"].iloc[0]
    paths = recommender.explain(_VIEWER, first, k=3).query("kind == 'path'")
    sections = {
        "Link prediction (CompGCN), on held-out facts": comparison(links.metrics),
        "Studios that the catalogue leaves blank": _missing_studios(links, films),
        "Recommendation (KGCN), on held-out clicks": comparison(recommender.metrics).query(
            "metric in ('auc', 'recall@10', 'ndcg@10')"
        ),
        f"What {_VIEWER} watched last": clicks[["item"]].tail(5).merge(facts),
        f"Recommended to {_VIEWER}": best[["item", "score"]].merge(facts),
        f"Why {first}: what it shares with films that they liked": paths[["relation", "entity", "liked"]],
    }
    for title, rows in sections.items():
        print(f"\n{title}\n{'-' * len(title)}")
        print_rows([rows], args)


def _missing_studios(links: Any, films: "pd.DataFrame") -> "pd.DataFrame":
    blank = films[films["studio"].isna()].head(5)
    guesses = [links.predict(head=film, relation="studio", k=1)["tail"].iloc[0] for film in blank["item"]]
    return blank[["item"]].assign(predicted=guesses, planted=blank["planted_studio"])
