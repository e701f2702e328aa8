"""A GATT device with one characteristic of each kind."""

import asyncio
import itertools

from bumble.att import Bearer
from bumble.device import Connection
from bumble.gatt import Characteristic, Service

from .controller import Air
from .peer import Peer, uuid

_COUNT_SECONDS = 0.2
_Can = Characteristic.Properties


class Sensor(Peer):
    """Offers a greeting, a note to overwrite, a counter, and a secret for those who pair."""

    def __init__(self, air: Air, address: str, name: str, greeting: bytes) -> None:
        super().__init__(air, address, name)
        self._counting: asyncio.Task[None] | None = None
        self._counter = Characteristic(uuid(3), _Can.NOTIFY, Characteristic.READABLE, b"")
        self._counter.on(Characteristic.EVENT_SUBSCRIPTION, self._on_subscription)
        self.device.on(self.device.EVENT_CONNECTION, self._on_connection)
        open_to_all = Characteristic.READABLE | Characteristic.WRITEABLE
        encrypted = Characteristic.READABLE | Characteristic.READ_REQUIRES_ENCRYPTION
        characteristics = [
            Characteristic(uuid(1), _Can.READ, Characteristic.READABLE, greeting),
            Characteristic(uuid(2), _Can.READ | _Can.WRITE, open_to_all, b""),
            self._counter,
            Characteristic(uuid(4), _Can.READ, encrypted, b"for paired eyes only"),
        ]
        self.offer([Service(uuid(0), characteristics)])

    def _on_connection(self, connection: Connection) -> None:
        connection.on(connection.EVENT_DISCONNECTION, lambda _: self._stop_counting())

    def _on_subscription(self, _bearer: Bearer, notify: bool, _indicate: bool) -> None:
        self._stop_counting()
        if notify:
            self._counting = asyncio.create_task(self._count())

    def _stop_counting(self) -> None:
        if self._counting:
            self._counting.cancel()

    async def _count(self) -> None:
        for count in itertools.count(1):
            await asyncio.sleep(_COUNT_SECONDS)
            await self.device.notify_subscribers(self._counter, str(count).encode())
