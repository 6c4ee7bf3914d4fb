"""The table and the files that `simulate` writes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

from multikueue.cli.client import terminal
from multikueue.cli.client.terminal import Cell, Columns
from multikueue.cli.formats import Format
from multikueue.cli.text import counted
from multikueue.model.durations import format_duration
from multikueue.model.errors import Problem
from multikueue.sim.planner.comparison import Comparison
from multikueue.sim.planner.report import SIZES, Summary, Waits
from multikueue.sim.planner.traces.csv_file import write_jobs
from multikueue.sim.planner.traces.trace import Trace

_PICTURES = (".png", ".svg", ".pdf")


def save(traces: Sequence[Trace], path: Path, source: Path | None) -> None:
    if len(traces) > 1:
        raise Problem("--save-trace takes one seed")
    if source and path.exists() and path.samefile(source):
        raise Problem(f"--save-trace would overwrite the trace {source}")
    with _writing(path), path.open("w", encoding="utf-8", newline="") as file:
        write_jobs(traces[0], file)


def plotter(path: Path | None) -> Callable[[Comparison], None]:
    """It refuses now what it could not do once the replays are over."""
    if path is None:
        return lambda _: None
    if path.suffix.lower() not in _PICTURES:
        raise Problem(f"--plots: {path} must end in {', '.join(_PICTURES)}")
    if not path.absolute().parent.is_dir():
        raise Problem(f"--plots: there is no folder {path.parent}")
    if find_spec("matplotlib") is None:
        raise Problem("--plots needs Matplotlib: install multikueue with its extra, `.[plots]`")

    def plot(comparison: Comparison) -> None:
        from multikueue.sim.planner.plots import draw

        with _writing(path):
            draw(comparison, path)

    return plot


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}") from error


def show(comparison: Comparison, output: Format) -> None:
    if output is Format.JSON:
        terminal.show_json(comparison)
    else:
        columns = Columns(right=range(1, len(comparison.candidates) + 1))
        terminal.show(
            [*map(terminal.line, _preamble(comparison)), *columns.lines([*_rows(comparison)])]
        )
    for trace in comparison.traces:
        for note in trace.notes:
            terminal.note(f"{trace.source}: {note}")
    for each in comparison.candidates:
        if why := next(filter(None, (replay.why_unfinished for replay in each.replays)), None):
            terminal.note(f"{each.label}: the waits leave out unfinished jobs. The first is {why}")
    if any(each.mean.cost for each in comparison.candidates):
        for each in (each for each in comparison.candidates if each.mean.unpriced_hours):
            share = _percent(each.mean.unpriced_hours / each.mean.accelerator_hours)
            terminal.note(f"{each.label}: {share} of the accelerator-hours have no price.")


def _preamble(comparison: Comparison) -> Iterator[str]:
    traces, model = comparison.traces, comparison.assumptions
    jobs, span = round(fmean(t.jobs for t in traces)), _time(fmean(t.span for t in traces))
    more = f" and {len(traces) - 1} more, averaged" if traces[1:] else ""
    yield f"Simulated: {traces[0].source}{more}. {counted(jobs, 'job')} over {span}."
    said = (f"{name} {'never' if x is None else format_duration(x)}" for name, x in model.items())
    yield f"Assumed: {', '.join(said)}."
    yield ""


def _rows(comparison: Comparison) -> Iterator[list[Cell]]:
    means = [each.mean for each in comparison.candidates]

    def row(name: str, cell: Callable[[Summary], str]) -> list[Cell]:
        return [name, *map(cell, means)]

    def heading(name: str) -> list[list[Cell]]:
        return [[], terminal.headings(name)]

    yield terminal.headings("", *(each.label for each in comparison.candidates))
    yield row("Accelerators", lambda s: f"{s.accelerators:,.0f}")
    yield row("Measured over", lambda s: f"{_time(s.measured_from)} to {_time(s.measured_to)}")
    yield row("Utilisation", lambda s: _percent(s.utilisation))
    yield row("Useful work", lambda s: _percent(s.useful))
    yield row("In one ideal pool", lambda s: _percent(s.ideal))
    yield row("Lost to preemption", lambda s: _percent(s.lost))
    yield row("Preemptions", lambda s: f"{s.preemptions:,.0f}")
    yield row("Fairness", lambda s: "-" if s.fairness is None else f"{s.fairness:.2f}")
    yield row("Cost", lambda s: f"{s.cost:,.0f}" if s.cost else "-")
    yield row("Unfinished jobs", lambda s: f"{s.unfinished:,.{int(bool(s.unfinished % 1))}f}")
    yield from heading("WAIT, MEAN / P95")
    yield row("All jobs", lambda s: _waits(s.wait))
    for size in (size for size in SIZES if any(size in s.by_size for s in means)):
        name = f"{size} accelerator{'s' * (size != '1')}"
        yield [name, *(_waits(s.by_size.get(size)) for s in means)]
    for team in sorted({team for s in means for team in s.by_team}):
        yield [f"Team {team}", *(_waits(s.by_team.get(team)) for s in means)]
    yield from heading("UTILISATION")
    for cluster in dict.fromkeys(name for s in means for name in s.by_cluster):
        yield [f"Cluster {cluster}", *(_percent(s.by_cluster.get(cluster)) for s in means)]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _waits(waits: Waits | None) -> str:
    return f"{_time(waits.mean)} / {_time(waits.p95):>5}" if waits else "-"


def _time(seconds: float) -> str:
    """In one unit, so that a column is easy to compare."""
    if seconds < 3570:
        return f"{seconds:.0f}s" if seconds < 59.5 else f"{seconds / 60:.0f}m"
    return f"{seconds / 3600:.1f}h" if seconds < 99.95 * 3600 else f"{seconds / 86400:.1f}d"
