"""Draws the README's chart, with a panel of bars for each table line that has a chart_title."""

import math
from pathlib import Path

from matplotlib import pyplot

from report import FEEDERD, Line, format_number

COLUMNS = 3
FEEDERD_COLOR = "#0b6bcb"
PEER_COLOR = "#b4bcc6"


def draw(lines: list[Line], caption: str, path: Path) -> None:
    drawn = [line for line in lines if line.chart_title]
    if not drawn:
        return
    # With a fixed salt, and no date below, the same figures give the same file.
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    rows = math.ceil(len(drawn) / COLUMNS)
    figure, panels = pyplot.subplots(
        rows, COLUMNS, figsize=(10, 1.6 * rows + 0.3), layout="constrained", squeeze=False
    )
    for panel in panels.flat[len(drawn) :]:
        panel.set_visible(False)
    for panel, line in zip(panels.flat, drawn, strict=False):
        peers = [name for name in line.peers if not name.startswith(FEEDERD)]
        names = [FEEDERD, *peers]
        medians = [line.median(name) for name in names]
        bars = panel.barh(names, medians, color=[FEEDERD_COLOR] + [PEER_COLOR] * len(peers))
        panel.bar_label(bars, [format_number(median) for median in medians], padding=3)
        panel.set_title(line.chart_title, loc="left", fontsize=9, fontweight="bold")
        panel.set(xlim=(0, 1.22 * max(medians)), xticks=[])
        panel.invert_yaxis()
        panel.tick_params(length=0)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel(caption, fontsize=9)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
