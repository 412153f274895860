"""Which Donkey simulator to use, and how to set it up."""

import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field

from sim_bridge.donkey.wire import DEFAULT_SCENE, PORT, RAW_PER_METRE, SCENE_OF_GYM_ID, to_simulator
from vehicle.errors import KiangError
from vehicle.settings import Settings, nearest

_ADDRESS = re.compile(r"(?i)donkey://(\[[^]]+\]|[^][:/\s]*)(?::(\d{1,5}(?:,\d{1,5})*))?(?:/([^/{}]*)/?)?")
_MOST_SIMULATORS = 64

Byte = Annotated[int, Field(ge=0, le=255)]
Label = Annotated[str, Field(max_length=100, pattern=r"^[^{}]*$")]  # the simulator cuts messages at every brace


class Address(NamedTuple):
    host: str
    ports: tuple[int, ...]
    scene: str

    @classmethod
    def parse(cls, name: str) -> Self:
        """From donkey://HOST:PORT/SCENE, where PORT may be a list, or from a gym-donkeycar id."""
        found = _ADDRESS.fullmatch(name if ":" in name else f"donkey:///{name}")
        if not found:
            raise KiangError(f"{name} is not an address; write it as donkey://HOST:PORT/SCENE")
        ports, scene = tuple(map(int, (found[2] or str(PORT)).split(","))), found[3] or DEFAULT_SCENE
        if len(ports) > _MOST_SIMULATORS or not all(0 < port < 65536 for port in ports):
            raise KiangError(f"{name}: name up to {_MOST_SIMULATORS} ports, each from 1 to 65535")
        if scene.lower().startswith("donkey-"):
            if scene.lower() not in SCENE_OF_GYM_ID:
                raise KiangError(f"{scene} is not a gym-donkeycar id; {nearest(scene, SCENE_OF_GYM_ID)}")
            scene = SCENE_OF_GYM_ID[scene.lower()]
        return cls(found[1].strip("[]") or "127.0.0.1", ports, scene)


class Body(Settings):
    """How the car looks to others."""

    style: Literal["donkey", "bare", "car01", "f1", "cybertruck"] = "donkey"
    colour: tuple[Byte, Byte, Byte] = (128, 128, 128)
    name: Label = "Kiang"
    font_size: int = Field(50, ge=1, le=500)


class Lens(Settings):
    """The simulator's camera. The defaults are its own."""

    width: int = Field(160, ge=16, le=512)
    height: int = Field(120, ge=16, le=512)
    fov_deg: float = Field(90.0, ge=10, le=170)
    """From top to bottom."""
    fisheye: float = Field(0.0, ge=0, le=1)
    pitch_deg: float = Field(15.0, ge=-90, le=90)
    """Tilt below the horizontal."""
    up: float = Field(0.14, gt=0, le=10)
    """Metres above the car's origin."""
    forward: float = Field(0.069, ge=-10, le=10)
    """Metres ahead of it."""
    grey: bool = False
    encoding: Literal["JPG", "PNG"] = "JPG"


class DonkeySettings(Settings):
    body: Body = Body()
    camera: Lens = Lens()
    units_per_metre: float = Field(1.0, gt=0)
    """Of positions and speeds. Old builds need 8."""
    full_lock_deg: float | None = Field(None, gt=1, le=50)
    """The car's wheel angle at full steering, for pilots that use it. Current Unity builds have 16."""
    wait_seconds: float = Field(10.0, gt=0, le=3600)
    """How long the simulator may take to accept a connection, and then to load a scene."""
    silence_seconds: float = Field(5.0, gt=0, le=3600)
    """How long it may go without sending a frame."""

    @property
    def requested_shape(self) -> tuple[int, int] | None:
        """The rows and columns that `configuration` asks for, if it touches the camera."""
        return None if self.camera == Lens() else (self.camera.height, self.camera.width)

    def configuration(self) -> list[bytes]:
        """Messages for whatever differs from the defaults."""
        body, lens, messages = self.body, self.camera, []
        if body != Body():
            colour = dict(zip(("body_r", "body_g", "body_b"), body.colour, strict=True))
            messages.append(
                to_simulator(
                    "car_config", body_style=body.style, car_name=body.name, font_size=body.font_size, **colour
                )
            )
        if self.requested_shape:
            messages.append(
                to_simulator(
                    "cam_config",
                    fov=lens.fov_deg,
                    fish_eye_x=lens.fisheye,
                    fish_eye_y=lens.fisheye,
                    img_w=lens.width,
                    img_h=lens.height,
                    img_d=1 if lens.grey else 3,
                    img_enc=lens.encoding,
                    offset_x=0.0,
                    offset_y=lens.up * RAW_PER_METRE,
                    offset_z=lens.forward * RAW_PER_METRE,
                    rot_x=lens.pitch_deg or 0.001,  # zero would mean "leave it alone"
                )
            )
        return messages
