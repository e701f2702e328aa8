"""Which unknowns are one VM's own business, by the ABI and the threat model.

`linux.R` and `tee.R` are what the register R held at that VM's last exit. `saved.N` is a word of
the TEE's vCPU. `stale...` is whatever was left somewhere, by anybody. All others are public.
"""

from .failure import Leak
from .state import GENERAL, State
from .terms import Value, names

LINUX, TEE = "linux", "tee"
# Where Linux's own tables say that its store goes.
TRANSLATION = "linux.translation"

_FAULT = {"esr", "pc", "pstate", "sctlr_el1"}
# What each kind of exit hands to EL2. The PC is among them since a fault's log line has it.
_ARGUMENTS = {
    "call": {"esr", "pc", *GENERAL[:8]},
    "abort": {*_FAULT, "far", "hpfar"},
    "trap": _FAULT,
    "interrupt": {"pc"},
}


def saved(offset: int, is_pc: bool) -> str:
    return f"saved.{offset}.pc" if is_pc else f"saved.{offset}"


def stale(place: object) -> str:
    return f"stale.{place}"


def owner(name: str) -> str:
    return name.partition(".")[0]


def is_public(state: State, name: str) -> bool:
    vm, _, register = name.partition(".")
    if vm not in (LINUX, TEE):
        return name.endswith(".pc") if vm == "saved" else vm != "stale"
    if name.startswith(TRANSLATION):
        return True
    kind = state.get(f"{vm} exit")
    if vm == LINUX and (register == "pmcr_el0" or (kind == "abort" and register in GENERAL)):
        # EL2 must know whether Linux's counters run, and what Linux has tried to store.
        return True
    return register in _ARGUMENTS.get(kind, ())


def require_public(state: State, value: Value, what: str, besides: tuple[str, ...] = ()) -> None:
    """`besides` are the owners whose secrets may be in `value`."""
    for name in names(value):
        if owner(name) not in besides and not is_public(state, name):
            raise Leak(f"{name} {what}")
