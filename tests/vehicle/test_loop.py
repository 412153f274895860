import threading

import pytest

from kiang import KiangError, Stamped, Vehicle
from vehicle.errors import WorldEnded


class Part:
    def __init__(self, run=lambda *inputs: None, log=None, name=""):
        self.run, self._log, self._name = run, log if log is not None else [], name

    def shutdown(self):
        self._log.append(f"shutdown {self._name}")


class Wheels(Part):
    def halt(self):
        self._log.append("halt")


def camera(times):
    times = iter(times)

    def run():
        if (time := next(times, None)) is None:
            raise WorldEnded
        return Stamped(f"frame {time}", time)

    return Part(run)


def test_a_command_is_as_old_as_its_frame_even_with_feedback():
    vehicle, seen = Vehicle(clock=lambda: 99.0), []
    vehicle.add(camera([1.0, 2.0, 3.0]), outputs=["image"])
    vehicle.add(Part(lambda image, before: ((before or 0) + 1, 0.5)), ["image", "steering"], ["steering", "throttle"])
    vehicle.add(Part(lambda *inputs: seen.append(inputs)), ["steering", "throttle:time"])
    vehicle.start()
    assert seen == [(1, 1.0), (2, 2.0), (3, 3.0)]


def test_a_skipped_part_leaves_a_value_that_is_known_to_be_old():
    vehicle = Vehicle()
    vehicle.add(camera([1.0, 2.0, 3.0]), outputs=["image"])
    vehicle.add(Part(lambda time: time < 2), ["image:time"], ["wanted"])
    vehicle.add(Part(lambda image: image), ["image"], ["copy"], run_condition="wanted")
    vehicle.add(Part(lambda image, copy: 0), ["image", "copy"], ["mixed"])
    vehicle.start()
    assert (vehicle.channels["copy"], vehicle.channels["mixed:time"]) == ("frame 1.0", 1.0)


@pytest.mark.parametrize("wiring", [{"inputs": ["cam/imag"]}, {"run_condition": "cam/imag"}])
def test_bad_wiring_is_refused_before_anything_runs(wiring):
    vehicle, log = Vehicle(), []
    vehicle.add(Part(lambda: log.append("ran"), log), outputs=["cam/image"])
    vehicle.add(Part(), **wiring)
    with pytest.raises(KiangError, match=r"cam/imag, which no part writes; did you mean cam/image\?"):
        vehicle.start()
    assert log == ["shutdown "]


def test_wheels_halt_first_and_every_part_is_shut_down_when_one_fails():
    vehicle, log = Vehicle(), []
    vehicle.add(Part(lambda: 1 / 0, log, "camera"))
    vehicle.add(Wheels(log=log, name="wheels"))
    with pytest.raises(ZeroDivisionError):
        vehicle.start()
    assert log == ["halt", "shutdown camera", "shutdown wheels"]


def test_a_threaded_part_that_dies_ends_the_loop():
    class Sensor:
        def update(self):
            raise OSError("unplugged")

        def run_threaded(self):
            threading.Event().wait(0.001)

    vehicle = Vehicle()
    vehicle.add(Sensor(), threaded=True)
    with pytest.raises(KiangError, match=r"Sensor has died.*unplugged"):
        vehicle.start(seconds=20)


def test_too_few_outputs_name_the_part():
    vehicle = Vehicle()
    vehicle.add(Part(lambda: 0.5), outputs=["steering", "throttle"])
    with pytest.raises(KiangError, match="Part must return one value for each of steering, throttle"):
        vehicle.start()


def test_each_part_is_timed():
    vehicle = Vehicle()
    vehicle.add(Part(lambda: threading.Event().wait(0.002)))
    vehicle.add(Wheels())
    vehicle.start(max_loop_count=5)
    slow, _ = vehicle.timings()
    assert vehicle.ticks == 5 and slow.part == "Part" and slow.p99_ms >= slow.median_ms >= 2
