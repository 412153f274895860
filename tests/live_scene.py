"""Something that moves in front of a FakeCar's camera, such as a floor on which its pulses drive it."""

import socket
import threading
from contextlib import contextmanager, suppress

import cv2
import numpy as np

from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.variety import Variety
from tests.fake_hardware.fake_state import GLANCE


@contextmanager
def live_scene(car, picture_after):
    """`picture_after(periods)` gives the RGB picture that many frame periods after the last."""

    def serve():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as camera, suppress(ConnectionError):
                    if glance := camera.recv(GLANCE.size, socket.MSG_WAITALL):
                        periods, *size = GLANCE.unpack(glance)
                        camera.sendall(cv2.resize(picture_after(periods), size).tobytes())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (server := threading.Thread(target=serve, daemon=True)).start()
        (car.folder / "scene.port").write_text(str(listener.getsockname()[1]))
        try:
            yield
        finally:
            (car.folder / "scene.port").unlink()
            listener.shutdown(socket.SHUT_RDWR)
            server.join()


class Floor:
    """A simulated car that obeys the fake board. If it leaves the lane, it is put back."""

    def __init__(self, car, steering, throttle, /, **simulated):
        """`steering` is the servo's true counts (left, centre, right), and `throttle` the ESC's (neutral, full)."""
        self._car, self._steering, self._throttle = car, steering, throttle
        self._world = Simulator("oval", variety=Variety.none(), **simulated)
        self._seen = self._world.observe()
        self._world.act(np.zeros((1, 2), np.float32))
        self._seen = self._world.observe()  # by now it has all been compiled

    @property
    def metres(self):
        """Along the lane, since the car was last put on it."""
        return float(self._seen.progress[0])

    def __call__(self, periods):
        (left, centre, right), (neutral, full) = self._steering, self._throttle
        turned = (self._car.steering or centre) - centre
        steering = max(turned / (right - centre), 0) - max(turned / (left - centre), 0)
        command = np.array([[steering, ((self._car.throttle or neutral) - neutral) / (full - neutral)]], np.float32)
        for _ in range(min(periods, 10)):
            self._world.act(command)
            self._world.reset(self._seen.crashed)
            self._seen = self._world.observe()
        return self._seen.frame[0]
