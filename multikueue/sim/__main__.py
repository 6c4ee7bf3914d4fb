"""`python -m multikueue.sim`: run many seeds, or tell the story of one."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from typing import Annotated

import typer

from multikueue.sim.checks.findings import Finding
from multikueue.sim.simulation import shrink, simulate

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.command()
def run(
    seeds: Annotated[int, typer.Argument(min=1)],
    first: int = 0,
    processes: Annotated[
        int | None, typer.Option(min=1, help="One for each core if unset.")
    ] = None,
) -> None:
    """Run so many seeds, and print the first finding of each that fails."""
    numbers, kinds = range(first, first + seeds), Counter[str]()
    with ProcessPoolExecutor(processes) as pool:
        for seed, findings in zip(numbers, pool.map(_findings, numbers, chunksize=10), strict=True):
            if findings:
                kinds[findings[0].kind] += 1
                print(f"seed {seed}: {findings[0]}", flush=True)
    for kind, count in kinds.most_common():
        print(f"{count:6}  {kind}")
    print(f"{seeds - kinds.total()} of {seeds} seeds passed")
    raise typer.Exit(bool(kinds))


@app.command()
def replay(
    seed: int,
    short: Annotated[
        bool, typer.Option(help="Leave out all that its failure does not need.")
    ] = False,
) -> None:
    """Print what happens under one seed."""
    outcome = shrink(seed) if short else simulate(seed)
    print(*outcome.story, sep="\n")
    raise typer.Exit(bool(outcome.findings))


def _findings(seed: int) -> list[Finding]:
    return simulate(seed).findings


if __name__ == "__main__":
    app()
