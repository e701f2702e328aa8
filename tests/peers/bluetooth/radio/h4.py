"""Splits a UART's bytes into HCI packets, for a host that may die in the middle of one."""

RESET = bytes.fromhex("01030c00")
# A restart takes longer than this.
PAUSE_SECONDS = 0.3

_COMMAND = 1
_ACL_DATA = 2
# By packet type: where its length field starts and ends.
_LENGTH_FIELDS = {_COMMAND: (3, 4), _ACL_DATA: (3, 5)}
MAX_PAYLOAD = 255


class Deframer:
    """H4 has no frame marks, so HCI_Reset serves as one.

    It is believed in mid-packet if a pause comes before it, and anywhere after nonsense.
    """

    def __init__(self) -> None:
        self._pending = bytearray()
        self._last_arrival = 0.0
        # Where in the pending bytes a restarted host would have begun.
        self._pause: int | None = None
        self._is_lost = False

    def feed(self, data: bytes, now: float) -> list[bytes]:
        """Takes bytes that arrived at `now`, in seconds, and returns the packets they complete."""
        if self._pending and self._pause is None and now - self._last_arrival > PAUSE_SECONDS:
            self._pause = len(self._pending)
        self._last_arrival = now
        self._pending += data

        if self._pause is not None:
            resumed = self._pending[self._pause :]
            if resumed.startswith(RESET):
                self._pending = resumed
            elif RESET.startswith(resumed):
                return []
            self._pause = None
        return list(iter(self._take_packet, None))

    def _take_packet(self) -> bytes | None:
        if self._is_lost:
            start = self._pending.find(RESET)
            if start < 0:
                del self._pending[: 1 - len(RESET)]
                return None
            del self._pending[:start]
            self._is_lost = False
        if not self._pending:
            return None

        start, end = _LENGTH_FIELDS.get(self._pending[0], (0, 0))
        length = int.from_bytes(self._pending[start:end], "little")
        if not end or length > MAX_PAYLOAD:
            self._is_lost = True
            return self._take_packet()
        if len(self._pending) < end + length:
            return None
        packet = bytes(self._pending[: end + length])
        del self._pending[: len(packet)]
        return packet
