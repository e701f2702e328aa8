"""What a guest leaves in the core, and what it must find there when it is entered."""

from collections.abc import Iterator

from . import pcode, secrets, terms
from .architecture import WRITABLE, Core
from .failure import Failure, Leak
from .invariant import View, is_below_el2
from .secrets import LINUX, TEE
from .shared import Lock, Shared, words_of
from .state import GENERAL, State
from .terms import Term, Value, unknown

_FROM_BELOW = 0x400
_CALLS, _ABORTS, _ABORTS_OF_EL2 = [0x16, 0x17], [0x20, 0x24], [0x21, 0x25]
# The bit of `HCR_EL2` that sends each asynchronous exception to EL2, and its vector.
_ROUTES = [(4, 0x80), (3, 0x100), (5, 0x180)]
# Stage 2 is on, EL1 is AArch64, and `SMC` is trapped.
_CONFINED = 1 << 0 | 1 << 31 | 1 << 19
_HELD_IN = {"pc": "elr_el2", "pstate": "spsr_el2"}
_INJECTION = {"pc", "pstate", "esr_el1", "elr_el1", "spsr_el1", "far_el1"}
# What the ABI lets EL2 change after each kind of exit. A trap may also load one general register.
_RESULTS = {
    "call": {*GENERAL[:8], "pc"},
    "abort": _INJECTION,
    "trap": _INJECTION,
    "interrupt": set[str](),
}
_REQUEST, _REQUEST_TO_OPTEE = set(GENERAL[:4]), _RESULTS["call"]


def loaded_vm(state: State) -> str:
    vttbr = state.get("vttbr_el2")
    if not isinstance(vttbr, int) or vttbr == 0:
        raise Leak("it enters a guest under a stage 2 that the loader has not made")
    return TEE if vttbr >> 48 else LINUX


def _without_padding(value: View) -> list[int]:
    """The addresses of its words."""
    if not value.type.members:
        return list(words_of(value))
    return [word for name in value.type.members for word in _without_padding(value[name])]


class Switch:
    def __init__(self, core: Core, shared: Shared) -> None:
        self._core, self._shared = core, shared
        # Where in its vCPU each of a TEE's registers is loaded from, and where it is stored.
        self._loaded_from: dict[str, set[int]] = {}
        self._stored_at: dict[str, set[int]] = {}
        self._of_tees: list[str] = []
        self._offsets: list[int] = []
        shared.on_release = self._check_saved

    def reachable(self, state: State) -> list[str]:
        """The registers that the guest which is loaded can read and write."""

        def control(name: str) -> int:
            value = state.get(name)
            if not isinstance(value, int):
                raise Leak(f"{name} is not what EL2 has chosen")
            return value

        if control("hcr_el2") & _CONFINED != _CONFINED:
            raise Leak("it enters a guest that is not confined")
        system = [name for name, (_, is_trapped) in WRITABLE.items() if not is_trapped(control)]
        present = [name for name in system if name not in self._core.absent]
        return [*GENERAL, *_HELD_IN, *pcode.VECTORS, *present]

    def exits(self, entered: State) -> Iterator[State]:
        """Each way in which that guest can come back, having done anything."""
        vm, vectors = loaded_vm(entered), entered.get("vbar_el2") + _FROM_BELOW
        kind = terms.field(unknown(f"{vm}.esr"), 26, 6)

        def is_among(classes: list[int]) -> Value:
            return terms.any_of([terms.equal(kind, it) for it in classes])

        ways = [
            ("trap", 0, terms.is_zero(is_among(_CALLS + _ABORTS + _ABORTS_OF_EL2))),
            ("abort", 0, is_among(_ABORTS)),
            ("call", 0, is_among(_CALLS)),
        ]
        routed = [vector for bit, vector in _ROUTES if entered.get("hcr_el2") >> bit & 1]
        for name, vector, condition in [("interrupt", it, 1) for it in routed] + ways:
            state = entered.given(condition)
            state.pc = vectors + vector
            pcode.clobber(state, ["esr_el2", "far_el2", "hpfar_el2"])
            reported = {"abort": ["esr", "far", "hpfar"], "interrupt": []}.get(name, ["esr"])
            for register in reported:
                state.set(f"{register}_el2", unknown(f"{vm}.{register}"))
            for register in self.reachable(entered):
                state.set(_HELD_IN.get(register, register), unknown(f"{vm}.{register}"))
            state.assume(is_below_el2(unknown(f"{vm}.pstate")))
            state.set(f"{vm} exit", name)
            state.set(f"{vm} kind", condition)
            state.reads, state.writes = set(), set()
            yield state

    def check_entry(self, state: State) -> None:
        vm = loaded_vm(state)
        registers = {
            it: pcode.register(state, _HELD_IN.get(it, it)) for it in self.reachable(state)
        }
        if not state.must_hold(is_below_el2(registers["pstate"])):
            raise Failure("it may return to a guest at EL2")
        held = self._shared.held(state)
        if vm == LINUX:
            if held:
                raise Failure(f"it enters Linux while it holds {held[0].name}")
            self._check_own(state, vm, registers)
            return
        (vcpu,) = [lock for lock in held if lock.is_vcpu]
        if state.get("vttbr_el2") != vcpu.parts[0]["context"]["vttbr"].number():
            raise Leak("it enters a TEE under another's stage 2")
        secrets.require_public(state, pcode.register(state, "vmpidr_el2"), "is read", ("saved",))
        self._of_tees = list(registers)
        request = _REQUEST_TO_OPTEE if vcpu.name.startswith("optee") else _REQUEST
        if state.get("tee exit"):
            self._check_own(state, vm, registers)
            return
        for name, value in registers.items():
            if isinstance(value, Term) and not value.args and secrets.owner(value.op) == "saved":
                self._loaded_from.setdefault(name, set()).add(int(value.op.split(".")[1]))
            elif name in request:
                secrets.require_public(state, value, f"reaches a TEE's {name}", ("saved",))
            else:
                raise Leak(f"a TEE finds {value} in {name}, and not what it left there")

    def _changed(self, state: State, vm: str, lost: list[str]) -> None:
        kind = state.get(f"{vm} exit")
        lost = [name for name in lost if name not in _RESULTS[kind]]
        if lost and not (kind in ("abort", "trap") and len(lost) == 1 and lost[0] in GENERAL):
            raise Leak(f"{vm} does not get its {lost[0]} back after its {kind}")

    def _check_own(self, state: State, vm: str, registers: dict[str, Value]) -> None:
        changed = [
            name for name, value in registers.items() if value is not unknown(f"{vm}.{name}")
        ]
        for name in changed:
            secrets.require_public(state, registers[name], f"reaches {vm}'s {name}", (vm,))
        self._changed(state, vm, changed)

    def _check_saved(self, state: State, lock: Lock) -> None:
        if not lock.is_vcpu or state.get(lock.parts[0].address) is None:
            return
        vcpu = lock.parts[0]
        self._offsets = self._offsets or [it - vcpu.address for it in _without_padding(vcpu)]
        places = {state.get(vcpu.address + offset): offset for offset in self._offsets}
        for value in places:
            secrets.require_public(state, value, "is left in a TEE's vCPU", (TEE, "saved"))
        if state.get("tee exit"):
            found = {name: places.get(unknown(f"{TEE}.{name}")) for name in self._of_tees}
            self._changed(state, TEE, [name for name, place in found.items() if place is None])
            for name, place in found.items():
                if place is not None and name not in _RESULTS[state.get("tee exit")]:
                    self._stored_at.setdefault(name, set()).add(place)

    def check_places(self) -> int:
        """Checks that a TEE's registers come from where they went, and counts them."""
        for name in self._of_tees:
            places = self._loaded_from.get(name, set())
            if len(places) != 1 or places != self._stored_at.get(name):
                raise Leak(f"a TEE's {name} is not loaded from where it was stored")
        return len(self._of_tees)
