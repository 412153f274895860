"""The loop's handle on the actuator process, and its watch over it."""

import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from typing import Self

import zmq

from parts.actuator.lock import claim_car
from parts.actuator.neutral import RETRY_SECONDS, write_neutral
from parts.actuator.pca9685 import import_driver
from parts.actuator.protocol import HEARTBEAT, Request, Status, pack_config
from vehicle.config import CarConfig
from vehicle.errors import KiangError

START_SECONDS = 20.0
_POLL_MS, _SILENT_POLLS = 50, 5  # counted rather than timed, so that our own suspension is not taken for its silence


class DriveTrain:
    """Every method may be called from any thread. Use it in a `with`, or call `wait_until_ready` and `close`."""

    def __init__(self, config: CarConfig, calibrating: bool = False) -> None:
        """Starts the process without waiting for it. Only a `calibrating` one takes raw counts."""
        self._config = config
        self._cap, self._trim = config.safety.throttle_cap, config.steering.trim
        self._status = Status()
        self._failure: str | None = None
        self._wanted = False
        self._closing = threading.Event()
        self._abandoned = False
        self._number = 0
        self._sending = threading.RLock()  # re-entrant, for a signal handler that disarms in the middle of a send
        self._heard = threading.Condition()
        self._watcher = threading.Thread(target=self._watch, name="actuator watch", daemon=True)
        with ExitStack() as resources:
            self._claim = claim_car()
            resources.callback(os.close, self._claim)
            # Readable by this user alone. Not under TMPDIR, because a socket's path must be short.
            self._folder = tempfile.TemporaryDirectory(prefix="kiang-", dir="/tmp")
            resources.callback(self._folder.cleanup)
            context = zmq.Context()
            resources.callback(context.destroy, linger=0)
            self._requests, self._statuses = context.socket(zmq.PUSH), context.socket(zmq.PULL)
            self._requests.bind(f"ipc://{self._folder.name}/requests")
            self._statuses.bind(f"ipc://{self._folder.name}/statuses")
            settings, role = pack_config(config), "calibrating" if calibrating else "driving"
            self._process = self._spawn(resources, "process", self._folder.name, settings, role)
            # Donkeycar's drivers stay out of the loop's process, and load too slowly to be started in an emergency.
            native = config.drive_train.kind == "pca9685"
            self._standby = None if native else self._spawn(resources, "neutral", "--standby", settings)
            self._resources = resources.pop_all()

    def wait_until_ready(self) -> None:
        """Returns once neutral is on the wire."""
        if self._standby is None:
            import_driver()
        give_up = time.monotonic() + START_SECONDS
        while not self._statuses.poll(_POLL_MS):
            if self._process.poll() is not None and not self._statuses.poll(_POLL_MS):
                raise KiangError(f"the actuator process exited with status {self._process.returncode} as it started")
            if time.monotonic() > give_up:
                self._process.kill()
                raise KiangError(f"the drive train did not start in {START_SECONDS:.0f} s; run `kiang doctor`")
        self._status = Status(*json.loads(self._statuses.recv()))
        if self._status.ended:
            raise KiangError(self._status.trouble or "the actuator process was stopped as it started")
        self._requests.poll(int(START_SECONDS * 1e3), zmq.POLLOUT)
        self._folder.cleanup()  # both sockets are connected, and now nothing else can be
        self._watcher.start()
        self._send_limits()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def armed(self) -> bool:
        return self._wanted and self._status.armed

    @property
    def applied(self) -> tuple[float, float]:
        """The steering (before trim) and throttle that last reached the wheels."""
        status = self._status
        return status.steering, status.throttle

    @property
    def stop_reason(self) -> str | None:
        """Why the car disarmed by itself, if it has since it was last armed."""
        return self._failure or self._status.stop_reason

    @property
    def trouble(self) -> str | None:
        """Set while writes are failing, when the wheels may still be turning."""
        return self._status.trouble

    @property
    def throttle_cap(self) -> float:
        return self._cap

    @throttle_cap.setter
    def throttle_cap(self, cap: float) -> None:
        self._cap = _checked("throttle cap", cap, 0, 1)
        self._send_limits()

    @property
    def steering_trim(self) -> float:
        return self._trim

    @steering_trim.setter
    def steering_trim(self, trim: float) -> None:
        self._trim = _checked("steering trim", trim, -0.5, 0.5)
        self._send_limits()

    def arm(self) -> bool:
        """False if the process refused, as it does while writes are failing."""
        with self._sending:
            self._wanted = True
            number = self._request("arm", time.monotonic())
        self._await(number, 2 * _SILENT_POLLS * _POLL_MS / 1e3)
        return self.armed

    def disarm(self) -> None:
        """Neither waits nor raises."""
        with self._sending:
            self._wanted = False
            self._request("disarm", time.monotonic())

    def send(self, steering: float, throttle: float, issued_at: float, reverse: bool = False) -> tuple[float, float]:
        """Send a command made from what was seen at `issued_at`, and return what reached the wheels.

        A negative throttle only brakes, unless `reverse` says that a person may be asking to back up.
        """
        if self._wanted:
            self._await(self._request("command", issued_at, steering, throttle, reverse), HEARTBEAT)
        elif self._failure:
            raise KiangError(self._failure)
        return self.applied if self._wanted or self.trouble else (0.0, 0.0)

    def send_counts(self, steering: int, throttle: int) -> None:
        """Raw pulses for calibration: under the same arming and time-out as commands, but no cap."""
        self._await(self._request("counts", time.monotonic(), steering, throttle), HEARTBEAT)

    def close(self) -> None:
        """Leave the car at neutral, or raise KiangError to say that it may not be."""
        if self._closing.is_set():
            return
        self._closing.set()
        self.disarm()
        _close_input(self._process)
        if self._watcher.is_alive():
            self._watcher.join(RETRY_SECONDS)
            self._abandoned = True  # over a failed bus the process stays behind, still trying for neutral
            self._watcher.join()
        with self._sending:
            self._resources.close()
        if self._watcher.ident and self.trouble:
            raise KiangError(self.trouble)

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.wait_until_ready()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _spawn(self, resources: ExitStack, module: str, *arguments: str) -> subprocess.Popen[bytes]:
        """In a session of its own, the child is out of reach of Ctrl-C, Ctrl-Z, a closed terminal and a group kill."""
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"parts.actuator.{module}", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            pass_fds=[self._claim],
        )
        resources.callback(_wait_briefly, child, 1.0)
        resources.callback(_close_input, child)
        return child

    def _request(self, kind: str, issued_at: float, *values: float) -> int:
        with self._sending:
            self._number += 1
            request = Request(self._number, kind, float(issued_at), tuple(map(float, values)))
            if not self._requests.closed:
                with suppress(zmq.Again):  # nobody is listening, which the watcher is about to deal with
                    self._requests.send(json.dumps(request).encode(), zmq.NOBLOCK)
            return request.number

    def _send_limits(self) -> None:
        with self._sending:
            self._request("limits", time.monotonic(), self._cap, self._trim)

    def _await(self, number: int, seconds: float) -> None:
        with self._heard:
            self._heard.wait_for(lambda: self._status.number >= number or self._failure, seconds)
        if self._failure:
            raise KiangError(self._failure)

    def _publish(self, status: Status, failure: str | None = None) -> None:
        with self._heard:
            self._status, self._failure = status, failure
            self._heard.notify_all()

    def _watch(self) -> None:
        silent = 0
        while not self._abandoned:
            if self._statuses.poll(_POLL_MS):
                silent, status = 0, Status(*json.loads(self._statuses.recv()))
                if status.ended:
                    return self._publish(status, None if self._closing.is_set() else "the actuator process was ended")
                self._publish(status)
            elif self._process.poll() is not None:
                return self._take_over("the actuator process died")
            elif (silent := silent + 1) == _SILENT_POLLS:
                return self._take_over("the actuator process stopped answering")
        return None

    def _take_over(self, cause: str) -> None:
        self._process.kill()
        _wait_briefly(self._process, HEARTBEAT)
        try:
            if self._standby is None:
                write_neutral(self._config)
            else:
                self._standby.communicate(b"\n", timeout=START_SECONDS)
                if self._standby.returncode:
                    raise KiangError("neutral could not be written; cut the car's power")
        except Exception as error:
            self._publish(self._status._replace(armed=False, trouble=f"{cause}, and {error}"), f"{cause}, and {error}")
        else:
            self._publish(Status(), f"{cause}, so the car was stopped")


def _checked(name: str, value: float, low: float, high: float) -> float:
    if not (math.isfinite(value) and low <= value <= high):
        raise KiangError(f"the {name} must lie between {low} and {high}, not {value}")
    return float(value)


def _close_input(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin is not None
    child.stdin.close()


def _wait_briefly(child: subprocess.Popen[bytes], seconds: float) -> None:
    with suppress(subprocess.TimeoutExpired):
        child.wait(seconds)
