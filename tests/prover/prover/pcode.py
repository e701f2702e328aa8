"""Runs ordinary instructions, by Ghidra's description of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import pypcode

from . import secrets
from . import terms as t
from .failure import Failure
from .memory import Memory
from .state import GENERAL, State
from .terms import Value

_CONTEXT = pypcode.Context("AARCH64:LE:64:v8A")
_FLAGS = ["NG", "ZR", "CY", "OV", "tmpNG", "tmpZR", "tmpCY", "tmpOV", "shift_carry"]
VECTORS = [f"v{number}.{half}" for number in range(32) for half in range(2)]
_WORDS = {
    **{_CONTEXT.registers[name].offset: name for name in [*GENERAL, "sp", "pc"]},
    **{_CONTEXT.registers[f"q{n // 2}"].offset + n % 2 * 8: it for n, it in enumerate(VECTORS)},
}
_SCRATCH = {_CONTEXT.registers[name].offset: name for name in _FLAGS}


def _sign(value: Value, bits: int) -> Value:
    return t.field(value, bits - 1, 1)


def _signed_less(a: Value, b: Value, bits: int) -> Value:
    if b == 0:
        return _sign(a, bits)
    return t.less(t.xor(a, 1 << bits - 1), t.xor(b, 1 << bits - 1))


def _overflows(a: Value, b: Value, result: Value, bits: int) -> Value:
    return _sign(t.and_(t.xor(a, result), t.xor(b, result)), bits)


def _shift_signed(a: Value, count: Value, bits: int) -> Value:
    fill = t.choose(_sign(a, bits), t.mask(bits), 0)
    return t.xor(t.shift_right(t.xor(a, fill), count), fill)


def _leading_zeros(a: Value, bits: int) -> Value:
    count: Value = bits
    for bit in range(bits):
        count = t.choose(t.field(a, bit, 1), bits - 1 - bit, count)
    return count


# Each takes its operands, then the first one's width. A result is cut to its own width afterwards.
_OPERATIONS: dict[str, Callable[..., Value]] = {
    "COPY": lambda a, _: a,
    "INT_ZEXT": lambda a, _: a,
    "INT_SEXT": lambda a, bits: t.sign_extend(a, bits, 128),
    "SUBPIECE": lambda a, count, _: t.shift_right(a, 8 * count),
    "INT_ADD": t.add,
    "INT_SUB": t.subtract,
    "INT_MULT": t.multiply,
    "INT_DIV": t.divide,
    "INT_2COMP": lambda a, bits: t.subtract(0, a, bits),
    "INT_NEGATE": lambda a, bits: t.xor(a, t.mask(bits)),
    "INT_LEFT": t.shift_left,
    "INT_RIGHT": lambda a, b, _: t.shift_right(a, b),
    "INT_SRIGHT": _shift_signed,
    "LZCOUNT": _leading_zeros,
    "INT_EQUAL": lambda a, b, _: t.equal(a, b),
    "INT_NOTEQUAL": lambda a, b, _: t.is_zero(t.equal(a, b)),
    "INT_LESS": lambda a, b, _: t.less(a, b),
    "INT_LESSEQUAL": lambda a, b, _: t.at_most(a, b),
    "INT_SLESS": _signed_less,
    "INT_SLESSEQUAL": lambda a, b, bits: t.is_zero(_signed_less(b, a, bits)),
    "INT_CARRY": lambda a, b, bits: t.less(t.add(a, b, bits), a),
    "INT_SCARRY": lambda a, b, bits: _overflows(a, b, t.add(a, b, bits), bits),
    "INT_SBORROW": lambda a, b, bits: _overflows(t.subtract(a, b, bits), b, a, bits),
    "BOOL_NEGATE": lambda a, _: t.is_zero(a),
    **dict.fromkeys(["INT_AND", "BOOL_AND"], lambda a, b, _: t.and_(a, b)),
    **dict.fromkeys(["INT_OR", "BOOL_OR"], lambda a, b, _: t.or_(a, b)),
    **dict.fromkeys(["INT_XOR", "BOOL_XOR"], lambda a, b, _: t.xor(a, b)),
    # An exclusive store succeeds. One that fails is tried again, and in the end does.
    "ExclusiveMonitorPass": lambda *_: 1,
    "ExclusiveMonitorsStatus": lambda *_: 0,
    "ClearExclusiveLocal": lambda *_: 0,
    "LOAcquire": lambda *_: 0,
    "LORelease": lambda *_: 0,
}


@dataclass(frozen=True, slots=True)
class _Operand:
    # A register's name or a temporary's number. Without one, the operand is `first` itself.
    key: str | int | None
    first: int
    bits: int


@dataclass(frozen=True, slots=True)
class _Operation:
    name: str
    inputs: list[_Operand]
    output: _Operand | None


def _operand(node: Any) -> _Operand:  # noqa: ANN401 - pypcode has no annotations
    space, offset, bits = node.space.name, node.offset, 8 * node.size
    if space == "const":
        return _Operand(None, offset & t.mask(bits), bits)
    if space == "ram":
        return _Operand("ram", offset, bits)
    if space == "unique":
        return _Operand(offset, 0, bits)
    if node.getRegisterName().startswith("tmp_"):
        return _Operand(-offset, 0, bits)
    if offset in _SCRATCH:
        return _Operand(_SCRATCH[offset], 0, bits)
    if offset & ~7 not in _WORDS or bits > 64:
        raise Failure(f"the register {node.getRegisterName()} is not modelled")
    return _Operand(_WORDS[offset & ~7], offset % 8 * 8, bits)


@cache
def _lift(encoding: int, pc: int) -> list[_Operation]:
    lifted = []
    for op in _CONTEXT.translate(encoding.to_bytes(4, "little"), pc, max_instructions=1).ops:
        name, inputs = op.opcode.name, op.inputs
        if name == "CALLOTHER":
            name = inputs[0].getUserDefinedOpName()
        if op.opcode.name in ("CALLOTHER", "LOAD", "STORE"):
            inputs = inputs[1:]
        if name != "IMARK":
            output = _operand(op.output) if op.output else None
            lifted.append(_Operation(name, [_operand(it) for it in inputs], output))
    return lifted


def register(state: State, name: str) -> Value:
    value: Value | None = state.get(name)
    return t.unknown(secrets.stale(name), 1 if name in _FLAGS else 64) if value is None else value


def clobber(state: State, registers: list[str]) -> None:
    for name in [*registers, *_FLAGS]:
        state.set(name, None)


class _Run:
    """One instruction. Its registers change only at its end, since a fork runs it again."""

    __slots__ = ("memory", "pending", "state")

    def __init__(self, state: State, memory: Memory) -> None:
        self.state, self.memory = state, memory
        self.pending: dict[str | int, Value] = {}

    def _whole(self, key: str | int) -> Value:
        value = self.pending.get(key)
        if value is not None:
            return value
        if isinstance(key, int):
            raise Failure("a part of a temporary is not modelled")
        return register(self.state, key)

    def read(self, operand: _Operand) -> Value:
        if operand.key is None:
            return operand.first
        if operand.key == "ram":
            return self.memory.load(self.state, operand.first, operand.bits // 8)
        value = self._whole(operand.key)
        if operand.bits == 64 and isinstance(operand.key, str):
            return value
        if isinstance(value, int):
            return value >> operand.first & (1 << operand.bits) - 1
        return t.field(value, operand.first, operand.bits)

    def write(self, operand: _Operand, value: Value) -> None:
        key = operand.key
        assert key is not None
        value = t.and_(value, (1 << operand.bits) - 1)
        if operand.bits < 64 and isinstance(key, str) and key not in _FLAGS:
            value = t.with_field(self._whole(key), operand.first, operand.bits, value)
        self.pending[key] = value


@cache
def _sources(encoding: int, pc: int) -> list[str] | None:
    """The registers on which it depends, if it only computes."""
    sources: list[str] = []
    written: set[object] = set()
    for operation in _lift(encoding, pc):
        output, read = operation.output, [it.key for it in operation.inputs]
        if operation.name not in _OPERATIONS or "ram" in read:
            return None
        if output and output.bits < 64 and output.key not in _FLAGS:
            read.append(output.key)
        sources += [it for it in read if isinstance(it, str) and it not in [*sources, *written]]
        written.add(output and output.key)
    return sources


_results: dict[tuple[object, ...], dict[str, Value]] = {}


def run(state: State, memory: Memory, encoding: int) -> None:
    """Runs the instruction at the state's PC. Most have had the same operands before."""
    sources = _sources(encoding, state.pc)
    key = None if sources is None else (encoding, state.pc, *map(state.get, sources))
    changed, next_pc = (key and _results.get(key), state.pc + 4)
    if not changed:
        changed, next_pc = _interpret(state, memory, encoding)
        if key:
            _results[key] = changed
    state.words.update(changed.items())
    state.writes.update(changed)
    state.pc = next_pc


def _interpret(state: State, memory: Memory, encoding: int) -> tuple[dict[str, Value], int]:
    """Returns the registers that change, and the next PC."""
    operations, run, next_pc = _lift(encoding, state.pc), _Run(state, memory), state.pc + 4
    # Branches within an instruction only skip forwards. Each is a target and its condition.
    skips: list[tuple[int, Value]] = []
    for index, operation in enumerate(operations):
        name, inputs, output = operation.name, operation.inputs, operation.output
        skipped = t.any_of([when for end, when in skips if index < end]) if skips else 0
        if skipped == 1:
            continue
        if compute := _OPERATIONS.get(name):
            result = compute(*map(run.read, inputs), inputs[0].bits if inputs else 0)
            if output:
                # A temporary that was skipped is never used, unless it was set before.
                is_new = isinstance(output.key, int) and output.key not in run.pending
                if skipped != 0 and not is_new:
                    result = t.choose(skipped, run.read(output), result)
                run.write(output, result)
            continue
        target = inputs[0]
        if name in ("BRANCH", "CBRANCH", "CALL"):
            condition = t.is_set(run.read(inputs[1])) if name == "CBRANCH" else 1
            if target.key is None or (target.first == next_pc and index + 1 < len(operations)):
                end = len(operations) if target.key else index + target.first
                if end > len(operations):
                    raise Failure("a loop within an instruction is not modelled")
                skips.append((end, t.and_(condition, t.is_zero(skipped))))
                continue
        if skipped != 0:
            raise Failure(f"a conditional {name} is not modelled")
        if name == "LOAD" and output:
            run.write(output, memory.load(state, run.read(target), output.bits // 8))
        elif name == "STORE":
            memory.store(state, run.read(target), inputs[1].bits // 8, run.read(inputs[1]))
        elif name in ("BRANCH", "CBRANCH", "CALL"):
            secrets.require_public(state, condition, "decides a branch")
            next_pc = target.first if state.decide(condition) else next_pc
        elif name in ("BRANCHIND", "CALLIND", "RETURN"):
            secrets.require_public(state, run.read(target), "decides a branch")
            next_pc = state.settle(run.read(target))
        else:
            raise Failure(f"{name} is not modelled")
        if name in ("CALL", "CALLIND"):
            state.set("calls", (*state.get("calls"), state.pc))
        elif name == "RETURN":
            state.set("calls", state.get("calls")[:-1])
    pending = run.pending.items()
    return {key: it for key, it in pending if isinstance(key, str) and key != "pc"}, next_pc
