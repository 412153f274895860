"""Passes a pilot's own alarm on to the people at the controls."""

from parts.operators.controls import Controls
from vehicle.safety import Mode


class PilotWatch:
    """A pilot in trouble has already cut its throttle. On a physical car that it is driving, the stop also latches."""

    inputs = outputs = ()

    def __init__(self, controls: Controls) -> None:
        self._controls = controls

    def run(self) -> None:
        pilot, safety = self._controls.seat.pilot, self._controls.safety
        trouble = pilot.trouble if pilot and safety.mode is not Mode.MANUAL else None
        if trouble and safety.physical and safety.armed and safety.mode is Mode.PILOT:
            safety.stop(trouble)
        self._controls.warn("lookout", trouble)
        for name, count in pilot.counts.items() if pilot else ():
            if count:
                self._controls.readings[name.replace("_", " ").capitalize()] = str(count)
