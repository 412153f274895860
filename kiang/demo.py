"""The main job, from nothing: simulate, train an encoder and a policy, export the pilot, and drive it."""

import time
from pathlib import Path
from typing import Any

from controllers.learned_pilot import LearnedPilot
from kiang.assembly import assemble
from kiang.console import say
from kiang.lap_film import LapFilm
from kiang.training.encoders import make_encoder
from kiang.training.job import Job, Trained
from kiang.training.pilots import make_pilot
from parts import channels
from sim_bridge.builtin.simulator import Simulator
from srl.recipe import PLAIN
from vehicle.errors import KiangError, WorldEnded
from vehicle.world import Observation

POLICY_STEPS = 220_000
# A short run gives up a little speed for margin. It keeps its last policy: a half-trained one, which can win a
# validation by luck, cuts the corners of narrow lanes.
_RECIPE = ("policy.actions.max_throttle=0.8", "validations=1")
_LAPS, _LONGEST_DRIVE = 2, 40.0


def run_demo(folder: Path, seed: int, effort: float = 1.0) -> dict[str, Any]:
    """`effort` scales the amount of training."""
    started = time.monotonic()
    say("1/3  Teaching a VAE to see the lane, on random tracks in the simulator")
    encoder = _finished(make_encoder(Job(folder / "demo.encoder", seed, max(round(effort * PLAIN.steps), 1))))
    say("2/3  Learning to drive on its latents, with SAC")
    job = Job(folder / "demo.pilot", seed, max(round(effort * POLICY_STEPS), 1), overrides=_RECIPE)
    pilot = _finished(make_pilot(job, "sim", encoder, fresh=True))
    say("3/3  Driving a track that it has never seen, in the vehicle loop")
    drive = film_drive(LearnedPilot.load(pilot), seed, folder / "demo.webm")
    return {"pilot": str(pilot), **drive, "seconds": round(time.monotonic() - started, 1)}


def film_drive(pilot: LearnedPilot, seed: int, video: Path) -> dict[str, Any]:
    """Two laps of one unseen loop, from whole camera frames. It ends early if the car leaves the lane."""
    assert pilot.encoder
    world, film = Simulator(seed=seed), LapFilm(pilot.encoder)
    vehicle = assemble(world, pilot, put_back=False)
    vehicle.add(film, inputs=[channels.OBSERVATION, channels.PERCEPT])
    vehicle.add(_Flag(), inputs=[channels.OBSERVATION])
    vehicle.start(seconds=_LONGEST_DRIVE)
    film.write(video, world.track(), world.info.rate_hz)
    score = vehicle.controls.scoreboard
    return {
        "video": str(video),
        "track_metres": round(world.track().length, 1),
        "lap_times": [round(lap, 2) for lap in score.lap_times],
        "left_the_lane": score.departures > 0,
    }


class _Flag:
    """A part that ends the drive."""

    def run(self, observation: Observation) -> None:
        if observation.need("crashed")[0] or observation.need("laps")[0] == _LAPS:
            raise WorldEnded


def _finished(trained: Trained) -> Path:
    if trained.interrupted:
        raise KiangError(f"the demo was interrupted; what it had learned is in {trained.path}")
    return trained.path
