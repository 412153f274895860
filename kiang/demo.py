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
from vehicle.errors import KiangError, WorldEnded
from vehicle.world import Observation

ENCODER_STEPS, POLICY_STEPS = 2200, 250_000
_LAPS, _LONGEST_DRIVE = 3, 45.0


def run_demo(folder: Path, seed: int, effort: float = 1.0) -> dict[str, Any]:
    """`effort` scales the amount of training."""
    started = time.monotonic()
    say("1/3  Teaching a VAE to see the lane, on random tracks in the simulator")
    encoder = _finished(make_encoder(Job(folder / "demo.encoder", seed, max(round(effort * ENCODER_STEPS), 1))))
    say("2/3  Learning to drive on its latents, with SAC")
    job = Job(folder / "demo.pilot", seed, max(round(effort * POLICY_STEPS), 1))
    pilot = _finished(make_pilot(job, "sim", encoder, fresh=True))
    say("3/3  Driving a track that it has never seen, in the vehicle loop")
    drive = film_drive(LearnedPilot.load(pilot), seed, folder / "demo.webm")
    return {"pilot": str(pilot), **drive, "seconds": round(time.monotonic() - started, 1)}


def film_drive(pilot: LearnedPilot, seed: int, video: Path) -> dict[str, Any]:
    """A few laps of one unseen loop, from whole camera frames. It ends early if the car leaves the lane."""
    world, film = Simulator(seed=seed), LapFilm(pilot.encoder)
    vehicle = assemble(world, pilot, put_back=False)
    vehicle.add(film, inputs=[channels.OBSERVATION, channels.PERCEPT])
    flag = _Flag()
    vehicle.add(flag, inputs=[channels.OBSERVATION])
    vehicle.start(seconds=_LONGEST_DRIVE)
    film.write(video, world.track(), world.info.rate_hz)
    return {
        "video": str(video),
        "track_metres": round(world.track().length, 1),
        "lap_times": flag.lap_times,
        "left_the_lane": flag.crashed,
    }


class _Flag:
    """A part that times the laps and ends the drive."""

    def __init__(self) -> None:
        self.lap_times: list[float] = []
        self.crashed = False

    def run(self, observation: Observation) -> None:
        self.crashed = bool(observation.need("crashed")[0])
        if observation.need("laps")[0] > len(self.lap_times):
            self.lap_times.append(round(float(observation.need("lap_time")[0]), 2))
        if self.crashed or len(self.lap_times) == _LAPS:
            raise WorldEnded


def _finished(trained: Trained) -> Path:
    if trained.interrupted:
        raise KiangError(f"the demo was interrupted; what it had learned is in {trained.path}")
    return trained.path
