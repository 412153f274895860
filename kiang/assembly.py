"""Puts the vehicle loop together for a world and a pilot."""

from parts import channels
from parts.pilot_parts import Encoder, Policy
from parts.world_ends import WorldActuator, WorldCamera
from vehicle.loop import Vehicle
from vehicle.pilot import Pilot
from vehicle.world import World


def assemble(world: World, pilot: Pilot | None = None, *, paced: bool = False, put_back: bool = True) -> Vehicle:
    """The loop, not yet started, on the world's clock."""
    command = [channels.STEERING, channels.THROTTLE]
    vehicle = Vehicle(world.now)
    vehicle.channels.update(dict.fromkeys(command, 0.0))
    vehicle.add(WorldCamera(world, paced, put_back), outputs=[channels.OBSERVATION, channels.IMAGE])
    if pilot:
        pilot.start(world.info)
        vehicle.add(Encoder(pilot), inputs=[channels.OBSERVATION], outputs=[channels.PERCEPT])
        vehicle.add(Policy(pilot), inputs=[channels.OBSERVATION, channels.PERCEPT, *command], outputs=command)
    vehicle.add(WorldActuator(world), inputs=command)
    return vehicle
