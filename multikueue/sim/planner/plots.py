"""A comparison as one picture. Only this module needs the extra `plots`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from multikueue.sim.planner.comparison import Candidate, Comparison
from multikueue.sim.planner.report import SIZES, Series, Summary, Waits

_HOUR, _DAY = 3600, 86400
_STYLE: Any = {
    "text.parse_math": False,  # a team's or a folder's name is not TeX
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": "0.9",
}


def draw(comparison: Comparison, path: Path) -> None:
    """The path's suffix gives the format."""
    candidates, traces = comparison.candidates, comparison.traces
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(13, 13), layout="constrained")
        (shares, held), (costs, waiting), sizes, teams = figure.subplots(4, 2)
        _shares(shares, candidates)
        _bars(costs, "Cost", candidates, lambda each: {"": each.cost})
        _lines(held, "Accelerators held", candidates, lambda series: series.held)
        _lines(waiting, "Jobs waiting", candidates, lambda series: series.waiting)
        _waits(sizes, "accelerators in the job", candidates, _by_size)
        _waits(teams, "team", candidates, lambda each: each.by_team)
        labels = [each.label for each in candidates]
        figure.legend(shares.containers, labels, loc="outside lower center", ncols=5, frameon=False)
        over = f"; bars are means over {len(traces)} seeds" if traces[1:] else ""
        figure.suptitle(f"Simulated: {traces[0].source}{over}")
        figure.savefig(path)


def _by_size(summary: Summary) -> dict[str, Waits]:
    return {name: summary.by_size[name] for name in SIZES if name in summary.by_size}


def _shares(axes: Axes, candidates: Sequence[Candidate]) -> None:
    def percentages(each: Summary) -> dict[str, float]:
        shares = {"utilisation": each.utilisation, "useful": each.useful, "lost": each.lost}
        return {name: 100 * share for name, share in shares.items() if share is not None}

    _bars(axes, "Accelerator time, %", candidates, percentages)


def _waits(
    pair: Sequence[Axes],
    by: str,
    candidates: Sequence[Candidate],
    groups: Callable[[Summary], dict[str, Waits]],
) -> None:
    def means(each: Summary) -> dict[str, float]:
        return {name: waits.mean / _HOUR for name, waits in groups(each).items()}

    def tails(each: Summary) -> dict[str, float]:
        return {name: waits.p95 / _HOUR for name, waits in groups(each).items()}

    _bars(pair[0], f"Mean wait by {by}, hours", candidates, means)
    _bars(pair[1], f"p95 wait by {by}, hours", candidates, tails)


def _bars(
    axes: Axes,
    title: str,
    candidates: Sequence[Candidate],
    values: Callable[[Summary], dict[str, float]],
) -> None:
    heights = [values(each.mean) for each in candidates]
    names = list(dict.fromkeys(name for each in heights for name in each))
    width = 0.8 / len(candidates)
    for index, each in enumerate(heights):
        places = [names.index(name) - 0.4 + width * (index + 0.5) for name in each]
        bars = axes.bar(places, list(each.values()), width, color=f"C{index}")
        if len(names) * len(candidates) <= 25:
            axes.bar_label(bars, fmt=lambda x: f"{x:,.{int(x < 10)}f}", fontsize=7)
    axes.set_xticks(range(len(names)), names, rotation=90 if len(names) > 8 else 0)
    axes.set(title=title, xlim=(-0.6, len(names) - 0.4))
    axes.grid(axis="y")


def _lines(
    axes: Axes, title: str, candidates: Sequence[Candidate], values: Callable[[Series], list[float]]
) -> None:
    first = [each.replays[0].series for each in candidates]
    is_long = max(series.step * len(series.held) for series in first) > 3 * _DAY
    for index, series in enumerate(first):
        step = series.step / (_DAY if is_long else _HOUR)
        times = [step * (n + 0.5) for n in range(len(series.held))]
        axes.plot(times, values(series), color=f"C{index}", linewidth=1, zorder=len(first) - index)
    axes.set(title=title, xlabel="days" if is_long else "hours", xlim=0, ylim=0)
    axes.grid(axis="y")
