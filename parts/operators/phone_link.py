"""One open phone page: the messages that it sends, and the status and video that it gets."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal

from aiohttp import WSMsgType, web
from pydantic import Field, ValidationError

from parts.operators.controls import Controls
from parts.operators.live_view import LiveView
from vehicle.safety import Mode, Operator, Sticks
from vehicle.settings import Settings

_STATUS_PERIOD = 0.1
_VIDEO_PERIOD = 1 / 35
_FRAMES_IN_FLIGHT = 2  # a slow link gets fewer frames, never older ones


class Message(Settings):
    do: str
    sent: float = 0.0
    """On the car's clock, as well as the page can tell. It errs on the early side."""
    steering: float = Field(0.0, ge=-1, le=1)
    throttle: float = Field(0.0, ge=-1, le=1)
    mode: Mode = Mode.MANUAL
    steps: Literal[-1, 0, 1] = 0
    name: str = ""


Action = Callable[[Message], object]


class PhoneLink:
    """It is an operator for as long as its socket is open. The page closes the socket when it is hidden."""

    def __init__(
        self,
        socket: web.WebSocketResponse,
        controls: Controls,
        view: LiveView,
        status: Callable[[], dict[str, Any]],
        more_actions: Mapping[str, Action],
    ) -> None:
        self._socket, self._controls, self._view, self._status = socket, controls, view, status
        self._operator = Operator("phone")
        self._unseen_frames = 0
        self._actions: dict[str, Action] = {
            "sticks": self._report,
            "arm": self._arm,
            "mode": lambda message: controls.safety.set_mode(message.mode),
            "cap": lambda message: controls.nudge_cap(message.steps),
            "trim": lambda message: controls.nudge_trim(message.steps),
            "gain": lambda message: controls.nudge_gain(message.name, message.steps),
            "save_gains": lambda _: controls.save_gains(),
            "pilot": lambda message: controls.choose_pilot(message.name),
            "record": lambda _: controls.toggle_recording(),
            "erase": lambda _: controls.erase(),
            **more_actions,
        }

    async def serve(self) -> None:
        senders = [asyncio.create_task(self._keep_sending(send)) for send in (self._send_status, self._send_video)]
        reason = "the phone's connection was lost"
        try:
            async for packet in self._socket:
                if packet.type is not WSMsgType.TEXT:
                    break
                message = Message.model_validate_json(packet.data)
                if message.do == "hidden":
                    reason = "the phone's page was hidden"
                    break
                self._obey(message)
        except ValidationError:
            reason = "the phone sent a message that makes no sense"
        finally:
            self._controls.safety.leave(self._operator, reason)
            for sender in senders:
                sender.cancel()

    def _obey(self, message: Message) -> None:
        if message.do == "stop":  # however late it is
            self._controls.safety.stop("emergency stop from the phone")
        elif message.do == "seen":
            self._unseen_frames -= 1
        elif message.do in self._actions and not self._controls.safety.is_late(message.sent):
            self._actions[message.do](message)
        elif message.do == "arm":
            self._controls.notices.tell("Not armed: the Wi-Fi is too slow right now")

    def _report(self, message: Message) -> None:
        self._controls.safety.report(self._operator, Sticks(message.steering, message.throttle), message.sent)

    def _arm(self, message: Message) -> None:
        self._report(message)
        self._controls.safety.arm(self._operator)

    async def _keep_sending(self, send: Callable[[], Any]) -> None:
        with suppress(ConnectionError):
            while True:
                await send()

    async def _send_status(self) -> None:
        mine = self._controls.safety.owner is self._operator
        await self._socket.send_json(self._status() | {"armed_here": mine, "time": time.monotonic()})
        await asyncio.sleep(_STATUS_PERIOD)

    async def _send_video(self) -> None:
        await self._view.changed()
        started = time.monotonic()
        if self._unseen_frames < _FRAMES_IN_FLIGHT * len(self._view.feeds):
            for picture in self._view.jpegs():
                self._unseen_frames += 1
                await self._socket.send_bytes(picture)
            await asyncio.sleep(started + _VIDEO_PERIOD - time.monotonic())
