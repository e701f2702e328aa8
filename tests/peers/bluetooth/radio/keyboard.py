"""HID-over-GATT keyboards, and a device that types on them."""

import asyncio
import string
import struct
from collections.abc import Sequence

from bumble import att, gatt
from bumble.core import AdvertisingData
from bumble.device import Connection
from bumble.gatt import Characteristic, CharacteristicValue, Descriptor, Service
from bumble.pairing import PairingDelegate

from .controller import Air
from .peer import Peer, uuid

_Can = Characteristic.Properties
_KEYBOARD_APPEARANCE = struct.pack("<H", 0x03C1)
# HID 1.11, for no country, normally connectable.
_HID_INFORMATION = struct.pack("<HBB", 0x0111, 0, 0x02)
# Report 1, an input.
_REPORT_REFERENCE = bytes([1, 1])
_REPORT_MAP = bytes.fromhex(
    "05 01 09 06 a1 01 85 01"  # a keyboard, whose report 1 has
    "05 07 19 e0 29 e7 15 00 25 01 75 01 95 08 81 02"  # a bit for each modifier
    "19 00 29 65 15 00 25 65 75 08 95 01 81 00"  # and a byte for one key
    "c0"
)
_RELEASED = bytes(2)
_LEFT_SHIFT = 0x02
# A US layout, in the order of HID's usages. NUL stands for a key that it lacks.
_FIRST_USAGE = 4
_PLAIN = (string.ascii_lowercase + "1234567890\n\x1b\b\t -=[]\\\0;'`,./").encode()
_SHIFTED = (string.ascii_uppercase + '!@#$%^&*()\0\0\0\0\0_+{}|\0:"~<>?').encode()
# ATT leaves the codes from 0x80 to applications.
_NOBODY_LISTENS = 0x80
_NO_SUCH_KEY = 0x81


def report_for(character: int) -> bytes:
    """The report that holds down the keys for an ASCII character."""
    for modifiers, layout in ((0, _PLAIN), (_LEFT_SHIFT, _SHIFTED)):
        if character and character in layout:
            return bytes([modifiers, _FIRST_USAGE + layout.index(character)])
    raise att.ATT_Error(_NO_SUCH_KEY)


class _PasskeyEntry(PairingDelegate):
    """Takes the passkey from what is typed while pairing."""

    def __init__(self) -> None:
        super().__init__(PairingDelegate.KEYBOARD_INPUT_ONLY)
        self.typed: asyncio.Future[bytes] | None = None

    async def accept(self) -> bool:
        # The host may show the passkey before this side is asked for it.
        self.typed = asyncio.get_running_loop().create_future()
        return True

    async def get_number(self) -> int | None:
        digits = (await self.typed).strip() if self.typed else b""
        return int(digits) if digits.isdigit() and len(digits) <= 6 else None


class Keyboard(Peer):
    """Sends keys over an encrypted connection only."""

    def __init__(self, air: Air, address: str, name: str, *, wants_passkey: bool) -> None:
        super().__init__(air, address, name)
        self._passkey = _PasskeyEntry()
        if wants_passkey:
            self.delegate = self._passkey
        self.advertised.append((AdvertisingData.APPEARANCE, _KEYBOARD_APPEARANCE))

        readable = Characteristic.READABLE | Characteristic.READ_REQUIRES_ENCRYPTION
        writable = Characteristic.WRITEABLE | Characteristic.WRITE_REQUIRES_ENCRYPTION
        reference = Descriptor(gatt.GATT_REPORT_REFERENCE_DESCRIPTOR, readable, _REPORT_REFERENCE)
        self._report = Characteristic(
            gatt.GATT_REPORT_CHARACTERISTIC,
            _Can.READ | _Can.NOTIFY,
            readable,
            _RELEASED,
            [reference],
        )
        others = [
            (gatt.GATT_HID_INFORMATION_CHARACTERISTIC, _Can.READ, readable, _HID_INFORMATION),
            (gatt.GATT_REPORT_MAP_CHARACTERISTIC, _Can.READ, readable, _REPORT_MAP),
            (
                gatt.GATT_HID_CONTROL_POINT_CHARACTERISTIC,
                _Can.WRITE_WITHOUT_RESPONSE,
                writable,
                b"",
            ),
        ]
        characteristics = [*(Characteristic(*fields) for fields in others), self._report]
        self.offer([Service(gatt.GATT_HUMAN_INTERFACE_DEVICE_SERVICE, characteristics)])

    async def type(self, text: bytes) -> None:
        """Presses and releases a key for each character, or enters the passkey while pairing."""
        reports = [report_for(character) for character in text]
        connection = next(iter(self.device.connections.values()), None)
        if connection and connection.is_encrypted:
            for report in reports:
                for state in (report, _RELEASED):
                    # Forced, since a bonded host need not subscribe again.
                    await self.device.notify_subscriber(connection, self._report, state, force=True)
        elif connection and self._passkey.typed and not self._passkey.typed.done():
            self._passkey.typed.set_result(text)
        else:
            raise att.ATT_Error(_NOBODY_LISTENS)


class Typist(Peer):
    """Stands in for fingers: what is written to its nth characteristic, keyboard n types."""

    def __init__(self, air: Air, address: str, name: str, keyboards: Sequence[Keyboard]) -> None:
        super().__init__(air, address, name)
        hands = [_hand(uuid(0x101 + n), keyboard) for n, keyboard in enumerate(keyboards)]
        self.offer([Service(uuid(0x100), hands)])


def _hand(characteristic: str, keyboard: Keyboard) -> Characteristic[bytes]:
    async def write(_: Connection, text: bytes) -> None:
        await keyboard.type(text)

    value = CharacteristicValue(write=write)
    return Characteristic(characteristic, _Can.WRITE, Characteristic.WRITEABLE, value)
