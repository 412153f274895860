"""Speaks the phone page's protocol without a browser."""

import asyncio
import json
import threading
import time

import aiohttp


class FakePhone:
    def __init__(self, link, **options):
        self.sticks = {"steering": 0, "throttle": 0}
        self.silent = False
        self.watching = True
        self.status = None
        self.pictures, self.picture = 0, None
        self.last_sent = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._call(self._connect(link, options))
        except BaseException:
            self.close()
            raise

    def send(self, action, age=0.0, **details):
        self.send_text(json.dumps({"do": action, "sent": time.monotonic() - age, **details}))

    def send_text(self, text):
        self._call(self._socket.send_str(text))

    @property
    def connected(self):
        return not self._socket.closed

    def close(self):
        if self._thread.is_alive():
            self._call(self._disconnect())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(20)

    async def _connect(self, link, options):
        self._tasks, self._session = [], aiohttp.ClientSession()
        self._socket = await self._session.ws_connect(link + "link", **options)
        while self.status is None:
            await self._take(await self._socket.receive())
        self._tasks = [asyncio.create_task(self._listen()), asyncio.create_task(self._beat())]

    async def _disconnect(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._session.close()

    async def _listen(self):
        async for packet in self._socket:
            await self._take(packet)

    async def _take(self, packet):
        if packet.type is aiohttp.WSMsgType.TEXT:
            self.status = packet.json()
        else:
            self.pictures, self.picture = self.pictures + 1, packet.data
            if self.watching and not self.silent:
                await self._socket.send_json({"do": "seen"})

    async def _beat(self):
        while True:
            if not self.silent:
                self.last_sent = time.monotonic()
                await self._socket.send_json({"do": "sticks", "sent": self.last_sent, **self.sticks})
            await asyncio.sleep(0.025)
