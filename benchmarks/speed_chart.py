"""Draws the README's chart."""

import statistics
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

OURS, THEIRS, INK = "#d1242f", "#9aa4af", "#1f2328"


def draw(speeds: dict[tuple[str, str, str], float], path: Path) -> None:
    by_case: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for (case, tool, _), speed in speeds.items():
        by_case[case][tool].append(speed)
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    figure.suptitle("Tokenizing on one core, in MB/s (harmonic mean of three corpora)", color=INK)
    panels = figure.subplots(2, (len(by_case) + 1) // 2, squeeze=False).ravel()
    for panel in panels[len(by_case) :]:
        panel.remove()
    for panel, (case, tools) in zip(panels, by_case.items(), strict=False):
        means = {tool: statistics.harmonic_mean(values) for tool, values in tools.items()}
        names = sorted(means, key=means.__getitem__)
        colours = [OURS if name == "kerastok" else THEIRS for name in names]
        bars = panel.barh(names, [means[name] for name in names], color=colours)
        panel.bar_label(bars, fmt=lambda x: f"{x:.0f}" if x >= 10 else f"{x:.2g}", padding=3)
        panel.set_title(case, loc="left", fontweight="bold", color=INK)
        panel.set_xticks([])
        panel.margins(x=0.15)
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
    figure.savefig(path, dpi=110)
