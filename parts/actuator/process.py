"""The actuator process: python -P -m parts.actuator.process SOCKET_FOLDER SETTINGS [calibrating]

Its standard input is a pipe from the loop, whose closing says at once that the loop has gone.
"""

import json
import math
import os
import signal
import sys
import time
from contextlib import suppress

import zmq

from parts.actuator.guard import WRITE_PATIENCE, Guard
from parts.actuator.protocol import HEARTBEAT, Request, Status, unpack_config
from parts.actuator.wheels import open_at_neutral
from vehicle.errors import KiangError

LAST_NEUTRAL_SECONDS = 60.0
"""How long it outlives the loop, trying for neutral over a failed bus."""


def _report(statuses: zmq.Socket, status: Status) -> None:
    with suppress(zmq.Again):  # a loop that has stopped listening must not hold this process up
        statuses.send(json.dumps(status).encode(), zmq.NOBLOCK)


def _drain(requests: zmq.Socket) -> list[Request]:
    arrived = []
    with suppress(zmq.Again):
        while True:
            arrived.append(Request(*json.loads(requests.recv(zmq.NOBLOCK))))
    return arrived


def _serve(guard: Guard, requests: zmq.Socket, statuses: zmq.Socket, signals: list[int]) -> None:
    poller = zmq.Poller()
    poller.register(requests, zmq.POLLIN)
    poller.register(sys.stdin.fileno(), zmq.POLLIN)
    while not signals:
        wait = max(min(HEARTBEAT, guard.deadline - time.monotonic()), 0)
        if sys.stdin.fileno() in dict(poller.poll(math.ceil(wait * 1e3))):
            return
        guard.step(_drain(requests), time.monotonic())
        _report(statuses, guard.status)
        guard.check_board(time.monotonic())


def _finish(guard: Guard, statuses: zmq.Socket) -> None:
    patience = LAST_NEUTRAL_SECONDS if guard.status.throttle or guard.status.armed else 4 * HEARTBEAT
    give_up = time.monotonic() + patience
    guard.disarm()
    while True:
        guard.step([], time.monotonic())
        guard.check_board(time.monotonic())
        if not guard.status.trouble or time.monotonic() > give_up:
            break
        _report(statuses, guard.status)
        time.sleep(HEARTBEAT)
    _report(statuses, guard.status._replace(ended=True))


def main(folder: str, settings: str, role: str = "driving") -> None:
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda received, _: signals.append(received))
    context = zmq.Context()
    requests, statuses = context.socket(zmq.PULL), context.socket(zmq.PUSH)
    requests.connect(f"ipc://{folder}/requests")
    statuses.connect(f"ipc://{folder}/statuses")
    try:
        wheels = open_at_neutral(unpack_config(settings), 2 * WRITE_PATIENCE)
    except Exception as error:
        cause = str(error) if isinstance(error, KiangError) else f"the drive train did not start: {error}"
        _report(statuses, Status(trouble=cause, ended=True))
    else:
        guard = Guard(wheels, time.monotonic(), calibrating=role == "calibrating")
        try:
            _serve(guard, requests, statuses, signals)
        finally:
            _finish(guard, statuses)
            wheels.settle()
    context.destroy(linger=100)
    os._exit(0)  # a VESC's heartbeat thread would keep the process alive


if __name__ == "__main__":
    main(*sys.argv[1:])
