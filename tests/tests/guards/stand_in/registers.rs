//! The registers that Linux and a TEE take turns with.

use lull_abi::ExitCause;
use lull_system_tests::monitor::{Monitor, OWN_RAM, RET, ROGUE, SPARE, UNDEFINED_INSTRUCTION};

pub fn registers_stay_apart(linux: &mut Monitor) {
    // The TEE must have written none of its registers yet.
    linux.restart(ROGUE);
    let has_sve = linux.options.cpu.as_deref() == Some("max");
    let sve = if has_sve { "; sve: 32 of 32 lanes, 17 predicates" } else { "" };
    assert_eq!(
        linux.ask(&format!("canaries {}", linux.address(ROGUE))),
        format!("linux: changed 0, preempted true; tee: inherited 0, changed 0{sve}")
    );
}

pub fn a_tee_cannot_touch_the_timer_or_the_gic(linux: &mut Monitor) {
    let outcomes = linux.call(ROGUE, "meddle");
    let (denied, control) = outcomes.trim_end().rsplit_once('\n').unwrap();
    assert_eq!(denied.matches(UNDEFINED_INSTRUCTION).count(), 5, "{outcomes}");
    assert_eq!(control, "cntv_cval_el0: value 0x0");
}

/// Both guests run the same code at EL0, where neither can mask a debug exception.
pub fn linux_cannot_debug_or_profile_a_tee(linux: &mut Monitor) {
    let cycles = |linux: &mut Monitor| linux.ask("cycles").parse::<u64>().unwrap();
    linux.ask(&format!("write {OWN_RAM:x} {RET:x}"));
    linux.call(ROGUE, &format!("write {SPARE:x} {RET:x}"));
    for (kinds, in_linux) in
        [(1, "breakpoint"), (2, "watchpoint"), (4, "single-step"), (0, "undisturbed")]
    {
        linux.ask(&format!("arm {kinds} {OWN_RAM:x} {SPARE:x}"));
        let before = cycles(linux);
        assert_eq!(linux.call(ROGUE, &format!("el0 {SPARE:x}")), "undisturbed");
        assert_eq!(cycles(linux), before, "the TEE's cycles were counted");

        // Nor can the TEE see or undo what Linux has set up.
        assert_eq!(linux.call(ROGUE, "disarm"), "breakpoint 0x0, 0 cycles");
        assert_eq!(linux.ask(&format!("el0 {OWN_RAM:x}")), in_linux);
        assert!(cycles(linux) > before, "Linux's cycles were not counted");
    }
}

/// QEMU's own `ACTLR_EL1` reads as zero too, so only the count of exits shows that it is trapped.
pub fn implementation_defined_registers_are_hidden(linux: &mut Monitor) {
    for vm in [0, ROGUE] {
        let before = linux.exits(vm, ExitCause::Register);
        let report = if vm == 0 { linux.ask("hidden") } else { linux.call(vm, "hidden") };
        let lines: Vec<_> = report.lines().collect();
        let [undefined @ .., auxiliary, ordinary] = &lines[..] else { panic!("{report}") };
        assert_eq!(undefined.concat().matches(UNDEFINED_INSTRUCTION).count(), 8, "{report}");
        assert_eq!(*auxiliary, "ACTLR_EL1: value 0x0, value 0x0");
        assert_eq!(*ordinary, "TPIDR_EL0: value 0x0, value 0xffffffffffffffff");
        assert_eq!(linux.exits(vm, ExitCause::Register) - before, 10);
    }
}
