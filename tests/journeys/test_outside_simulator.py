"""docs/guides/outside-simulator.md, with the independent simulators, and a scratch Pi on fake hardware."""

import platform

import kiang
from tests.fake_car import NEUTRAL
from tests.fake_phone import FakePhone
from tests.guides import Guide
from tests.journeys.car_owner import STAND_INS, drive_until, new_pi
from tests.pilots import lane_picture
from tests.scratch_pi import SETTINGS
from tests.training import wait_until
from vehicle.config import load_config

DONKEY, UDACITY = "donkey://127.0.0.1:9091/generated_track", "udacity://"
BRIEFLY = ["--steps", 10, "--listen", "127.0.0.1:0"]
ONE_EPISODE = ["--episodes", 1, "--seconds", 1, "--json"]
LOCK_STEP = [f"--sim-set={setting}" for setting in ("lockstep=true", "wait_seconds=120")]
CAPPED = NEUTRAL + 0.3 * (500 - NEUTRAL)


def test_the_outside_simulator_guide(rig, tmp_path):
    with (
        new_pi(tmp_path, platform.machine()) as pi,
        Guide("outside-simulator", laptop := tmp_path / "laptop", STAND_INS) as guide,
    ):
        (laptop / "car.toml").write_text(f"{SETTINGS}[dynamics]\nfull_lock_deg = 30\ntop_speed = 4\n")

        def in_donkey(*words, pace=("--lockstep",)):
            guide.stand_ins[DONKEY] = rig("donkey", "wood_tape", *pace, "--seconds", 600).world
            return guide.run(*words)

        def in_udacity(*words):
            guide.stand_ins[UDACITY] = rig("udacity", "--mode", "pid", "--lockstep", "--seconds", 600).world
            return guide.run(*words, *LOCK_STEP)

        in_donkey("kiang calibrate dynamics", "--seconds", 10)
        in_donkey("kiang train sac", *BRIEFLY, pace=())  # or it would draw flat out while PyTorch loads
        assert in_donkey("kiang eval", *ONE_EPISODE)["judged_by"] == "laps"
        in_udacity("kiang train sac", *BRIEFLY)
        assert in_udacity("kiang eval", *ONE_EPISODE)["judged_by"] == "time"

        donkey, lake = (kiang.load_pilot(laptop / f"{name}.pilot") for name in ("donkey", "lake"))
        simulated = load_config(laptop / "donkey.toml").dynamics
        assert {"full_lock_deg", "top_speed"} <= simulated.model_fields_set
        assert donkey.shape.car.model_dump() == simulated.model_dump()
        assert lake.shape.car.wheelbase == 2.67 and lake.shape.speedometer and lake.shape.actions.max_throttle == 0.55

        pi.car.show([lane_picture(number) for number in range(8)])
        assert {"donkey", "lake"} <= guide.run("kiang deploy", "--json")["step_ms"].keys()
        link = pi.wait_until_ready()
        for name in ("donkey", "lake"):
            with FakePhone(link) as phone:
                wait_until(lambda name=name: phone.send("pilot", name=name) or phone.status["pilot"] == name)
            assert drive_until(link, lambda: (pi.car.throttle or 0) > NEUTRAL)["pilot"] == name
            wait_until(lambda: pi.car.throttle == NEUTRAL)
    assert NEUTRAL < max(write.count or 0 for write in pi.car.writes()) <= CAPPED
