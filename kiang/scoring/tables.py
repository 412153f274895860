"""Comparisons and races as text, which is also a Markdown table."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from kiang.racing import Standing


def comparison_table(results: Sequence[Mapping[str, Any]]) -> str:
    return _table(
        [
            {
                "Pilot": row["name"],
                "Clean": None if row["clean"] is None else f"{row['clean']} of {row['episodes']}",
                "Failed": _figure(row["failed"], "{}"),
                "Median lap": _figure(statistics.median(row["lap_times"]) if row["lap_times"] else None, "{:.2f} s"),
                "Best lap": _figure(min(row["lap_times"], default=None), "{:.2f} s"),
                "Over ideal": _figure(row.get("lap_over_ideal"), "{:.2f}x"),
                "Speed": _figure(row["mean_speed"], "{:.2f} m/s"),
                "Steering change": _figure(row["mean_abs_steering_change"], "{:.3f}"),
                "Return": _figure(row["mean_return"], "{:.1f}"),
            }
            for row in results
        ]
    )


def race_table(standings: Sequence[Standing]) -> str:
    return _table(
        [
            {
                "Pilot": standing.name,
                "Place": str(place),
                "Laps": str(standing.laps),
                "Time": _figure(standing.finish_time, "{:.2f} s") or f"{max(standing.metres, 0):.0f} m, unfinished",
                "Best lap": _figure(standing.best_lap, "{:.2f} s"),
                "Contacts": str(standing.contacts),
                "Rescues": str(standing.rescues),
            }
            for place, standing in enumerate(standings, 1)
        ]
    )


def _figure(value: float | None, layout: str) -> str | None:
    return None if value is None else layout.format(value)


def _table(rows: Sequence[Mapping[str, str | None]]) -> str:
    """Names to the left and figures to the right. A column with nothing in it is left out."""
    columns: list[list[str]] = []
    for heading in rows[0]:
        if any(row[heading] for row in rows):
            cells = [(row[heading] or "-").replace("|", r"\|") for row in rows]
            width, align = max(map(len, [heading, *cells])), str.rjust if columns else str.ljust
            columns.append([align(cell, width) for cell in (heading, "-" * width, *cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
