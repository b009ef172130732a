"""Turns measurements into the lines of the benchmark's Markdown table."""

import statistics
from dataclasses import dataclass

from harness import Results

FEEDERD = "feederd"
LIMIT_PREFIX = "bare "
"""A contender whose name starts with this is an upper limit, and not a loader to compare with."""
HEADER = "| Work | feederd | Others, best first | Limit |\n|---|---|---|---|"


@dataclass
class Line:
    """One line of the table: one figure, for every contender that measured it."""

    label: str
    results: Results
    figure: str
    """Which of the figures in the results this line shows."""
    unit: float = 1
    """The figure is divided by this: 1e6 gives millions, and 0.01 gives percent."""
    more_is_better: bool = True
    chart_title: str | None = None
    """The line is drawn in the chart only if it has this."""

    def values(self, name: str) -> list[float]:
        rounds = self.results[name]
        if isinstance(rounds, str):
            return []
        return [figures[self.figure] / self.unit for figures in rounds if self.figure in figures]

    def median(self, name: str) -> float:
        return statistics.median(self.values(name))

    def lead(self, name: str) -> float:
        """How many times better feederd is than the named contender."""
        ratio = self.median(FEEDERD) / self.median(name)
        return ratio if self.more_is_better else 1 / ratio

    @property
    def limits(self) -> list[str]:
        return [
            name for name in self.results if name.startswith(LIMIT_PREFIX) and self.values(name)
        ]

    @property
    def peers(self) -> list[str]:
        """The peers that have this figure, best first."""
        measured = [name for name in self.results if self.values(name)]
        peers = [name for name in measured if name not in (FEEDERD, *self.limits)]
        return sorted(peers, key=self.lead)

    def median_and_range(self, name: str) -> str:
        values = self.values(name)
        value_range = (
            f" ({format_number(min(values))}-{format_number(max(values))})"
            if len(values) > 1
            else ""
        )
        return format_number(self.median(name)) + value_range

    def machine_load(self) -> str:
        """What the whole machine did during feederd's rounds, if that was measured."""
        rounds = self.results[FEEDERD]
        if isinstance(rounds, str) or "switches" not in rounds[0]:
            return ""
        stolen, idle, switches = (
            statistics.median(figures[name] for figures in rounds)
            for name in ("stolen", "idle", "switches")
        )
        return f"<br>{stolen:.0%} stolen, {idle:.0%} idle, {switches:.2g} switches a batch"

    def __str__(self) -> str:
        peers = [
            f"{name} {self.median_and_range(name)}: **{format_number(self.lead(name))}x**"
            for name in self.peers
        ]
        peers += [f"{name}: {why}" for name, why in self.results.items() if isinstance(why, str)]
        limits = [
            f"{name} {self.median_and_range(name)}: **{self.lead(name):.0%}**"
            for name in self.limits
        ]
        ours = self.median_and_range(FEEDERD) + self.machine_load()
        cells = [self.label, ours, "<br>".join(peers), "<br>".join(limits)]
        return f"| {' | '.join(cells)} |"


def format_number(value: float) -> str:
    """Three significant digits, or a whole number from 100 up."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"
