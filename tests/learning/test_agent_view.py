from dataclasses import replace

import numpy as np
import pytest

from controllers.learned_pilot import LearnedPilot
from kiang.agent_view import add_agent_view
from kiang.assembly import assemble
from kiang.training.encoders import make_encoder
from kiang.training.job import Job
from parts import channels
from parts.recordings.reader import open_recording
from sim_bridge.builtin.simulator import Simulator
from srl.encoder import Encoder
from tests.pilots import untrained_pilot_file

STRANGE = range(10, 30)


class GlitchingCamera(Simulator):
    def observe(self):
        seen = super().observe()
        if round(seen.time[0] * 20) not in STRANGE:
            return seen
        stripes = np.zeros_like(seen.frame)
        stripes[:, :, np.arange(160) // 10 % 2 == 0] = (255, 255, 255)
        return replace(seen, frame=stripes)


@pytest.fixture
def pilot_file(tmp_path):
    return untrained_pilot_file(tmp_path / "p.pilot")


def drive(pilot_file, frames, folder=None):
    vehicle = assemble(GlitchingCamera(), LearnedPilot.load(pilot_file))
    view = add_agent_view(vehicle, folder)
    vehicle.channels[channels.WATCHED] = folder is None
    vehicle.start(max_loop_count=frames)
    return view, vehicle.channels[channels.DECODED]


def test_only_a_badly_reconstructed_frame_gets_a_red_border(pilot_file):
    (calm, familiar), (alarmed, strange) = drive(pilot_file, STRANGE.start), drive(pilot_file, STRANGE.start + 1)
    assert familiar[0, 0].tolist() != strange[0, 0].tolist() == [255, 40, 40]
    assert calm.advice() is None
    assert "1 of 11 frames" in alarmed.advice()
    assert "--save-unfamiliar" in alarmed.advice()


def test_flagged_frames_are_saved_and_the_encoder_can_learn_them(pilot_file, tmp_path):
    view, _ = drive(pilot_file, STRANGE.stop, tmp_path / "odd")
    saved = open_recording(tmp_path / "odd")
    assert len(saved) == len(STRANGE)
    assert f"--data {tmp_path / 'odd'}" in view.advice()

    before = Encoder.load(pilot_file)
    after = Encoder.load(
        make_encoder(Job(tmp_path / "new.encoder", steps=60, start=pilot_file), [tmp_path / "odd"]).path
    )
    frame = before.shape.view.fit(saved.frame(0))[None]
    errors = [np.abs(each.decode(each.graph(frame)[0])[0] - frame.astype(float)).mean() for each in (before, after)]
    assert errors[1] < errors[0]
    assert after.speaks_like(before)
