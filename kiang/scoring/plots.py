"""A comparison as one figure: reliability and lap times over all episodes, and the paths and speeds of one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kiang.scoring.comparison import Row
from sim_bridge.builtin.paints import paint_of
from sim_bridge.tracks.track import Track
from vehicle.files import replacing

_IDEAL: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 0.9, "label": "racing line", "zorder": 3}


def plot_comparison(rows: Sequence[Row], title: str, episode: int, out: Path) -> None:
    bars_height = 1 + 0.32 * len(rows)
    figure = Figure(figsize=(12, bars_height + 5), layout="constrained")
    grid = figure.add_gridspec(2, 1, height_ratios=(bars_height, 5))
    above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    clean, laps = above.subplots(1, 2, sharey=True)
    paths, speeds = below.subplots(1, 2)
    above.suptitle(title, parse_math=False)
    _plot_results(rows, clean, laps)
    _plot_episode(rows, paths, speeds)
    paths.set_title(f"Episode {episode}: paths, to a dot at the end", loc="left")
    speeds.set_title(f"Episode {episode}: speeds", loc="left")
    for axes in (clean, laps, paths, speeds):
        axes.spines[["top", "right"]].set_visible(False)
        if not axes.has_data():
            axes.text(0.5, 0.5, "Nothing to show", ha="center", color="grey", transform=axes.transAxes)
    with replacing(out) as temporary:
        figure.savefig(temporary, dpi=110)


def _plot_results(rows: Sequence[Row], clean: Axes, laps: Axes) -> None:
    jitter = np.random.default_rng(0)
    for number, row in enumerate(rows):
        results, colour = row.results, _colour(number)
        share = (results["clean"] or 0) / max(results["episodes"], 1)
        label = "not known" if results["clean"] is None else f"{results['clean']} of {results['episodes']}"
        clean.bar_label(clean.barh(number, share, 0.7, color=colour), [label], padding=3)
        if times := results["lap_times"]:
            laps.scatter(times, number + jitter.uniform(-0.25, 0.25, len(times)), 12, color=colour, alpha=0.6)
            laps.vlines(np.median(times), number - 0.4, number + 0.4, "black")
    clean.set_yticks(range(len(rows)), [row.name for row in rows], parse_math=False)
    for number, name in enumerate(clean.get_yticklabels()):
        name.set(color=tuple(_colour(number)), weight="bold")
    clean.set(xlim=(0, 1.2), xticks=np.linspace(0, 1, 5), ylim=(len(rows) - 0.5, -0.5))
    clean.xaxis.set_major_formatter(PercentFormatter(1))
    clean.set_title("Clean episodes", loc="left")
    laps.set_title("Clean laps and their median, in seconds", loc="left")


def _plot_episode(rows: Sequence[Row], paths: Axes, speeds: Axes) -> None:
    if traced := next((row for row in rows if row.trace.track), None):
        assert traced.trace.track
        plot_track(traced.trace.track, paths)
        if ideal := traced.ideal:
            start = int(np.argmin(np.hypot(*(ideal.points - traced.trace.moments[0].pose[:2]).T))) * ideal.closed
            paths.plot(*ideal.points.T, **_IDEAL)
            speeds.plot(
                np.linspace(0, traced.trace.track.length, len(ideal.speeds)), np.roll(ideal.speeds, -start), **_IDEAL
            )
            speeds.legend(frameon=False, loc="lower right")
    for number, row in enumerate(rows):
        moments, colour = row.trace.moments, _colour(number)
        if moments and np.isfinite(moments[0].pose[0]):
            x, y, _ = np.transpose([moment.pose for moment in moments])
            paths.plot(x, y, "o-", color=colour, linewidth=1.1, markevery=[-1], markersize=5)
        if moments and np.isfinite(moments[0].progress):
            speeds.plot([moment.progress for moment in moments], [moment.speed for moment in moments], color=colour)
    paths.set(aspect="equal", adjustable="datalim", xlabel="metres")
    speeds.set(xlabel="metres along the lane", ylabel="m/s", ylim=(0, None))
    speeds.grid(alpha=0.25)


def plot_track(track: Track, axes: Axes) -> None:
    for edge in track.edges():
        axes.plot(*(np.vstack([edge, edge[:1]]) if track.closed else edge).T, color="grey", linewidth=0.8)


def _colour(number: int) -> np.ndarray:
    return paint_of(number) / 285  # darker than in a film, for white paper
