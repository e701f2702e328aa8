"""Boots the runtime, and follows every exit of every guest until nothing new is found."""

from . import pcode, system
from .architecture import Core
from .binary import Binary
from .entries import Entries
from .failure import Failure
from .memory import Layout, Memory
from .paths import Paths
from .routines import Routines
from .state import State
from .summaries import Summaries
from .switch import Switch

# Six event counters, and none running.
_PMCR_AT_RESET = 6 << 11


class Proof:
    def __init__(self, binary: Binary, layout: Layout, core: Core) -> None:
        self._binary, self._memory = binary, Memory(binary, layout)
        self._system, self._routines = (
            system.System(self._memory, core),
            Routines(binary, self._memory),
        )
        self._switch = Switch(core, self._memory.shared)
        self._entries = Entries(self._switch, layout.stack)
        self._paths = Paths(self._step, self._locate)
        self._summaries = Summaries(self._memory, self._step, self._locate)
        self._code = range(binary.symbols["runtime_start"], binary.symbols["text_end"])
        self._meeting_places = {binary.symbols[it] for it in ("enter_guest", "switch_to_linux")}
        self._encodings: dict[int, int] = {}

    def run(self) -> str:
        """Returns what was covered."""
        start = self._binary.symbols["run_afresh"]
        self._paths.follow(State(start, {"x0": 0, "calls": (), "pmcr_el0": _PMCR_AT_RESET}))
        while entered := self._entries.take():
            for state in self._switch.exits(entered):
                self._paths.follow(state)
                if self._entries.is_outdated():
                    break
        self._memory.shared.check_order()
        return (
            f"{self._paths.count} paths between {len(self._entries)} entries, "
            f"{len(self._encodings)} instructions, {self._switch.check_places()} registers of a TEE"
        )

    def _step(self, state: State) -> bool:
        if state.pc in self._routines.entries:
            self._routines.run(state)
            return True
        if self._summaries.is_entered(state):
            self._summaries.run(state)
            return True
        if state.pc in self._meeting_places:
            state.meet_others()
        encoding = self._encodings.get(state.pc)
        if encoding is None:
            if state.pc not in self._code:
                raise Failure(f"it jumps to {state.pc:#x}")
            encoding = self._encodings[state.pc] = self._binary.read(state.pc, 4)
        if encoding == system.ERET:
            self._enter_guest(state)
            return False
        if self._system.aborts(state, encoding):
            return True
        if system.is_system(encoding):
            self._system.run(state, encoding)
        else:
            pcode.run(state, self._memory, encoding)
        return True

    def _enter_guest(self, state: State) -> None:
        if self._memory.is_booting:
            self._memory.end_boot(state)
        else:
            self._switch.check_entry(state)
        self._entries.arrive(state)

    def _locate(self, state: State) -> str:
        places = [state.pc, *reversed(state.words.get("calls", ()))]
        exits = [f"{vm}'s {it}" for vm in ("linux", "tee") if (it := state.get(f"{vm} exit"))]
        lines = [f"at {self._binary.describe(place)}" for place in places]
        return "\n".join([*lines, f"after {' and '.join(exits) or 'the boot'}"])
