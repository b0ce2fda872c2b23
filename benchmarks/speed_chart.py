"""Draws the README's chart."""

from pathlib import Path

OURS, THEIRS, INK = "#d1242f", "#9aa4af", "#1f2328"

Results = dict[str, dict[str, dict[str, dict[str, float]]]]  # by tokenizer, corpus, tool and figure


def draw(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 4.8), layout="constrained")
    figure.suptitle("Tokenizing 300 MB of code and prose on one core, in MB/s", color=INK)
    panels = figure.subplots(2, (len(results) + 1) // 2, squeeze=False).ravel()
    for panel in panels[len(results) :]:
        panel.remove()
    for panel, (tokenizer, by_corpus) in zip(panels, results.items(), strict=False):
        speeds = {tool: figures["speed"] for tool, figures in by_corpus["large"].items()}
        names = sorted(speeds, key=speeds.__getitem__)
        colours = [OURS if name.startswith("kerastok") else THEIRS for name in names]
        bars = panel.barh(names, [speeds[name] for name in names], color=colours)
        panel.bar_label(bars, fmt=lambda x: f"{x:.0f}" if x >= 10 else f"{x:.2g}", padding=3)
        panel.set_title(tokenizer, loc="left", fontweight="bold", color=INK)
        panel.set_xticks([])
        panel.margins(x=0.2)
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
    figure.savefig(path, dpi=100)
