import itertools
import os
from contextlib import closing

import numpy as np
import pytest

from controllers.learned_pilot import LearnedPilot
from controllers.learning.experience import Experience, Explorer
from controllers.learning.live import Driver
from controllers.learning.messages import Message, PipeStreams
from controllers.learning.telemetry import MIRRORED_TELEMETRY, Telemetry
from controllers.wanderer import Wanderer
from kiang.assembly import assemble
from kiang.training.recipes import preset
from parts import channels
from parts.practice import Practice
from sim_bridge.builtin.simulator import Simulator
from tests.pilots import untrained_pilot_file
from vehicle.episodes import EpisodeRules, Referee
from vehicle.rollout import rollout
from vehicle.safety import Mode
from vehicle.world import Observation, WorldInfo

RECIPE = preset("frugal")


@pytest.fixture
def pilot(tmp_path):
    return LearnedPilot.load(untrained_pilot_file(tmp_path / "p.pilot"))


@pytest.fixture
def ends():
    """The driver's streams, and the learner's."""
    (up_out, up_in), (down_out, down_in) = os.pipe(), os.pipe()
    with (
        closing(PipeStreams(os.fdopen(down_out, "rb"), os.fdopen(up_in, "wb"))) as driver,
        closing(PipeStreams(os.fdopen(up_out, "rb"), os.fdopen(down_in, "wb"))) as learner,
    ):
        yield driver, learner


class EachTick:
    def __init__(self, action):
        self.run = action


def practise(pilot, ends, steps, each_tick=lambda drive: None):
    """Explore in the vehicle loop. Returns the commands, and the moments that reached the learner."""
    driver, learner = Driver(ends[0], RECIPE.model_copy(update={"policy": pilot.shape}), pilot.encoder), ends[1]
    actor = np.frombuffer(pilot.actor.model, np.uint8)
    learner.send(Message({"is": "begin", "seed": 5, "steps": steps}, {"actor": actor}))
    driver.listen(20)
    world, commands = Simulator(seed=3), []
    drive = assemble(world, driver.explorer, put_back=False)
    drive.add(EachTick(lambda *command: commands.append(command)), [channels.STEERING, channels.THROTTLE])
    drive.add(
        Practice(world, Referee(world.info, RECIPE.episode, RECIPE.reward), driver, drive.controls.safety),
        [channels.OBSERVATION, channels.STEERING, channels.THROTTLE],
    )
    drive.add(EachTick(lambda: each_tick(drive)))
    drive.start()
    return np.array(commands), [Experience(**learner.receive(20).arrays) for _ in range(steps)]


def test_both_runners_give_the_same_commands_and_experience(pilot, ends):
    commands, moments = practise(pilot, ends, 200)
    explorer = Explorer(pilot, RECIPE, 5)
    steps = rollout(Simulator(seed=3), explorer, RECIPE.episode, RECIPE.reward)
    for command, moment, (step, answer) in zip(commands, moments, steps, strict=False):
        assert np.array_equal(command, answer[0])
        assert all(map(np.array_equal, moment, explorer.experience(step, answer)))
    assert len(commands) == 200
    assert sum(moment.failed[0] for moment in moments) >= 2


def test_nothing_is_learned_from_actions_that_a_person_overruled(pilot, ends):
    def take_over(drive):
        drive.controls.safety.set_mode(Mode.MANUAL if 2 <= drive.ticks < 5 else Mode.PILOT)

    _, moments = practise(pilot, ends, 8, take_over)
    assert [moment.ended[0] for moment in moments] == [False] * 3 + [True] * 3 + [False] * 2
    assert not any(moment.failed.any() for moment in moments)


def test_a_throttle_cap_is_no_takeover(pilot, ends):
    commands, moments = practise(pilot, ends, 12, lambda drive: drive.controls.safety.set_throttle_cap(0.1))
    assert commands[1:, 1].max() == pytest.approx(0.1)
    assert not any(moment.ended.any() for moment in moments[2:])


def test_new_weights_reach_the_pilot_between_frames(pilot, ends):
    head = {"head.weight": np.zeros((4, 128), np.float32), "head.bias": np.array([9, -9, -4, -4], np.float32)}

    def publish(drive):
        if drive.ticks == 2:
            ends[1].send(Message({"is": "weights", "learned": 0}, head))

    commands, _ = practise(pilot, ends, 300, publish)
    assert commands[0, 1] > 0.05
    assert commands[-1] == pytest.approx([1, 0], abs=1e-4)


def test_the_streams_say_when_the_other_end_has_gone(ends):
    ends[0].send(Message({"n": 1}, {"large": np.arange(300_000)}))
    ends[0].close()
    assert ends[1].receive(20).arrays["large"][-1] == 299_999
    with pytest.raises(EOFError):
        ends[1].receive(20)


def test_the_twin_has_the_experience_of_a_mirrored_world(pilot):
    rng, explorers = np.random.default_rng(0), [Explorer(pilot, RECIPE, 0) for _ in range(2)]
    referee = Referee(WorldInfo("test"), EpisodeRules(), RECIPE.reward)
    for number in range(4):
        frame, (offset, heading, steering) = rng.integers(0, 255, (1, 120, 160, 3), np.uint8), rng.uniform(-0.2, 0.2, 3)
        moments = []
        for explorer, side in zip(explorers, (1, -1), strict=True):
            fields = {"time": number / 20, "first": number == 0, "speed": 1.0, "offset": side * offset}
            fields["pose"] = (0, 0, side * heading)
            seen = Observation(frame=frame[:, :, ::side].copy(), **{k: np.array([v]) for k, v in fields.items()})
            applied = np.array([[side * steering, 0.5]], np.float32)
            moments.append(explorer.experience(referee.judge(seen, applied), explorer.step(seen, applied)))
        assert moments[0].inputs[1] == pytest.approx(moments[1].inputs[0], abs=0.02)
        assert moments[0].truth[1] == pytest.approx(moments[1].truth[0])
        assert moments[0].action[1].tolist() == (moments[0].action[0] * [-1, 1]).tolist()


def test_the_wanderer_covers_the_lane_and_telemetry_follows_it():
    world = Simulator(cars=8, frames=False)
    telemetry, rows = Telemetry(world.info), []
    for step, _ in itertools.islice(rollout(world, Wanderer(), EpisodeRules(), RECIPE.reward), 600):
        seen = step.observation
        sparse = Observation(seen.time, seen.first, speed=seen.speed, offset=seen.offset)
        rows.append((step.failed, seen.offset, seen.speed, seen.heading_error, telemetry.read(sparse)[:, 2]))
    failed, offset, speed, heading, estimate = np.array(rows).transpose(1, 0, 2).reshape(5, -1)
    assert failed.sum() <= 8
    assert offset.std() > 0.06
    assert speed.mean() > 0.6
    assert np.corrcoef(heading, estimate)[0, 1] > 0.6
    assert telemetry.read(sparse).shape == (8, len(MIRRORED_TELEMETRY))
