"""Runs the instructions that Ghidra leaves undescribed: system registers, barriers and traps."""

from . import pcode, secrets
from .architecture import CHANGING, OF_EL2, WRITABLE, Core
from .failure import Failure
from .memory import Memory
from .state import GENERAL, State
from .terms import Value

ERET = 0xD69F_03E0
_SMC = 0xD400_0003
_SYNCHRONOUS, _SERROR = 0x200, 0x380
_NAMES = {code: name for name, (code, _) in WRITABLE.items()} | {
    code: name for name, code in OF_EL2.items()
}
_UNMASK_SERRORS, _MASK_SERRORS, _TRANSLATE = "0 3 4 4 7", "0 3 4 4 6", "1 0 7 8 0"
# Barriers, CLREX, NOP, and the maintenance of TLBs and caches. None changes a register or memory.
_NO_EFFECT = ("0 3 3 ", "0 3 2 0 0", "1 4 8 ", "1 0 7 1 0")
_SMCCC_VERSION = 0x8000_0000


def is_system(encoding: int) -> bool:
    return encoding >> 22 == 0b11_0101_0100 or encoding == _SMC


def take_exception(state: State, vector: int) -> None:
    """Enters EL2 from EL2."""
    for name in ("esr_el2", "far_el2", "hpfar_el2", "spsr_el2"):
        state.set(name, state.fresh(name))
    state.used_fresh()
    state.set("elr_el2", state.pc)
    state.pc = state.get("vbar_el2") + vector


class System:
    def __init__(self, memory: Memory, core: Core) -> None:
        self._memory, self._core, binary = memory, core, memory.binary
        self._may_abort = range(binary.symbols["may_abort"], binary.symbols["may_abort_end"])

    def aborts(self, state: State, encoding: int) -> bool:
        """Lets the bus refuse what EL2 does for a guest. Nothing else that is mapped aborts."""
        is_access = encoding & 0x0A00_0000 == 0x0800_0000 or encoding >> 19 == 0x1AA1
        if state.pc in self._may_abort and is_access and state.either("abort"):
            take_exception(state, _SYNCHRONOUS)
            return True
        return False

    def run(self, state: State, encoding: int) -> None:
        fields = [(19, 3), (16, 7), (12, 15), (8, 15), (5, 7)]
        code = " ".join(str(encoding >> shift & bits) for shift, bits in fields)
        target = f"x{encoding & 31}"
        if encoding == _SMC:
            self._call_firmware(state)
        elif encoding >> 21 & 1:
            value = self._read(state, code)
            if target != "x31":
                state.set(target, value)
        elif code in _NAMES:
            if _NAMES[code] not in self._core.absent:
                state.set(_NAMES[code], 0 if target == "x31" else pcode.register(state, target))
        elif code == _TRANSLATE:
            state.set("par_el1", state.fresh(secrets.TRANSLATION))
            state.used_fresh()
        elif code == _UNMASK_SERRORS:
            if state.either("serror"):
                return take_exception(state, _SERROR)
        elif code != _MASK_SERRORS and not code.startswith(_NO_EFFECT):
            raise Failure(f"the system instruction {code} is not modelled")
        state.pc += 4

    def _read(self, state: State, code: str) -> Value:
        if code in CHANGING.values():
            value = state.fresh("register")
            state.used_fresh()
            return value
        if code in _NAMES:
            return 0 if _NAMES[code] in self._core.absent else pcode.register(state, _NAMES[code])
        constant = self._core.constant(code)
        if constant is None:
            raise Failure(f"the system register {code} is not modelled")
        return constant

    def _call_firmware(self, state: State) -> None:
        """By SMCCC 1.1, the firmware changes x0-x3 alone."""
        results = GENERAL[:4]
        if self._memory.is_booting:
            answer = 0x1_0001 if state.get("x0") == _SMCCC_VERSION else 0
            state.set("x0", answer if self._core.has_workaround else 0xFFFF_FFFF)
            return
        for name in results:
            state.set(name, state.fresh(f"firmware's {name}"))
        state.used_fresh()
