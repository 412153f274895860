import numpy as np
import pytest

from controllers.lookout import Lookout, Trouble
from vehicle.pilot import Percept

RNG = np.random.default_rng(0)
SCENE = RNG.integers(30, 220, (8, 32, 3)).repeat(4, axis=0).repeat(4, axis=1)


def watch(moments, fps=20):
    """The trouble at each of `moments`, each (pixels moved or None for dark, confidence, throttle)."""
    lookout, troubles = Lookout(1), []
    for number, (moved, confidence, throttle) in enumerate(moments):
        scene = np.full((32, 64, 3), 9) if moved is None else np.roll(SCENE, moved, axis=1)[:, :64]
        frame = (scene + RNG.normal(0, 2, scene.shape)).clip(0, 255).astype(np.uint8)
        percept = Percept(
            frame[None], np.zeros((1, 2)), confidence=None if confidence is None else np.array([confidence])
        )
        troubles.append(
            lookout.watch(np.array([number / fps]), np.array([number == 0]), percept, np.array([throttle]))[0]
        )
    return np.array(troubles)


@pytest.mark.parametrize("fps", [20, 30, 60])
def test_losing_the_track_is_called_within_half_a_second_and_clears_when_it_is_back(fps):
    troubles = watch([(n, 0.01 if fps <= n < 2 * fps else 0.99, 0.5) for n in range(3 * fps)], fps)
    assert not troubles[:fps].any() and not troubles[-fps // 2 :].any()
    assert (troubles[fps + fps // 2 : 2 * fps] == Trouble.NO_TRACK).all()


def test_one_bad_frame_in_three_stops_nothing():
    assert not watch([(n, 0.01 if n % 3 == 1 else 0.99, 0.5) for n in range(60)]).any()


def test_a_car_that_starts_blind_never_gets_throttle_even_if_its_encoder_has_no_confidence():
    assert (watch([(None, None, 0.0)] * 20) == Trouble.BLANK).all()


def test_a_still_picture_is_stuck_after_a_second_but_only_under_throttle():
    assert np.flatnonzero(watch([(0, 0.99, 0.3)] * 30) == Trouble.STUCK)[0] == 20
    assert Trouble.STUCK in watch([(0, 0.99, 0.3 * (n % 5 > 0)) for n in range(30)])
    assert not watch([(0, 0.99, 0.0)] * 60).any()
    assert not watch([(n // 4, 0.99, 0.3) for n in range(60)]).any()
