"""A pilot on a car that is not quite the one that it learned on."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from controllers.learned_pilot import LearnedPilot
from controllers.learning.actor_graph import export_actor
from controllers.learning.apprentice import Apprentice
from controllers.learning.networks import Actor
from controllers.learning.recipe import Recipe
from controllers.tracking.model import CarModel
from kiang import assemble, load_pilot, open_world
from kiang.training.recipes import chosen_recipe
from kiang.worlds import WorldRequest
from parts import channels
from tests.fake_car import CENTRE, NEUTRAL
from tests.pilots import lane_picture
from vehicle.car import Car
from vehicle.config import load_config
from vehicle.errors import KiangError
from vehicle.world import THROTTLE, Observation, WorldInfo

FULL_SIZE = Car(wheelbase=2.67, top_speed=45, motor_lag=5, dead_band=0, braking=10, grip=2.6)
HOBBY = WorldInfo("car", physical=True)


def commands_of(pilot, world, steps=1, cap=1.0, speed=None):
    pilot.start(world)
    commands = [np.zeros((1, 2), np.float32)]
    for step in range(steps):
        seen = Observation(np.array([step / 20]), np.array([not step]), lane_picture(step)[None], speed)
        commands.append(np.minimum(pilot.step(seen, commands[-1]), np.float32([1, cap])))
    return np.concatenate(commands[1:])


def measured(world, **values):
    return replace(world, car=world.car.model_copy(update=values), measured=world.measured | set(values))


def full_size_pilot(*settings):
    recipe = Recipe().overridden(["policy.speedometer=true", "policy.lookout=false", *settings])
    recipe = recipe.model_copy(update={"policy": recipe.policy.model_copy(update={"car": FULL_SIZE})})
    return Apprentice(recipe, load_pilot("pretrained").encoder, seed=0, made={}).pilot(0)


@pytest.mark.parametrize(("lock_deg", "top_speed", "width"), [(16, 2, 48), (24, 1, 96)])
def test_the_cars_loop_takes_frame_size_lock_and_throttle_scale_from_the_file(lock_deg, top_speed, width, fake_car):
    """The pilot asks for half of its lock and half of its top speed, whatever it sees."""
    car = [f"car.full_lock_deg={lock_deg}", f"car.top_speed={top_speed}", "car.dead_band=0"]
    limits = ["actions.max_steering=0.5", "actions.max_throttle=0.5", "lookout=false"]
    sight = ["observe=pixels", "history=0", f"pixels.view.width={width}"]
    recipe = Recipe().overridden([f"policy.{setting}" for setting in (*car, *limits, *sight)])
    actor = Actor(recipe.policy, None)
    actor.head.bias.data[:2] = 30
    LearnedPilot(recipe.policy, None, export_actor(actor), {}).save(path := fake_car.folder / "outside.pilot")
    with fake_car.config_path.open("a") as file:
        file.write(
            "[camera]\nwidth = 320\nheight = 240\n[dynamics]\nfull_lock_deg = 32\ntop_speed = 4\ndead_band = 0\n"
        )

    config, pilot = load_config(fake_car.config_path), load_pilot(path)
    with open_world("car", WorldRequest(config=config, pilot_view=pilot.view)) as world:
        drive = assemble(world, pilot, config=config, home=fake_car.folder)
        drive.add(SimpleNamespace(run=lambda: drive.controls.safety.arm(None) and None))
        drive.start(max_loop_count=30)
    assert drive.channels[channels.IMAGE].shape[1] == 320 and drive.channels[channels.PERCEPT].frame.shape[2] == width
    steering, throttle = ({write.count for write in fake_car.writes(channel)} for channel in (1, 0))
    assert int(CENTRE + 0.5 * lock_deg / 32 * (config.steering.right - CENTRE)) in steering
    assert max(throttle - {None}) == int(NEUTRAL + 0.5 * top_speed / 4 * (500 - NEUTRAL))


@pytest.mark.parametrize("known", [{}, {"wheelbase": 0.26}])
def test_measuring_the_simulator_that_a_pilot_learned_in_does_not_compensate_it_twice(known):
    pilot, donkey = load_pilot("pretrained"), measured(WorldInfo("donkey", guessed=True), **known)
    pilot.shape = chosen_recipe("frugal", donkey, "sac", None, pilot, ()).policy
    found = {"full_lock_deg": 16, "steering_trim": 0.2, "top_speed": 5, "dead_band": 0.3}
    as_learned = commands_of(pilot, donkey)
    assert (commands_of(pilot, measured(donkey, **found)) == as_learned).all()
    assert (commands_of(pilot, measured(HOBBY, **found)) != as_learned).all()


def test_a_full_size_cars_pedal_moves_a_hobby_car_as_gently():
    pilot = full_size_pilot("policy.actions.min_throttle=1")
    throttle = commands_of(pilot, HOBBY, 100)[:, THROTTLE]
    assert throttle == pytest.approx(1 - np.exp(-np.arange(1, 101) / 20 / FULL_SIZE.motor_lag), abs=0.01)
    assert commands_of(pilot, HOBBY, 100, cap=0.3)[-1, THROTTLE] == pytest.approx(0.3)
    assert commands_of(pilot, WorldInfo("lake", car=FULL_SIZE), speed=np.zeros(1))[0, THROTTLE] == 1


@pytest.mark.parametrize(("stated", "throttle"), [({}, 0.4), ({"top_speed": 6.0, "dead_band": 0.2}, 0.38)])
def test_a_held_speed_is_scaled_down_with_the_car(stated, throttle):
    pilot = full_size_pilot("policy.actions.hold_speed=18")
    assert commands_of(pilot, measured(HOBBY, **stated), 200)[-1, THROTTLE] == pytest.approx(throttle, abs=0.01)


def test_a_speedometer_reads_the_same_under_a_speed_limit():
    pilot, limited = full_size_pilot(), FULL_SIZE.model_copy(update={"top_speed": 13})
    free, held = (commands_of(pilot, WorldInfo("lake", car=car), speed=np.array([12])) for car in (FULL_SIZE, limited))
    assert (free == held).all()


def test_a_hobby_pilot_with_a_speedometer_still_needs_a_simulator():
    pilot = full_size_pilot()
    with pytest.raises(KiangError, match="speedometer"):
        LearnedPilot(pilot.shape.model_copy(update={"car": Car()}), pilot.encoder, pilot.actor, {}).start(HOBBY)


def test_a_car_that_freewheels_further_is_braked_harder():
    speed, slowing = np.array([[2.0]]), np.array([[-3.0]])
    usual, freewheeling = CarModel(Car()), CarModel(Car(coasting=6))
    assert usual.speed_after(speed, 0 * speed, 0.1) == pytest.approx(2 * np.exp(-0.1 / 0.4))
    assert freewheeling.speed_after(speed, 0 * speed, 0.1) == pytest.approx(2 * np.exp(-0.1 / 1.2))
    assert freewheeling.throttle(slowing, speed, 0) < 0 < usual.throttle(slowing, speed, 0)


@pytest.mark.parametrize("car", [Car(motor_lag=1.5), FULL_SIZE])
def test_a_pilot_trained_on_a_sluggish_car_can_be_deployed(car):
    assert chosen_recipe("frugal", WorldInfo("any", car=car), "sac", None, None, ()).policy.fits_a_physical_car
