//! Short runs whose verdicts can be worked out on paper.

use lull_cache_model::Instruction::{self, *};
use lull_cache_model::{Actor, Entry, Layout, Model, Rule};

const EL2: Actor = Actor { core: 0, is_el2: true };
const AT: u64 = 0x4000_1000;
const CACHES_ON: u64 = 0b101;

fn set_caches(model: &mut Model, value: u64) {
    let (msr_sctlr_el2, _) = Instruction::decode(0xd51c_1001).unwrap();
    run(model, &[TlbiOfEl2, Dsb]);
    model.run(EL2, msr_sctlr_el2, value);
}

fn run(model: &mut Model, instructions: &[Instruction]) {
    instructions.iter().for_each(|&instruction| model.run(EL2, instruction, AT));
}

/// The rules that are broken if a store with the caches at `first` is followed by `between` and `then`.
fn broken(first: u64, between: &[Instruction], then: impl Fn(&mut Model)) -> Vec<Rule> {
    let mut model = Model::new(Layout { ram: 1 << 30..2 << 30, ..Layout::default() });
    model.fetch(EL2, 1 << 30, 4);
    set_caches(&mut model, first);
    model.store(EL2, AT, 8, 1);
    run(&mut model, between);
    then(&mut model);
    model.breaches.into_keys().map(|(rule, _)| rule).collect()
}

#[test]
fn a_store_is_seen_from_the_other_side_of_the_caches_only_after_a_flush_has_completed() {
    for (first, second, rule) in
        [(CACHES_ON, 0, Rule::UncachedAccess), (0, CACHES_ON, Rule::CachedRead)]
    {
        let read_at = |address| {
            move |model: &mut Model| {
                set_caches(model, second);
                model.load(EL2, address, 8);
            }
        };
        assert_eq!(broken(first, &[], read_at(AT)), [rule]);
        assert_eq!(broken(first, &[], read_at(AT + 64)), []);
        assert_eq!(broken(first, &[DcCivac, Dsb], read_at(AT)), []);
    }
}

#[test]
fn new_code_needs_each_step_in_order() {
    let (fetch, ic) = (|model: &mut Model| model.fetch(EL2, AT, 4), Ic { is_broadcast: true });
    let steps = [DcCivac, Dsb, ic, Dsb, Isb];
    assert_eq!(broken(CACHES_ON, &steps, fetch), []);
    for missing in 0..steps.len() {
        let fewer = [&steps[..missing], &steps[missing + 1..]].concat();
        assert_eq!(broken(CACHES_ON, &fewer, fetch), [Rule::NewCode], "{fewer:?}");
    }
}

#[test]
fn exclusives_need_the_mmu_and_unknown_maintenance_fails() {
    let [(ldaxr, _), (dc_isw, _)] =
        [0xc85f_fc20, 0xd508_7640].map(|it| Instruction::decode(it).unwrap());
    assert_eq!(broken(0, &[ldaxr], |_| {}), [Rule::Exclusives]);
    assert_eq!(broken(CACHES_ON, &[ldaxr, dc_isw], |_| {}), [Rule::Modelled]);
}

#[test]
fn a_tees_tlbi_counts_if_it_is_broadcast_whoever_completes_it() {
    const TEE: Actor = Actor { core: 0, is_el2: false };
    const FORCE_BROADCAST: u64 = 1 << 9;
    let [(msr_hcr_el2, _), (msr_sctlr_el1, _)] =
        [0xd51c_1101, 0xd518_1001].map(|it| Instruction::decode(it).unwrap());
    let restart_mmu = |hcr, barrier| {
        move |model: &mut Model| {
            model.run(EL2, msr_hcr_el2, hcr);
            model.run(TEE, msr_sctlr_el1, CACHES_ON);
            model.run(TEE, msr_sctlr_el1, 0);
            model.run(TEE, TlbiOfVm, 0);
            model.run(barrier, Dsb, 0);
            model.run(TEE, msr_sctlr_el1, CACHES_ON);
        }
    };
    for barrier in [TEE, EL2] {
        assert_eq!(broken(CACHES_ON, &[], restart_mmu(FORCE_BROADCAST, barrier)), []);
        assert_eq!(broken(CACHES_ON, &[], restart_mmu(0, barrier)), [Rule::Tlbs]);
    }
}

#[test]
fn uefi_leaves_the_loader_dirty() {
    let code = vec![1, 2, 3];
    let broken_after = |steps: &[Instruction]| {
        let uefi = Some(Entry { offset: 0x1000, code: code.clone() });
        let layout = Layout { ram: 1 << 30..2 << 30, loader: 0..0x2000, uefi, ..Layout::default() };
        let mut model = Model::new(layout);
        assert!(!model.finds_loader(AT, &[1, 9]) && !model.finds_loader(AT + 4, &code));
        assert!(model.finds_loader(AT, &code[..2]) && !model.finds_loader(AT + 0x1000, &code));
        model.fetch(EL2, AT, 4);
        run(&mut model, steps);
        set_caches(&mut model, 0);
        model.fetch(EL2, AT, 4);
        Vec::from_iter(model.breaches.into_keys().map(|(rule, _)| rule))
    };
    assert_eq!(broken_after(&[]), [Rule::UncachedAccess]);
    assert_eq!(broken_after(&[DcCivac, Dsb]), []);
}
