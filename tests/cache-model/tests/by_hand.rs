//! Short runs whose verdicts can be worked out on paper.

use lull_cache_model::Instruction::{self, *};
use lull_cache_model::{Actor, Layout, Model, Rule};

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
