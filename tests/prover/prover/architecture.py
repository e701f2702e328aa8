"""The system registers of an Armv8.0 core, and when EL1 can reach each.

This follows Arm's Architecture Reference Manual, not the runtime: a register that the runtime
neither traps nor switches is found here.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

# Reads one of EL2's control registers.
Controls = Callable[[str], int]
Trap = Callable[[Controls], bool]


def _set(register: str, *bits: int) -> Trap:
    return lambda controls: all(controls(register) >> bit & 1 for bit in bits)


def _never(_: Controls) -> bool:
    return False


def _physical_timer(controls: Controls) -> bool:
    return not controls("cnthctl_el2") >> 1 & 1


# Without these traps EL1 reaches the physical interface or the virtual one. Both have state.
_GIC = _set("ich_hcr_el2", 10, 11, 12)
_DEBUG, _OS_LOCK, _PMU = _set("mdcr_el2", 9), _set("mdcr_el2", 10), _set("mdcr_el2", 6)

# All that EL1 or EL0 can write, with `op0 op1 CRn CRm op2` and its trap. Where a family shares one
# trap and EL2 touches none of it, one member stands for the rest.
WRITABLE: dict[str, tuple[str, Trap]] = {
    "sctlr_el1": ("3 0 1 0 0", _never),
    "actlr_el1": ("3 0 1 0 1", _set("hcr_el2", 21)),
    "cpacr_el1": ("3 0 1 0 2", _never),
    "ttbr0_el1": ("3 0 2 0 0", _never),
    "ttbr1_el1": ("3 0 2 0 1", _never),
    "tcr_el1": ("3 0 2 0 2", _never),
    "spsr_el1": ("3 0 4 0 0", _never),
    "elr_el1": ("3 0 4 0 1", _never),
    "sp_el0": ("3 0 4 1 0", _never),
    "sp_el1": ("3 4 4 1 0", _never),
    "fpcr": ("3 3 4 4 0", _never),
    "fpsr": ("3 3 4 4 1", _never),
    "afsr0_el1": ("3 0 5 1 0", _never),
    "afsr1_el1": ("3 0 5 1 1", _never),
    "esr_el1": ("3 0 5 2 0", _never),
    "far_el1": ("3 0 6 0 0", _never),
    "par_el1": ("3 0 7 4 0", _never),
    "mair_el1": ("3 0 10 2 0", _never),
    "amair_el1": ("3 0 10 3 0", _never),
    "vbar_el1": ("3 0 12 0 0", _never),
    "contextidr_el1": ("3 0 13 0 1", _never),
    "tpidr_el1": ("3 0 13 0 4", _never),
    "tpidr_el0": ("3 3 13 0 2", _never),
    "tpidrro_el0": ("3 3 13 0 3", _never),
    "csselr_el1": ("3 2 0 0 0", _set("hcr_el2", 17)),
    "cntkctl_el1": ("3 0 14 1 0", _never),
    "cntv_ctl_el0": ("3 3 14 3 1", _never),
    "cntv_cval_el0": ("3 3 14 3 2", _never),
    "cntp_ctl_el0": ("3 3 14 2 1", _physical_timer),
    "cntp_cval_el0": ("3 3 14 2 2", _physical_timer),
    "mdscr_el1": ("2 0 0 2 2", _DEBUG),
    "dbgbvr0_el1": ("2 0 0 0 4", _DEBUG),
    "oslar_el1": ("2 0 1 0 4", _OS_LOCK),
    "pmcr_el0": ("3 3 9 12 0", _PMU),
    "pmccntr_el0": ("3 3 9 13 0", _PMU),
    "icc_pmr_el1": ("3 0 4 6 0", _GIC),
    "icc_ctlr_el1": ("3 0 12 12 4", _GIC),
    "icc_igrpen1_el1": ("3 0 12 12 7", _GIC),
    # EL1's access traps unless `ICC_SRE_EL2.Enable` is set.
    "icc_sre_el1": ("3 0 12 12 5", lambda controls: not _set("icc_sre_el2", 3)(controls)),
    "the implementation's own": ("3 1 15 2 0", _set("hcr_el2", 20)),
}

# EL2's own, which hold what is written to them.
OF_EL2 = {
    "vpidr_el2": "3 4 0 0 0",
    "vmpidr_el2": "3 4 0 0 5",
    "hcr_el2": "3 4 1 1 0",
    "mdcr_el2": "3 4 1 1 1",
    "cptr_el2": "3 4 1 1 2",
    "hstr_el2": "3 4 1 1 3",
    "vttbr_el2": "3 4 2 1 0",
    "vtcr_el2": "3 4 2 1 2",
    "spsr_el2": "3 4 4 0 0",
    "elr_el2": "3 4 4 0 1",
    "esr_el2": "3 4 5 2 0",
    "far_el2": "3 4 6 0 0",
    "hpfar_el2": "3 4 6 0 4",
    "vbar_el2": "3 4 12 0 0",
    "icc_sre_el2": "3 4 12 9 5",
    "ich_hcr_el2": "3 4 12 11 0",
    "cntvoff_el2": "3 4 14 0 3",
    "cnthctl_el2": "3 4 14 1 0",
    "cnthp_ctl_el2": "3 4 14 2 1",
    "cnthp_cval_el2": "3 4 14 2 2",
}

# Any of these may read as anything, each time.
CHANGING = {
    "isr_el1": "3 0 12 1 0",
    "icc_hppir1_el1": "3 0 12 12 2",
    "cntpct_el0": "3 3 14 0 1",
    "cnthp_ctl_el2": "3 4 14 2 1",
}


@dataclass
class Core:
    """A kind of core. The ID registers that it leaves out are zero, as on Armv8.0."""

    midr: int
    # Whether its firmware can empty the branch predictor, which gives it other vectors.
    has_workaround: bool = False
    # Those that ignore writes and read as zero.
    absent: list[str] = field(default_factory=list)

    def constant(self, encoding: str) -> int | None:
        known = {
            "3 0 0 0 0": self.midr,
            "3 0 0 0 5": 1 << 31,  # MPIDR_EL1
            "3 0 0 4 0": 0x0100_2222,  # ID_AA64PFR0_EL1
            "3 0 0 5 0": 0x1030_5106,  # ID_AA64DFR0_EL1
            "3 0 0 7 0": 0x1122,  # ID_AA64MMFR0_EL1
            "3 3 14 0 0": 62_500_000,  # CNTFRQ_EL0
        }
        return known.get(encoding, 0 if encoding.startswith("3 0 0 ") else None)


_AUXILIARY = ["afsr0_el1", "afsr1_el1", "amair_el1"]
CORES = {
    "cortex-a53": Core(0x410F_D034, absent=_AUXILIARY),
    "cortex-a72": Core(0x410F_D083, absent=_AUXILIARY),
    "with-firmware-workaround": Core(0x410F_D092, has_workaround=True),
}
