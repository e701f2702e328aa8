"""Terms must mean what plain arithmetic does, however they have been simplified."""

import random
import unittest

from prover import solver
from prover import terms as t

OPERATIONS = [
    (lambda a, b, _: t.and_(a, b), lambda a, b, _: a & b),
    (lambda a, b, _: t.or_(a, b), lambda a, b, _: a | b),
    (lambda a, b, _: t.xor(a, b), lambda a, b, _: a ^ b),
    (lambda a, b, _: t.shift_right(a, b), lambda a, b, _: a >> min(b, 200)),
    (t.shift_left, lambda a, b, bits: (a << min(b, 200)) % 2**bits),
    (t.add, lambda a, b, bits: (a + b) % 2**bits),
    (t.subtract, lambda a, b, bits: (a - b) % 2**bits),
    (t.multiply, lambda a, b, bits: a * b % 2**bits),
    (t.divide, lambda a, b, _: a // b if b else 0),
    (lambda a, b, _: t.equal(a, b), lambda a, b, _: int(a == b)),
    (lambda a, b, _: t.less(a, b), lambda a, b, _: int(a < b)),
    (lambda a, b, _: t.choose(a, b, 5), lambda a, b, _: b if a else 5),
    (
        lambda a, b, _: t.with_field(a, 8, 8, t.field(b, 0, 8)),
        lambda a, b, _: a & ~0xFF00 | b % 256 << 8,
    ),
]
CONSTANTS = [0, 1, 2, 4, 8, 16, 31, 32, 63, 64, 0xFF, 0xFF00, 2**31, 2**32 - 1, 2**63, 2**64 - 1]


class Terms(unittest.TestCase):
    def test_random_terms_have_the_values_and_bounds_that_arithmetic_gives(self):
        rng = random.Random(1)
        for _ in range(100):
            numbers = [rng.choice([*CONSTANTS, rng.getrandbits(64)]) for _ in range(2)]
            pool = [(t.unknown(name), number) for name, number in zip("ab", numbers, strict=True)]
            facts = frozenset(t.equal(*pair) for pair in pool)
            for _ in range(12):
                (build, compute), bits = rng.choice(OPERATIONS), rng.choice([8, 32, 64])
                constant = rng.choice(CONSTANTS)
                (a, x), (b, y) = rng.sample([rng.choice(pool[-3:]), *pool[-1:], (constant,) * 2], 2)
                term = build(t.field(a, 0, bits), t.field(b, 0, bits), bits)
                expected = compute(x % 2**bits, y % 2**bits, bits)
                found = (term,) if isinstance(term, int) else solver.values(facts, term, 2)[0]
                self.assertEqual(found, (expected,), term)
                low, high = t.bounds(term)
                self.assertTrue(low <= expected <= high and expected & ~t.ones(term) == 0, term)
                pool.append((term, expected))
