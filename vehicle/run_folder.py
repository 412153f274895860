"""Where a long job keeps what is not yet its result."""

from pathlib import Path


def run_folder(out: Path) -> Path:
    """Where the logs, pictures and checkpoint of the run that makes `out` are kept."""
    return out.with_name(out.name + ".run")


def unfinished(out: Path) -> Path:
    """Where an interrupted run leaves its result, rather than replace an earlier one at `out`."""
    return run_folder(out) / f"unfinished{out.suffix}"
