from contextlib import closing

from kiang import load_pilot
from kiang.link import add_link
from parts.link.keys import pair
from tests.fake_car import NEUTRAL
from tests.fake_laptop import FakeLaptop, steady_weights
from tests.pilots import lane_picture


def test_a_laptops_pilot_moves_the_real_drive_train_only_when_armed_and_under_the_cap(bench, fake_car, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(fake_car.folder / "laptop"))
    pair(fake_car.folder)
    fake_car.show([lane_picture(number) for number in range(8)])
    car = bench(load_pilot("pretrained"), '[link]\nlisten = "127.0.0.1:0"\n')
    port = add_link(car.drive, car.config, fake_car.folder)
    car.start()
    with closing(FakeLaptop(port)) as laptop:
        laptop.ask(steady_weights(throttle=50))
        car.wait_frames(5)
        assert {write.count for write in fake_car.writes()} - {None} == {NEUTRAL}
        fake_car.wait_for(lambda: car.safety.arm(None) and fake_car.throttle > NEUTRAL, seconds=60)
        car.wait_frames(5)
        moments = laptop.ask(stage="learning").arrays
    car.end()
    assert max(write.count or 0 for write in fake_car.writes()) == NEUTRAL + round(0.3 * (500 - NEUTRAL))
    assert not moments["ended"].all()
