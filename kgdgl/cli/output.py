"""Results on standard output, or in the file that --output names."""

import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from kgdgl.cli.messages import is_first_process, log
from kgdgl.cli.parser import Arguments
from kgdgl.report.safe_text import cell

if TYPE_CHECKING:
    import pandas as pd


def print_rows(batches: "Iterable[pd.DataFrame]", args: Arguments) -> None:
    """Write each batch of rows as it comes."""
    from kgdgl.report.row_writers import save_rows, write_rows

    if not is_first_process():
        return
    if getattr(args, "output", None):
        save_rows(batches, args.output)
        log.info("Wrote %s.", args.output)
    else:
        write_rows(batches, args.format, sys.stdout)


def print_object(values: Mapping[str, Any], args: Arguments) -> None:
    """Print named values, nested or not: a JSON object, one CSV row, or a line each."""
    import pandas as pd

    from kgdgl.report.figures import flattened
    from kgdgl.report.row_writers import json_text

    if not is_first_process():
        return
    if args.format == "json":
        print(json_text(values))
    elif args.format == "csv":
        print_rows([pd.DataFrame([flattened(values)])], args)
    else:
        lines = {cell(name): cell(value) for name, value in flattened(values).items() if cell(value)}
        width = max(map(len, lines), default=0)
        sys.stdout.writelines(f"{name:{width}}  {value}\n" for name, value in lines.items())


def print_metrics(metrics: Mapping[str, Any], args: Arguments) -> None:
    """Like `print_object`, but a table sets each figure beside the baseline's."""
    from kgdgl.report.figures import by_query, circumstances, comparison, with_named_ends

    compared = comparison(metrics)
    if args.format != "table" or compared.empty:
        print_object(metrics if args.format == "json" else with_named_ends(metrics), args)
    elif is_first_process():
        print_object(circumstances(metrics), args)
        for table in compared, by_query(metrics):
            if not table.empty:
                print()
                print_rows([table], args)
