"""The keyboard's layout, and the file of pairings."""

import unittest
from pathlib import Path

from bumble.att import ATT_Error

from radio.keyboard import report_for
from radio.peer import key_store


class PeersTest(unittest.IsolatedAsyncioTestCase):
    def test_characters_become_the_usages_of_a_us_keyboard(self) -> None:
        reports = [report_for(character).hex() for character in b"aZ0\n /?"]
        self.assertEqual(reports, ["0004", "021d", "0027", "0028", "002c", "0038", "0238"])
        self.assertEqual(len({report_for(character) for character in range(32, 127)}), 95)
        for character in (0, 0xE9):
            self.assertRaises(ATT_Error, report_for, character)

    async def test_version_1_of_the_pairings_is_read(self) -> None:
        bonds = Path(__file__).parent / "fixtures/bluetooth-bonds-v1.json"
        keys = await key_store("C0:00:00:00:00:02", bonds).get("02:4C:55:4C:4C:00/P")
        self.assertEqual(keys and keys.ltk and keys.ltk.value, bytes(16))
        self.assertEqual(await key_store("C0:00:00:00:00:01", bonds).get_all(), [])
