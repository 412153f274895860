"""Adds the agent's view to a vehicle loop."""

from pathlib import Path

from kiang.assembly import MOMENT, Drive
from parts import channels
from parts.agent_view import AgentView
from parts.recordings.recorder import Recorder


def add_agent_view(drive: Drive, save_unfamiliar: Path | None = None) -> AgentView:
    """Flagged frames go in a tub at `save_unfamiliar`, which `kiang train encoder` can learn from.

    Without that, frames are decoded only while someone is watching.
    """
    controls = drive.controls
    recorder = Recorder(save_unfamiliar, controls.world) if save_unfamiliar else None
    view = AgentView(controls, recorder)
    condition = None if recorder else channels.WATCHED
    outputs = [channels.DECODED, channels.ROAD, channels.UNFAMILIAR]
    drive.add(view, [channels.PERCEPT], outputs, run_condition=condition)
    if recorder:
        drive.add(recorder, [*MOMENT, channels.UNFAMILIAR, channels.OBSERVATION])
    return view
