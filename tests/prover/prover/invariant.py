"""What holds of the runtime's shared data whenever its lock is free.

Taking a lock gives any data that meets this, and releasing it must leave such data.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .binary import Type
from .terms import Value, all_of, and_, any_of, at_most, equal, field, implies, is_zero, less, or_

_MOST_VMS = 33
_RESTART_STEP = 64 * 1024


@dataclass
class View:
    """A Rust value in memory."""

    type: Type
    address: int
    read: Callable[[int, int], Value]

    def __getitem__(self, member: str) -> View:
        offset, inner = self.type.members[member]
        return View(inner, self.address + offset, self.read)

    def number(self) -> Value:
        return self.read(self.address, self.type.size)

    def variant(self, name: str) -> View:
        return View(self.type.variants[name][1], self.address, self.read)

    def is_(self, name: str) -> Value:
        """Whether this enum is that variant."""
        offset, size = self.type.tag
        tag, tags = self.read(self.address + offset, size), self.type.variants
        if (own := tags[name][0]) is not None:
            return equal(tag, own % (1 << 8 * size))
        return is_zero(any_of([self.is_(other) for other in tags if other != name]))


def is_valid(value: View) -> Value:
    """Whether it is a value of its type."""
    kind = value.type
    if kind.name == "VmId":
        return less(value.number(), _MOST_VMS)
    if kind.numbers:
        return any_of([equal(value.number(), number) for number in kind.numbers])
    if kind.variants:
        return any_of([and_(value.is_(it), is_valid(value.variant(it))) for it in kind.variants])
    return all_of([is_valid(value[member]) for member in kind.members])


def is_below_el2(pstate: Value) -> Value:
    is_aarch32, is_el2_or_el3 = field(pstate, 4, 1), field(pstate, 3, 1)
    return or_(is_aarch32, is_zero(is_el2_or_el3))


def constants(value: View) -> list[View]:
    """The parts that keep what the boot gave them. `value` is as the boot left it."""
    if value.type.name == "Vcpu":
        return [value["context"]["vttbr"]]
    if value.type.name != "TeeRecord":
        return []
    names = ["kind", "callers", "serves_linux", "memory_size", "is_watcher"]
    if value["kind"].is_("None"):
        names += ["client", "service", "cores_inside"]
    return [value[name] for name in names]


def holds(value: View, booted: list[View]) -> Value:
    """`booted` is the table that `value` is in, as the boot left it."""
    if value.type.name == "Vcpu":
        return is_below_el2(value["registers"]["pstate"].number())
    if value.type.name == "TeeRecord":
        return and_(is_valid(value), _is_sound_record(value, booted))
    return is_valid(value)


def _is_sound_record(tee: View, booted: list[View]) -> Value:
    own = [record.address for record in booted].index(tee.address)
    phase, client = tee["phase"], tee["client"]
    if booted[own]["kind"].is_("None"):
        return or_(phase.is_("Faulted"), phase.is_("Off"))

    def may_call(caller: int, service: int) -> bool:
        return caller > 0 and bool(field(booted[service]["callers"].number(), caller, 1))

    def is_among(vm: View, numbers: list[int]) -> Value:
        return any_of([equal(vm.number(), number) for number in numbers])

    callers = [vm for vm in range(len(booted)) if may_call(vm, own)]
    services = [vm for vm in range(len(booted)) if may_call(own, vm)]
    done = phase.variant("Restarting")["__0"].number()
    is_whole_steps = is_zero(and_(done, _RESTART_STEP - 1))
    return all_of(
        [
            implies(client.is_("Tee"), is_among(client.variant("Tee")["__0"], callers)),
            implies(phase.is_("Calling"), is_among(phase.variant("Calling")["service"], services)),
            implies(
                phase.is_("Restarting"),
                and_(is_whole_steps, at_most(done, tee["memory_size"].number())),
            ),
        ]
    )
