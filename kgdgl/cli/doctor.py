"""kgdgl doctor: what is installed, and whether the kernels are right on this machine."""

from kgdgl.cli.flags import add_device, add_format
from kgdgl.cli.messages import log
from kgdgl.cli.output import print_object, print_rows
from kgdgl.cli.parser import Arguments, Commands


def add(commands: Commands) -> None:
    parser = commands.add("doctor", "Show versions and back ends, and check every kernel.", run)
    add_device(parser)
    add_format(parser)


def run(args: Arguments) -> None:
    import pandas as pd

    from kgdgl.doctor.comparisons import checks
    from kgdgl.doctor.installation import backend_states, device_name, versions
    from kgdgl.ops import backend
    from kgdgl.training.machine import resolve_device

    device = resolve_device(args.device)
    facts = {
        **versions(),
        "device": device_name(device),
        "backend": backend(device),
        "found": backend_states(),
    }
    if args.format == "table":
        print_object(facts, args)
        print()
    results = checks(device)
    if args.format == "json":
        print_object({**facts, "checks": [vars(check) for check in results]}, args)
    else:
        rows = pd.DataFrame(results)
        print_rows([rows.assign(error=rows["error"].map("{:.1e}".format))], args)
    if failed := sum(check.failed for check in results):
        log.error("%d of %d checks failed on %s: do not trust its results.", failed, len(results), device)
        raise SystemExit(1)
