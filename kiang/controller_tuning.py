"""Tunes PID or MPC for a world given by name."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from calibration.gain_search import Arena, LapByLap, ManyCars, Search
from calibration.lap_trial import Aims, Runs
from controllers.tracking.gains import Source
from controllers.tracking.pilot import TrackingPilot, behind_an_encoder
from kiang.pilots import load_pilot
from kiang.training.job import short_name
from kiang.worlds import WorldRequest, is_built_in, open_world, world_kind
from vehicle.errors import KiangError
from vehicle.progress import progress_bar
from vehicle.world import World

if TYPE_CHECKING:
    from sim_bridge.builtin.simulator import Simulator

_CANDIDATES = 16
_OUTSIDE_CANDIDATES, _OUTSIDE_ROUNDS = 6, 5


def controller(kind: str, overrides: Sequence[str] = (), start: str | None = None) -> TrackingPilot:
    """The pilot `start`, or else the built-in one of this kind, with assignments such as `camera.cut=2`."""
    pilot = load_pilot(start or kind)
    if not isinstance(pilot, TrackingPilot) or pilot.kind != kind:
        raise KiangError(f"{start} is not a {kind} pilot")
    return pilot.changed(overrides)


@contextmanager
def proving_ground(pilot: TrackingPilot, name: str, request: WorldRequest, cars: int) -> Iterator[tuple[World, Source]]:
    """The world to tune in, which never has the unseen loops, and which set of gains the pilot uses there."""
    camera = pilot.settings.lane == "camera"
    built_in = is_built_in(name)
    if world_kind(name).physical:
        raise KiangError(
            "tune for the physical car in the simulator, which car.toml makes like it: --world sim --camera"
        )
    request = replace(request, cars=cars if built_in else 1, purpose="validate", view=pilot.view, rays=False)
    request = replace(request, frames=camera or not built_in)
    if camera and built_in:
        with open_world(name, replace(request, cars=1)) as probe:
            request = replace(request, car=behind_an_encoder(probe.info.car))
    with open_world(name, request) as world:
        if world.info.physical:
            raise KiangError(f"{name} is a physical car; tune for it with --world sim --camera")
        pilot.start(world.info)
        source = pilot.source_in(world.observe())
        world.act(np.zeros((world.info.cars, 2), np.float32))
        yield world, source


def score(pilot: TrackingPilot, name: str, request: WorldRequest, episodes: int = 32) -> Runs:
    """Its runs under `request.seed`. Their `cost` is what `tune_controller` minimises."""
    with proving_ground(pilot, name, request, episodes) as (world, source):
        [runs] = _arena(world, pilot, name).compare([pilot.settings.gains(source)], request.seed)
    pilot.try_out(None)
    return runs


def tune_controller(
    pilot: TrackingPilot, name: str, request: WorldRequest, aims: Aims, effort: float = 1.0
) -> dict[str, Any]:
    """Changes the gains that `pilot` uses in this world. Returns what `kiang calibrate pid --json` prints."""
    built_in = is_built_in(name)
    rounds, episodes = pilot.search_work[pilot.settings.lane == "camera"]
    candidates, rounds = (_CANDIDATES, rounds) if built_in else (_OUTSIDE_CANDIDATES, _OUTSIDE_ROUNDS)
    deeper = min(max(effort**0.5, 0.25), 16) if built_in else 1  # more effort is shared between episodes and rounds
    episodes = max(round(episodes * deeper), 1)
    rounds = max(round(rounds * effort / deeper), 1)
    with (
        proving_ground(pilot, name, request, candidates * episodes) as (world, source),
        progress_bar(f"Tuning the {source} gains", rounds + 2) as bar,
    ):
        start, arena = pilot.settings.gains(source), _arena(world, pilot, name, lambda: bar.update(0))
        if not built_in:  # where a reset leaves the car rolling, only the first lap would start from rest
            arena.compare([start], request.seed)
        search = Search(arena, start, pilot.settings.tuned(source), aims, request.seed)
        for number in range(rounds):
            search.improve(candidates, number / rounds)
            bar.update()
        best, before, after = search.choose(bar.update)
    pilot.try_out(None)
    pilot.settings = pilot.settings.model_copy(update={source: best})
    result = {"world": name, "source": source, **aims.model_dump(), "before": before.summary(aims)}
    result["after"] = after.summary(aims)
    pilot.made = {
        "tuned": result | {"world": short_name(name), "seed": request.seed, "car": world.info.car.model_dump()}
    }
    return result | {"gains": {key: [value, getattr(best, key)] for key, value in start if value != getattr(best, key)}}


def describe(result: dict[str, Any]) -> str:
    before, after = result["before"], result["after"]
    rows = [
        ("", "before", "after"),
        *(
            (label, layout.format_map(before), layout.format_map(after))
            for label, layout in {
                "Speed, m/s": "{mean_speed:.2f}",
                "Clean runs": "{clean} of {episodes}",
                f"Within the {result['margin']:.0%} margin": "{within_margin} of {episodes}",
                f"Steering change (aim {result['smoothness']:g})": "{mean_abs_steering_change:.3f}",
            }.items()
        ),
        *((f"{result['source']}.{name}", f"{old:g}", f"{new:g}") for name, (old, new) in result["gains"].items()),
    ]
    lines = [f"{label:<32}{old:>12}{new:>12}" for label, old, new in rows]
    if not result["gains"]:
        lines.append("Nothing beat the gains that it started with, so they are kept.")
    if result["source"] != "camera":
        lines.append("A physical car drives by the camera gains, which are unchanged: tune those with --camera.")
    if after["clean"] < 0.9 * after["episodes"]:
        lines.append("Warning: it still leaves the lane often. Try a wider --margin, or more --effort.")
    return "\n".join(lines)


def _arena(world: World, pilot: TrackingPilot, name: str, on_step: Callable[[], object] = lambda: None) -> Arena:
    return ManyCars(cast("Simulator", world), pilot, on_step) if is_built_in(name) else LapByLap(world, pilot, on_step)
