"""The deframer finds its place again wherever a host dies."""

import random
import unittest

from radio.h4 import MAX_PAYLOAD, RESET, Deframer

LATER = 10.0


def acl(payload: bytes) -> bytes:
    return b"\x02\x01\x00" + len(payload).to_bytes(2, "little") + payload


def command(parameters: bytes) -> bytes:
    return b"\x01\x08\x20" + bytes([len(parameters)]) + parameters


def trickle(deframer: Deframer, data: bytes, now: float) -> list[bytes]:
    return [packet for byte in data for packet in deframer.feed(bytes([byte]), now)]


class DeframerTest(unittest.TestCase):
    def test_packets_survive_any_split(self) -> None:
        chance = random.Random(1)
        makers = chance.choices([acl, command], k=200)
        packets = [make(chance.randbytes(chance.randint(0, MAX_PAYLOAD))) for make in makers]
        stream = b"".join(packets)
        deframer, found, now = Deframer(), [], 0.0
        while stream:
            size = chance.randint(1, 40)
            now += chance.choice([0, LATER])
            found += deframer.feed(stream[:size], now)
            stream = stream[size:]
        self.assertEqual(found, packets)

    def test_a_restart_drops_the_packet_that_it_cut(self) -> None:
        for packet in (acl(b"some data"), command(b"parameters")):
            for cut in range(len(packet)):
                deframer = Deframer()
                self.assertEqual(trickle(deframer, packet[:cut], 0), [])
                self.assertEqual(trickle(deframer, RESET + packet, LATER), [RESET, packet])

    def test_data_that_looks_like_a_reset_is_data(self) -> None:
        self.assertEqual(trickle(Deframer(), acl(RESET), 0), [acl(RESET)])

    def test_nonsense_is_skipped_until_a_reset(self) -> None:
        for nonsense in (b"\xff" + command(b"hidden"), b"\x02\x01\x00\xff\xff"):
            self.assertEqual(trickle(Deframer(), nonsense + RESET, 0), [RESET])
