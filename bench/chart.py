"""The README's chart: a panel of bars for each line of the table that has a title for it."""

from pathlib import Path

from matplotlib import pyplot

from report import OURS, Line, number

COLUMNS = 3


def draw(lines: list[Line], caption: str, path: Path) -> None:
    drawn = [line for line in lines if line.chart]
    if not drawn:
        return
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    rows = -(-len(drawn) // COLUMNS)
    figure, panels = pyplot.subplots(
        rows, COLUMNS, figsize=(10, 1.6 * rows + 0.3), layout="constrained", squeeze=False
    )
    for panel in panels.flat[len(drawn) :]:
        panel.set_visible(False)
    for panel, line in zip(panels.flat, drawn, strict=False):
        names = [OURS, *line.peers]
        medians = [line.median(name) for name in names]
        bars = panel.barh(names, medians, color=["#0b6bcb"] + ["#b4bcc6"] * len(line.peers))
        panel.bar_label(bars, [number(median) for median in medians], padding=3)
        panel.set_title(line.chart, loc="left", fontsize=9, fontweight="bold")
        panel.set(xlim=(0, 1.22 * max(medians)), xticks=[])
        panel.invert_yaxis()
        panel.tick_params(length=0)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel(caption, fontsize=9)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
