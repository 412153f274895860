"""What the learner gets from the car's driving, and that none of it is lost."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.learning.experience import Experience
from controllers.learning.messages import Message
from controllers.learning.recipe import Recipe
from kiang.link import LOG_FILE
from parts.link.log import MomentLog
from sim_bridge.link import streams as link_streams
from sim_bridge.link.judge import Judge
from sim_bridge.link.streams import LinkStreams
from sim_bridge.rewards import ProgressReward
from tests.fake_laptop import ENCODER, FakeLaptop, steady_weights
from tests.fake_wifi import FakeWifi
from tests.pilots import lane_picture
from tests.training import wait_until
from vehicle.safety import Mode, Operator, Sticks
from vehicle.world import WorldInfo

PHONE = Operator("phone")
WEIGHTS = steady_weights(throttle=50)
CRASH = 7


def new_judge():
    return Judge(WorldInfo("car"), Recipe(), ProgressReward(crash=CRASH), ENCODER)


class Learner:
    """The real streams, with nothing learning behind them."""

    def __init__(self, car, laptop):
        self.said, self.moments, self.trouble = [], [], None
        self.streams = LinkStreams(laptop.car, laptop.terms, 0, new_judge(), self.said.append)
        self.streams.send(Message({"is": "weights"}, WEIGHTS))
        self.until(lambda: car.controls.pilot_name == "learner")

    def until(self, condition):
        def listen():
            while message := self.streams.receive(0.01):
                if message.header["is"] == "end":
                    self.trouble = message.header["trouble"]
                    break
                self.moments.append(Experience(**message.arrays))
            return condition()

        wait_until(listen)

    def take(self, count):
        self.until(lambda: len(self.moments) >= count)
        return Experience(*map(np.concatenate, zip(*self.moments, strict=True)))


@pytest.fixture
def learner(car, laptop):
    learner = Learner(car, laptop)
    car.safety.arm(None)
    return learner


def test_a_takeover_ends_an_episode_and_handing_back_starts_the_next(car, learner):
    car.step(10)
    car.safety.report(PHONE, Sticks(1, 0.5))
    car.step(20)
    car.safety.report(PHONE, Sticks())
    car.safety.set_mode(Mode.PILOT)
    car.step(5)
    car.safety.stop("emergency stop")
    car.step(5)
    moments = learner.take(17)
    assert np.flatnonzero(moments.ended).tolist() == np.flatnonzero(moments.failed).tolist() == [10, 16]
    assert moments.reward[[0, 10, 11, 16]].tolist() == [0, -CRASH, 0, -CRASH]


def test_a_lost_phone_ends_an_episode_without_blame(car, learner):
    car.step(5)
    car.safety.stop("the phone went silent")
    car.step(5)
    moments = learner.take(6)
    assert np.flatnonzero(moments.ended).tolist() == [5]
    assert not moments.failed.any()


def test_a_view_that_does_not_move_under_throttle_ends_the_episode(car, learner):
    car.picture = lambda number: lane_picture(0)
    assert car.step(30)[-1, 1] == 0
    assert "stuck" in car.safety.stopped.reason
    assert np.flatnonzero(learner.take(21).failed).tolist() == [20]


def reward_for(left=0.0, bearing=0.0, speed=2.0, confidence=1.0):
    """After a step with the centre line `left` of the car, and running at `bearing` to it."""
    lane = [(0, left), (np.cos(bearing), left + np.sin(bearing))]
    noted = {"inputs": [0], "action": [0, 0], "applied": [0, 0.5], "lane": lane, "half_width": 0.4, "speed": speed}
    noted |= {"confidence": confidence, "first": False, "crashed": False, "ended": False}
    judge = new_judge()
    moments = [{name: np.array([value]) for name, value in (noted | {"time": time}).items()} for time in (0, 0.05)]
    return [judge.experience(moment) for moment in moments][-1].reward[0]


def test_the_reward_is_for_speed_along_the_middle_of_a_lane_that_is_in_sight():
    assert reward_for() == pytest.approx(2 / 3.5)
    assert reward_for(speed=1) == pytest.approx(reward_for(confidence=0.5)) == pytest.approx(1 / 3.5)
    assert reward_for(left=0.2) == reward_for(left=-0.2) == pytest.approx(0.75 * reward_for())
    assert reward_for(bearing=np.pi / 3) == pytest.approx(reward_for() / 2)


def test_losing_the_link_stops_exploration_and_loses_no_moment(car, resources):
    wifi = resources(FakeWifi(car.port))
    learner = Learner(car, resources(FakeLaptop(wifi.port)))
    wifi.down = True
    car.safety.arm(None)
    steering = car.step(60)[:, 0]
    assert np.ptp(steering[1:10]) > 0.05
    assert steering[20:] == pytest.approx(0)
    assert "stopped exploring" in car.controls.status()["warnings"][0]

    wifi.down = False
    assert not learner.take(59).ended.any()
    learner.until(lambda: car.step()[0, 0] != pytest.approx(0))
    assert not car.controls.status()["warnings"]
    moments = learner.take(car.frames - 1)
    assert len(moments.reward) == car.frames - 1
    assert np.array_equal(moments.action[:59, 0], steering[:59])


def test_a_car_that_is_stopped_out_of_reach_keeps_its_moments_over_a_power_cut(car, laptop, boot, resources):
    laptop.ask(WEIGHTS)
    car.safety.arm(None)
    car.step(10)
    laptop.ask()
    car.step(30)
    car.safety.stop("emergency stop")
    car.step()
    wait_until((car.home / LOG_FILE).exists)

    resumed = resources(FakeLaptop(boot().port))
    resumed.received = laptop.received
    assert (20 * resumed.ask(WEIGHTS).arrays["time"].ravel()).round().tolist() == list(range(11, 42))
    resumed.ask(stage="finished")
    assert not (car.home / LOG_FILE).exists()


def test_learning_goes_on_after_the_car_has_restarted(car, boot, resources):
    wifi = resources(FakeWifi(car.port))
    learner = Learner(car, resources(FakeLaptop(wifi.port)))
    wifi.down = True
    car.safety.arm(None)
    car.step(20)
    car.close()

    car = boot()
    wifi.target_port, wifi.down = car.port, False
    learner.until(lambda: car.controls.pilot_name == "learner")
    assert not car.step().any()
    car.safety.arm(None)
    car.step(6)
    assert np.flatnonzero(learner.take(25).ended).tolist() == [19]


def test_the_learner_gives_up_on_a_car_that_has_gone_with_all_that_it_got(car, learner, monkeypatch):
    car.step(10)
    learner.take(9)
    car.close()
    monkeypatch.setattr(link_streams, "LOST_SECONDS", 0)
    learner.until(lambda: learner.trouble)
    assert np.flatnonzero(learner.take(10).ended).tolist() == [9]
    assert MomentLog.load(car.home / LOG_FILE).continues("0" * 16, 10)


@given(st.lists(st.sampled_from(["add", "add", "fetch", "lose the reply"]), max_size=60))
def test_the_log_delivers_whatever_it_accepted_once_and_in_order(events):
    log, accepted, received = MomentLog("run", 0, capacity=5), [], []
    for number, event in enumerate([*events, *["fetch"] * 3]):
        if event == "add":
            accepted += [number] * log.add({"number": np.array(number)})
        else:
            assert log.continues("run", len(received))
            moments = log.after(len(received), 2).get("number", [])
            received += list(moments) * (event == "fetch")
    assert received == accepted


def test_a_full_log_still_serves_a_laptop_that_was_killed_just_after_a_checkpoint():
    log = MomentLog("run", 0, capacity=100)
    for number in range(300):
        log.add({"number": np.array(number)})
        if number < 50:
            log.after(number + 1, 1)
    assert log.continues("run", 40)
    assert log.after(40, 1000)["number"].tolist() == list(range(40, 150))


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04", Message({"version": 2}, {}).packed()], ids=len)
def test_a_damaged_or_newer_log_is_passed_over(tmp_path, content):
    (tmp_path / LOG_FILE).write_bytes(content)
    assert MomentLog.load(tmp_path / LOG_FILE) is None
