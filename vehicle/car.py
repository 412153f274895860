"""How a car answers its commands."""

from pydantic import Field

from vehicle.settings import Settings


class Car(Settings):
    """A car's dynamics. The defaults are a hobby Donkeycar."""

    wheelbase: float = Field(0.2, gt=0.02, le=6)
    """Metres between the axles."""
    full_lock_deg: float = Field(25.0, gt=1, le=50)
    """Wheel angle at a steering command of 1."""
    steering_trim: float = Field(0.0, ge=-0.5, le=0.5)
    """The car's own pull, as the steering command that it adds (right is positive)."""
    servo_lag: float = Field(0.06, ge=0, le=2)
    """Time constant of the steering servo, in seconds."""
    top_speed: float = Field(3.5, gt=0.1, le=120)
    """Metres per second at full throttle on a full battery."""
    motor_lag: float = Field(0.2, ge=0, le=30)
    """Time constant of the speed after a throttle step, in seconds."""
    dead_band: float = Field(0.08, ge=0, lt=0.9)
    """Throttle below which the motor does not turn."""
    braking: float = Field(5.0, gt=0, le=50)
    """Deceleration at a throttle of -1, in m/s², where the tyres allow it."""
    delay: float = Field(0.06, ge=0, le=0.5)
    """Seconds from a frame's capture until its command starts to act."""
    battery_sag: float = Field(0.05, ge=0, lt=0.9)
    """Share of the top speed that a tired battery loses under load."""
    grip: float = Field(0.8, gt=0.05, le=5)
    """Friction coefficient of the tyres."""
    coasting: float = Field(2.0, ge=0.1, le=20)
    """An ESC freewheels, so the speed takes this many times `motor_lag` to fall when the throttle is eased."""
