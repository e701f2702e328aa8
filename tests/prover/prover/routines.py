"""The routines that are taken on trust. The arguments of each call to one are checked."""

import re
from collections.abc import Callable

from . import pcode, secrets, terms
from .binary import Binary
from .failure import Failure
from .memory import Memory
from .state import GENERAL, State
from .terms import Value

_CALLER_SAVED = GENERAL[:19]
# `cache::zero` needs both ends of its region to be multiples of this.
_ZERO_STEP = 8192


class Routines:
    def __init__(self, binary: Binary, memory: Memory) -> None:
        self._memory = memory
        effects: dict[str, Callable[[State, Value, Value, Value], Value]] = {
            r"^mem(cpy|move)$": self._copy,
            r"^memset$": self._fill,
            r"lull_arch.*cache5flush": self._flush,
            r"lull_arch.*cache4zero": self._zero,
            r"lull_runtime.*dma7is_idle": self._await_smmu,
            r"4core3fmt3num.*3fmt": self._format_number,
            r"core.*(panicking|slice5index|unwrap_failed)|rust_begin_unwind": self._panic,
        }
        self.entries = {
            address: effect
            for pattern, effect in effects.items()
            for name, address in binary.symbols.items()
            if re.search(pattern, name)
        }

    def run(self, state: State) -> None:
        arguments = [pcode.register(state, name) for name in _CALLER_SAVED[:3]]
        result = self.entries[state.pc](state, *arguments)
        pcode.clobber(state, _CALLER_SAVED)
        state.set("x0", result)
        state.set("calls", state.get("calls")[:-1])
        state.pc = state.get("x30")

    def _is_outside(self, state: State, start: Value, size: Value) -> bool:
        for value in (start, size):
            secrets.require_public(state, value, "chooses an address")
        return self._memory.is_inside(state, start, size, self._memory.layout.outside)

    def _chunks(self, state: State, size: Value, *starts: Value) -> list[tuple[int, int]]:
        """The offset and size of each aligned piece."""
        length, alignment = state.settle(size), 8
        for start in starts:
            alignment |= state.settle(start)
        step = alignment & -alignment
        whole = length - length % step
        return [(at, step) for at in range(0, whole, step)] + [
            (at, 1) for at in range(whole, length)
        ]

    def _copy(self, state: State, target: Value, source: Value, size: Value) -> Value:
        if not (self._is_outside(state, target, size) and self._is_outside(state, source, size)):
            pieces = self._chunks(state, size, target, source)
            values = [self._memory.load(state, terms.add(source, at), n) for at, n in pieces]
            for (at, length), value in zip(pieces, values, strict=True):
                self._memory.store(state, terms.add(target, at), length, value)
        return target

    def _fill(self, state: State, target: Value, byte: Value, size: Value) -> Value:
        byte = state.settle(terms.and_(byte, 0xFF))
        if not self._is_outside(state, target, size):
            for at, length in self._chunks(state, size, target):
                value = int.from_bytes(bytes([byte] * length))
                self._memory.store(state, terms.add(target, at), length, value)
        return target

    def _flush(self, state: State, start: Value, size: Value, _: Value) -> Value:
        symbols = self._memory.binary.symbols
        own = range(symbols["rodata_end"], symbols["runtime_end"])
        if not self._memory.is_inside(state, start, size, [own, *self._memory.layout.outside]):
            raise Failure("it flushes memory that may not be mapped")
        return 0

    def _zero(self, state: State, start: Value, size: Value, _: Value) -> Value:
        is_aligned = terms.is_zero(terms.and_(terms.or_(start, size), _ZERO_STEP - 1))
        if not (self._is_outside(state, start, size) and state.must_hold(is_aligned)):
            raise Failure("it zeroes what may not be a TEE's memory")
        return 0

    def _await_smmu(self, state: State, *_: Value) -> Value:
        """It reads two registers, at most a million times. At boot it is taken to answer."""
        if self._memory.is_booting:
            return 1
        answer = state.fresh("the SMMU's answer", 1)
        state.used_fresh()
        return answer

    def _format_number(self, state: State, number: Value, *_: Value) -> Value:
        """Rust's own, which adds some digits to the log that is held."""
        secrets.require_public(state, self._memory.load(state, number, 1), "is logged")
        shared = self._memory.shared
        for lock in shared.held(state):
            if any(part.type.name == "Log" for part in lock.parts):
                shared.forget(state, lock)
        return 0

    def _panic(self, *_: object) -> Value:
        raise Failure("it panics")
