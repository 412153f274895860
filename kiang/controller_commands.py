"""`kiang calibrate pid` and `kiang calibrate mpc`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kiang.console import PATH, effort_option, finite, json_option, preset_option, report, seed_option, set_option
from kiang.world_options import world_options
from vehicle.activity import doing

if TYPE_CHECKING:
    from kiang.worlds import WorldRequest

_CAMERA_MARGIN = 0.38  # the encoder's worst mistakes are too rare for a short search to meet


def tuning_command(kind: str) -> click.Command:
    @click.command(kind, help=f"Tune {kind.upper()} for lap time, within a safety margin and a smoothness.")
    @click.option("--world", default="sim", metavar="W", help="Where to tune. car.toml makes `sim` like your car.")
    @click.option("--out", type=PATH, default=f"{kind}.pilot", metavar="P", help="The pilot to write.")
    @click.option("--from", "start", metavar="P", help=f"The pilot to start from.  [default: {kind}]")
    @click.option("--camera", is_flag=True, help="Drive by the camera alone, as the physical car must.")
    @click.option(
        "--margin",
        type=click.FloatRange(0, 0.9),
        callback=finite,
        help=f"Share of the lane's half width to keep in hand.  [default: 0.25, or {_CAMERA_MARGIN} by the camera]",
    )
    @click.option(
        "--smoothness",
        type=click.FloatRange(0, 2, min_open=True),
        callback=finite,
        default=0.06,
        help="The most that the steering should change in 50 ms, on average.",
    )
    @click.option("--no-search", is_flag=True, help="Only write the pilot, with the changes of --preset and --set.")
    @preset_option
    @set_option
    @effort_option
    @world_options
    @seed_option
    @json_option
    @doing("Tuning")
    def command(
        world: str,
        out: Path,
        start: str | None,
        camera: bool,
        no_search: bool,
        preset: Path | None,
        overrides: tuple[str, ...],
        effort: float,
        request: "WorldRequest",
        seed: int,
        as_json: bool,
        margin: float | None,
        smoothness: float,
    ) -> None:
        from calibration.lap_trial import Aims
        from kiang.controller_tuning import controller, describe, tune_controller
        from kiang.outputs import check_output
        from kiang.preset_file import Preset

        overrides = (*(Preset.read(preset, kind).assignments if preset else ()), *overrides)
        pilot = controller(kind, [*overrides, *["lane=camera"] * camera], start)
        usual = _CAMERA_MARGIN if pilot.settings.lane == "camera" else Aims().margin
        aims = Aims(margin=usual if margin is None else margin, smoothness=smoothness)
        check_output(out, [".pilot"])
        result = {} if no_search else tune_controller(pilot, world, replace(request, seed=seed), aims, effort)
        pilot.save(out)
        report(result | {"pilot": str(out)}, f"{describe(result) if result else ''}\nSaved {out}".strip(), as_json)

    return command
