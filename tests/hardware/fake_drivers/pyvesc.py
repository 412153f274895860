"""PyVESC, writing each duty cycle to the file that stands for its serial port."""

import threading
from pathlib import Path


class VESC:
    def __init__(self, serial_port, has_sensor, start_heartbeat, baudrate, timeout):
        self._port = Path(serial_port)
        if start_heartbeat:
            threading.Thread(target=threading.Event().wait).start()

    def set_servo(self, position):
        assert 0 <= position <= 1

    def set_duty_cycle(self, duty):
        with self._port.open("a") as log:
            print(duty, file=log)
