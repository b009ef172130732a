"""The lines of the table, and their Markdown."""

import statistics
from dataclasses import dataclass

from harness import Results

OURS, LIMIT_PREFIX = "feederd", "bare "
HEADER = "| Work | feederd | Others, best first | Limit |\n|---|---|---|---|"


@dataclass
class Line:
    label: str
    results: Results
    key: str
    unit: float = 1
    more_is_better: bool = True
    chart: str | None = None
    """Its title in the chart, if it is drawn there."""

    def values(self, name: str) -> list[float]:
        rounds = self.results[name]
        if isinstance(rounds, str):
            return []
        return [figures[self.key] / self.unit for figures in rounds if self.key in figures]

    def median(self, name: str) -> float:
        return statistics.median(self.values(name))

    def lead(self, name: str) -> float:
        """How many times better feederd is."""
        ratio = self.median(OURS) / self.median(name)
        return ratio if self.more_is_better else 1 / ratio

    @property
    def limits(self) -> list[str]:
        return [
            name for name in self.results if name.startswith(LIMIT_PREFIX) and self.values(name)
        ]

    @property
    def peers(self) -> list[str]:
        measured = [name for name in self.results if self.values(name)]
        return sorted((n for n in measured if n not in (OURS, *self.limits)), key=self.lead)

    def spread(self, name: str) -> str:
        values = self.values(name)
        ends = f" ({number(min(values))}-{number(max(values))})" if len(values) > 1 else ""
        return number(self.median(name)) + ends

    def __str__(self) -> str:
        peers = [
            f"{name} {self.spread(name)}: **{number(self.lead(name))}x**" for name in self.peers
        ]
        peers += [f"{name}: {why}" for name, why in self.results.items() if isinstance(why, str)]
        limits = [f"{name} {self.spread(name)}: **{self.lead(name):.0%}**" for name in self.limits]
        return f"| {self.label} | {self.spread(OURS)} | {'<br>'.join(peers)} | {''.join(limits)} |"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"
