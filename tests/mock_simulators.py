"""Scripted stand-ins for the Donkey and Udacity simulators. The test decides each frame that they send."""

import asyncio
import base64
import json
import queue
import re
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import aiohttp
import cv2
import numpy as np

RED_PICTURE = np.full((24, 32, 3), (200, 30, 30), np.uint8)
IMAGE = base64.b64encode(cv2.imencode(".jpg", RED_PICTURE[..., ::-1])[1]).decode()


def in_background(function, *arguments):
    executor = ThreadPoolExecutor(1)
    future = executor.submit(function, *arguments)
    executor.shutdown(wait=False)
    return future


class MockDonkey:
    """It reads as strictly as Unity: flat objects, only strings, and nothing between them."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(20)
        self.port = self._listener.getsockname()[1]
        self.world = f"donkey://127.0.0.1:{self.port}/warehouse"
        self.socket, self.time, self.commas, self._unread = None, 100.0, False, b""

    def accept(self, greeting="car_loaded"):
        self.socket = self._listener.accept()[0]
        self.socket.settimeout(20)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if greeting:
            self.send(greeting)

    def encode(self, kind, **fields):
        line = json.dumps({"msg_type": kind, **fields}, separators=(",", ":"))
        return (re.sub(r"(?<=\d)\.(?=\d)", ",", line) if self.commas else line).encode() + b"\n"

    def send(self, kind, **fields):
        self.socket.sendall(self.encode(kind, **fields))

    def frame(self, x=0.0, speed=0.0, **changes):
        """A car on a road along +x. A field given as None is left out."""
        self.time += 0.05
        fields = {"image": IMAGE, "time": self.time, "hit": "none", "speed": speed, "vel_z": speed}
        fields |= {"pos_x": x, "pos_z": 0.0, "yaw": 90.0, "cte": 0.0} | changes
        self.send("telemetry", **{name: value for name, value in fields.items() if value is not None})

    def next(self):
        while b"}" not in self._unread:
            received = self.socket.recv(4096)
            assert received, "the client has gone"
            self._unread += received
        text, _, self._unread = self._unread.partition(b"}")
        assert text.startswith(b"{")
        message = json.loads(text + b"}")
        assert all(isinstance(value, str) for value in message.values())
        return message

    def heard(self):
        """The types of all the messages that have come."""
        kinds = []
        while self._unread or select.select([self.socket], [], [], 0.1)[0]:
            kinds.append(self.next()["msg_type"])
        return kinds

    def close(self):
        self._listener.close()
        if self.socket:
            self.socket.close()


class MockUdacity:
    """One connection of a Udacity simulator. It dials until the server is there."""

    def __init__(self, port, **options):
        self._received = queue.Queue()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._call(self._connect(f"ws://127.0.0.1:{port}/socket.io/?EIO=4&transport=websocket", options))
        except BaseException:
            self.close()
            raise

    def say(self, text):
        self._call(self._socket.send_str(text))

    def frame(self, fields):
        self.say("42" + json.dumps(["telemetry", fields]))

    def next(self, seconds=20):
        return self._received.get(timeout=seconds)

    def event(self, skip="manual"):
        while (event := json.loads(self.next()[2:]))[0] == skip:
            pass
        return event

    def close(self):
        if self._thread.is_alive():
            self._call(self._session.close())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(20)

    async def _connect(self, url, options):
        self._session, self._socket = aiohttp.ClientSession(), None
        while self._socket is None:
            with suppress(aiohttp.ClientConnectorError):
                self._socket = await self._session.ws_connect(url, **options)
            await asyncio.sleep(0.01)
        self._reading = asyncio.create_task(self._read())

    async def _read(self):
        async for message in self._socket:
            self._received.put(message.data)
