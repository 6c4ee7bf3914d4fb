"""`python -m multikueue.sim`: run many seeds, or tell the story of one."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import click

from multikueue.sim.checks.findings import Finding
from multikueue.sim.simulation import shrink, simulate

app = click.Group()


@app.command()
@click.argument("seeds", type=click.IntRange(min=1))
@click.option("--first", default=0, help="The seed to begin with.")
@click.option("--processes", type=click.IntRange(min=1), help="One for each core if unset.")
def run(seeds: int, first: int, processes: int | None) -> None:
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
    sys.exit(bool(kinds))


@app.command()
@click.argument("seed", type=int)
@click.option("--short", is_flag=True, help="Leave out all that its failure does not need.")
def replay(seed: int, short: bool) -> None:
    """Print what happens under one seed."""
    outcome = shrink(seed) if short else simulate(seed)
    print(*outcome.story, sep="\n")
    sys.exit(bool(outcome.findings))


def _findings(seed: int) -> list[Finding]:
    return simulate(seed).findings


if __name__ == "__main__":
    app()
