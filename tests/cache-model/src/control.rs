//! The rules for maintenance, barriers, system registers and changes of level.

use crate::instruction::register;
use crate::lines::Writer;
use crate::{Actor, Core, Instruction, LINE, MMU, Model, Rule, VMID_SHIFT};

const SCTLR_EL1: u16 = register(3, 0, 1, 0, 0);
const TTBR0_EL1: u16 = register(3, 0, 2, 0, 0);
const SCTLR_EL2: u16 = register(3, 4, 1, 0, 0);
const HCR_EL2: u16 = register(3, 4, 1, 1, 0);
const TTBR0_EL2: u16 = register(3, 4, 2, 0, 0);
const VTTBR_EL2: u16 = register(3, 4, 2, 1, 0);
/// Those that Armv8.0 resets to an unknown value, and that bear on EL2 or on a guest.
const CONTROLS: [(&str, u16); 19] = [
    ("SCTLR_EL1", SCTLR_EL1),
    ("VPIDR_EL2", register(3, 4, 0, 0, 0)),
    ("VMPIDR_EL2", register(3, 4, 0, 0, 5)),
    ("SCTLR_EL2", SCTLR_EL2),
    ("HCR_EL2", HCR_EL2),
    ("MDCR_EL2", register(3, 4, 1, 1, 1)),
    ("CPTR_EL2", register(3, 4, 1, 1, 2)),
    ("HSTR_EL2", register(3, 4, 1, 1, 3)),
    ("TTBR0_EL2", TTBR0_EL2),
    ("TCR_EL2", register(3, 4, 2, 0, 2)),
    ("VTTBR_EL2", VTTBR_EL2),
    ("VTCR_EL2", register(3, 4, 2, 1, 2)),
    ("SPSR_EL2", register(3, 4, 4, 0, 0)),
    ("ELR_EL2", register(3, 4, 4, 0, 1)),
    ("MAIR_EL2", register(3, 4, 10, 2, 0)),
    ("VBAR_EL2", register(3, 4, 12, 0, 0)),
    ("CNTVOFF_EL2", register(3, 4, 14, 0, 3)),
    ("CNTHCTL_EL2", register(3, 4, 14, 1, 0)),
    ("CNTHP_CTL_EL2", register(3, 4, 14, 2, 1)),
];
/// The bit of `HCR_EL2` that broadcasts a guest's local maintenance.
const FORCE_BROADCAST: u64 = 1 << 9;
const TABLE_ADDRESS: u64 = 0xffff_ffff_f000;
const CPU_OFF: u64 = 0x8400_0002;
const SYSTEM_OFF: u64 = 0x8400_0008;
const SYSTEM_RESET: u64 = 0x8400_0009;

impl Model {
    /// A core is about to run `instruction`, whose register holds `value`.
    pub fn run(&mut self, actor: Actor, instruction: Instruction, value: u64) {
        match instruction {
            Instruction::DcCivac => {
                let line = self.translate(actor, value).map(|(at, _)| at & !(LINE - 1));
                self.core(actor).pending.flushes.extend(line);
            }
            Instruction::DcZva => self.store(actor, value & !(LINE - 1), LINE, 0),
            Instruction::Ic { is_broadcast } => {
                self.time += 1;
                let begun = (self.time, is_broadcast || self.is_forced_to_broadcast(actor));
                self.core(actor).pending.instruction_cache = Some(begun);
            }
            // A TEE may have run on any core, so one that stays on this core is of no use.
            Instruction::TlbiOfVm if !self.is_forced_to_broadcast(actor) => {}
            Instruction::TlbiOfEl2 | Instruction::TlbiOfGuests { .. } | Instruction::TlbiOfVm => {
                self.core(actor).pending.tlbs.push(instruction);
            }
            Instruction::Msr(register) => self.write(actor, register, value),
            Instruction::Dsb => self.complete(actor),
            Instruction::Isb => self.core(actor).needs_isb = false,
            Instruction::Sev => self.require_clean(actor, Rule::Doorbells, "wakes the other cores"),
            Instruction::Eret if actor.is_el2 => self.enter_guest(actor),
            Instruction::Hvc => self.end_turn(actor),
            Instruction::Smc if actor.is_el2 && value == CPU_OFF => {
                *self.core(actor) = Core::default()
            }
            Instruction::Smc if actor.is_el2 && [SYSTEM_OFF, SYSTEM_RESET].contains(&value) => {
                self.reset(actor);
            }
            Instruction::Eret | Instruction::Smc => {}
            Instruction::Exclusive => {
                let holds = self.has(actor, MMU);
                self.require(actor, Rule::Exclusives, holds, || {
                    "is exclusive with its MMU off".into()
                });
            }
            Instruction::Unknown => {
                self.require(actor, Rule::Modelled, false, || "does unknown maintenance".into());
            }
        }
    }

    fn is_forced_to_broadcast(&mut self, actor: Actor) -> bool {
        let hcr = self.core(actor).registers.get(&HCR_EL2).copied();
        !actor.is_el2 && hcr.unwrap_or_default() & FORCE_BROADCAST != 0
    }

    fn write(&mut self, actor: Actor, register: u16, value: u64) {
        self.core(actor).registers.insert(register, value);
        match register {
            VTTBR_EL2 => {
                self.core(actor).vm = (value >> VMID_SHIFT) as u16;
                self.stage2_roots.insert(value & TABLE_ADDRESS);
            }
            SCTLR_EL1 | SCTLR_EL2 => {
                let is_its_own = actor.is_el2 == (register == SCTLR_EL2);
                let (was_on, is_on) = (self.has(actor, MMU), value & MMU != 0);
                if is_its_own && is_on && !was_on {
                    self.start_mmu(actor);
                } else if is_its_own && was_on && !is_on && actor.is_el2 {
                    self.core(actor).has_flushed_own_tlb = false;
                } else if is_its_own && was_on && !is_on {
                    self.tee(actor).has_old_stage1 = true;
                }
                self.core(actor).controls[usize::from(register == SCTLR_EL2)] = value;
            }
            _ => {}
        }
    }

    fn start_mmu(&mut self, actor: Actor) {
        let holds = match actor.is_el2 {
            true => self.core(actor).has_flushed_own_tlb,
            false => !self.tee(actor).has_old_stage1,
        };
        self.require(actor, Rule::Tlbs, holds, || "turns its MMU on over an old TLB".into());
        // The walker goes through the caches.
        let base = if actor.is_el2 { TTBR0_EL2 } else { TTBR0_EL1 };
        let root = self.core(actor).registers.get(&base).copied().unwrap_or_default();
        self.read(actor, root & TABLE_ADDRESS, 4096, true);
    }

    fn complete(&mut self, actor: Actor) {
        let pending = std::mem::take(&mut self.core(actor).pending);
        for line in pending.flushes {
            let (time, state) = (self.time, self.lines.at(line));
            state.stale = 0;
            if state.dirty.is_some_and(|writer| writer != Writer::Firmware) {
                state.clean_at = time;
            }
            self.lines.set_dirty(line, None);
            // It may be EL2's barrier that completes what a TEE has begun.
            if self.core(actor).vm != 0 {
                self.tee(actor).fresh_for_dma.insert(line);
                self.tee(actor).dirty_for_dma.remove(&line);
                self.tee(actor).zeroed.remove(&line);
            }
        }
        if let Some((time, is_broadcast)) = pending.instruction_cache {
            self.core(actor).needs_isb = true;
            let reached = self.cores.iter_mut().enumerate();
            let reached = reached.filter(|&(number, _)| is_broadcast || number == actor.core);
            reached.for_each(|(_, core)| core.invalidated_at = time);
        }
        pending.tlbs.into_iter().for_each(|kind| self.complete_tlbi(actor, kind));
    }

    fn complete_tlbi(&mut self, actor: Actor, kind: Instruction) {
        match kind {
            Instruction::TlbiOfGuests { is_broadcast } => {
                self.core(actor).has_flushed_guests_tlbs = true;
                if is_broadcast {
                    self.core(actor).has_changed_stage2 = false;
                    for tee in self.tees.values_mut() {
                        (tee.is_reloaded, tee.has_old_stage1) = (false, false);
                    }
                }
            }
            // After a preemption, the barrier is EL2's.
            Instruction::TlbiOfVm => self.tee(actor).has_old_stage1 = false,
            Instruction::TlbiOfEl2 => self.core(actor).has_flushed_own_tlb = true,
            _ => {}
        }
    }

    fn enter_guest(&mut self, actor: Actor) {
        self.core(actor).needs_isb = false;
        self.require_clean(actor, Rule::Scrubbing, "enters a guest");
        self.require_settled_stage2(actor);
        self.tee(actor).has_run = true;
        let holds = !self.tee(actor).is_reloaded && self.core(actor).has_flushed_guests_tlbs;
        self.require(actor, Rule::Tlbs, holds, || "enters a guest over an old TLB".into());
        if !std::mem::replace(&mut self.core(actor).has_entered_guest, true) {
            for (name, register) in CONTROLS {
                let holds = self.core(actor).registers.contains_key(&register);
                self.require(actor, Rule::Controls, holds, || format!("has not written {name}"));
            }
        }
    }

    /// The other side of a window may turn its caches off, and read what zeros were to hide.
    fn end_turn(&mut self, actor: Actor) {
        let zeroed = std::mem::take(&mut self.tee(actor).zeroed);
        let left = zeroed.into_iter().find(|&(_, bytes)| bytes == u64::MAX).map(|(line, _)| line);
        self.require(actor, Rule::Scrubbing, left.is_none(), || {
            format!("has wiped a window's line {:#x} in the caches alone", left.unwrap_or_default())
        });
    }

    pub(crate) fn reset(&mut self, actor: Actor) {
        self.require_clean(actor, Rule::Scrubbing, "resets the machine");
        self.require_settled_stage2(actor);
        let holds = self.lines.left_by(Writer::Tee).is_none();
        self.require(actor, Rule::Scrubbing, holds, || {
            "resets with a TEE's data in the caches".into()
        });
        self.resets += 1;
    }
}
