"""Runs the radio on an inherited socket until the other end closes it."""

import argparse
import asyncio
import contextlib
import logging
import os
import socket
import time
from pathlib import Path

from .controller import Air, LeController
from .h4 import Deframer
from .keyboard import Keyboard, Typist
from .peer import Peer
from .sensor import Sensor

_ADDRESS = "02:4C:55:4C:4C:00"
_BACKLOG_LIMIT = 64 * 1024


class _Uart:
    """The controller's way to the host."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer

    def on_packet(self, packet: bytes) -> None:
        # A host that reads nothing is dead, and will reset the controller when it is back.
        if self._writer.transport.get_write_buffer_size() < _BACKLOG_LIMIT:
            self._writer.write(packet)


def _peers(air: Air) -> list[Peer]:
    keyboards = [
        Keyboard(air, "C0:00:00:00:00:02", "Lull Keyboard", wants_passkey=False),
        Keyboard(air, "C0:00:00:00:00:03", "Lull Passkey Keyboard", wants_passkey=True),
    ]
    return [
        Sensor(air, "C0:00:00:00:00:01", "Lull Sensor", b"hello over the air"),
        *keyboards,
        Typist(air, "C0:00:00:00:00:04", "Lull Typist", keyboards),
        Sensor(
            air, "C0:00:00:00:00:05", "\x1b[2JPrank\x07\u009b31m\nster", b"\x1b]0;title\x07\xff"
        ),
    ]


async def _serve(uart: socket.socket, bonds: Path | None) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=uart)
    air = Air()  # type: ignore[no-untyped-call]
    controller = LeController(air, _ADDRESS)
    controller.host = _Uart(writer)
    peers = _peers(air)
    for peer in peers:
        await peer.start(bonds)

    deframer = Deframer()
    while data := await reader.read(4096):
        for packet in deframer.feed(data, time.monotonic()):
            try:
                controller.on_packet(packet)
            except Exception:
                logging.exception("dropped the packet %s", packet.hex())


def main() -> None:
    parser = argparse.ArgumentParser(prog="radio", description=__doc__)
    parser.add_argument("uart", type=int, help="the descriptor of the socket")
    parser.add_argument("--bonds", type=Path, help="a file that keeps the devices' pairings")
    parser.add_argument("--verbose", action="store_true", help="log every packet")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.DEBUG if arguments.verbose else logging.WARNING)
    # The pairings are keys.
    os.umask(0o077)
    with contextlib.suppress(ConnectionError, KeyboardInterrupt):
        asyncio.run(_serve(socket.socket(fileno=arguments.uart), arguments.bonds))


if __name__ == "__main__":
    main()
