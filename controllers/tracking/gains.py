"""The settings that PID and MPC share. None depends on the car's size, so one set suits a model and a saloon."""

from typing import Any, ClassVar, Literal, get_args

from pydantic import Field, model_validator

from vehicle.settings import Settings

Source = Literal["telemetry", "camera", "offset"]
"""What is known of the lane: its points ahead, what the encoder sees, or only the car's distance from its middle."""
SOURCES: tuple[Source, ...] = get_args(Source)
UNUSED = {"telemetry": {"caution", "observer"}, "camera": {"observer"}, "offset": {"caution", "unseen_radius"}}


class Gains(Settings):
    TUNED: ClassVar[tuple[str, ...]] = ("top_speed", "cornering", "braking", "cut", "lead")
    """Those that a search changes. Each has a lower bound above zero, and an upper one."""

    top_speed: float = Field(1.0, ge=0.1, le=1)
    """Share of the car's top speed to aim for on a straight."""
    cornering: float = Field(0.8, ge=0.1, le=1.3)
    """Share of the grip to plan on in a bend."""
    braking: float = Field(0.45, ge=0.05, le=1)
    """Share of the grip to plan on when braking for one, if the brakes are that strong."""
    cut: float = Field(1.0, ge=0.2, le=4)
    """A bend is as sharp as its mean over this many half widths either way. More cuts corners, and ignores noise."""
    lead: float = Field(0.02, ge=0.005, le=0.2)
    """Seconds of latency to allow for beyond the car's delay and servo lag."""
    unseen_radius: float = Field(14.0, ge=1, le=1000)
    """Wheelbases. The car stays ready for a bend this tight just beyond the lane that it knows."""
    caution: float = Field(0.5, ge=0.02, le=4)
    """How much it slows when the encoder is unsure of the lane."""
    observer: float = Field(20.0, ge=2, le=100)
    """Per second: how quickly the lane's bend is inferred, where only the offset is known."""
    dead_zone: float = Field(0.05, ge=0, le=1)
    """Rather than use less than this share of the brake, it coasts."""

    @classmethod
    def bounds(cls, name: str) -> tuple[float, float]:
        low, high = cls.model_fields[name].metadata
        return low.ge, high.le


class TrackingSettings(Settings):
    """A subclass has a set of `Gains` for each `Source`, under its name."""

    lane: Literal["auto", "camera", "telemetry"] = "auto"
    """Where the lane comes from. `camera` ignores all telemetry, as the physical car has none."""
    lookout: bool = True
    """Driving by the camera, cut the throttle when the track is out of sight, or the car is stuck."""

    @model_validator(mode="before")
    @classmethod
    def _over_each_default(cls, values: Any) -> Any:
        """A gain that is left out keeps the default of its own set."""
        if not isinstance(values, dict):
            return values
        given = [source for source in SOURCES if isinstance(values.get(source), dict)]
        return values | {source: cls.model_fields[source].default.model_dump() | values[source] for source in given}

    def gains(self, source: Source) -> Gains:
        gains: Gains = getattr(self, source)
        return gains

    @classmethod
    def tuned(cls, source: Source) -> dict[str, tuple[float, float]]:
        """The gains worth searching, and their bounds. A log scale suits them all."""
        gains = cls().gains(source)
        return {
            name: gains.bounds(name) for name in (*gains.TUNED, "caution", "observer") if name not in UNUSED[source]
        }
