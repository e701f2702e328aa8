//! The machine of an isolated Linux. Offsets and numbers are those of the GICv2 and of PSCI.

use lull_abi::isolated::{CONSOLE, GIC_CPU_INTERFACE, GIC_DISTRIBUTOR};
use lull_policy::fault::Cause;
use lull_policy::firmware::LinuxEntry;
use lull_policy::isolated::{Changes, Effect, Identity, Machine, Power, PowerEffect};
use lull_policy::trap::Syndrome;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ENABLE: u64 = GIC_DISTRIBUTOR.start + 0x100;
const DISABLE: u64 = GIC_DISTRIBUTOR.start + 0x180;
const SEND_SGI: u64 = GIC_DISTRIBUTOR.start + 0xf00;
const ACKNOWLEDGE: u64 = GIC_CPU_INTERFACE.start + 0xc;
const END: u64 = GIC_CPU_INTERFACE.start + 0x10;
const SPURIOUS: u32 = 1023;
const DEVICE: u32 = 34;
const CPU_ON: u64 = 0xc400_0003;
const CPU_OFF: u64 = 0x8400_0002;

/// With every vCPU on, and every interrupt enabled.
fn running(count: usize) -> Machine {
    let mut machine = Machine::BLANK;
    machine.reset(count);
    for cpu in 0..count {
        machine.power_on(cpu, LinuxEntry::default());
        machine.resume(cpu);
        machine.access(cpu, ENABLE, Some(u32::MAX));
    }
    machine.access(0, ENABLE + 4, Some(u32::MAX));
    machine.take_changes();
    machine
}

fn read(machine: &mut Machine, cpu: usize, address: u64) -> u32 {
    match machine.access(cpu, address, None) {
        Some(Effect::Value(value)) => value,
        other => panic!("{other:?}"),
    }
}

/// Takes and ends all that `cpu` is offered.
fn drain(machine: &mut Machine, cpu: usize) -> Vec<u32> {
    let take = || {
        let interrupt = read(machine, cpu, ACKNOWLEDGE);
        machine.access(cpu, END, Some(interrupt));
        (interrupt != SPURIOUS).then_some(interrupt)
    };
    std::iter::from_fn(take).take(100).collect()
}

#[test]
fn any_number_of_pending_interrupts_is_delivered() {
    let machine = &mut running(1);
    (32..64).for_each(|interrupt| machine.gic.raise(interrupt));
    (0..16).for_each(|sgi| _ = machine.access(0, SEND_SGI, Some(1 << 16 | sgi)));
    machine.gic.set_timer(0, true);
    assert_eq!(drain(machine, 0), (0..16).chain([27]).chain(32..64).collect::<Vec<_>>());
}

#[test]
fn a_device_is_masked_from_its_interrupt_until_the_end_of_that() {
    let machine = &mut running(1);
    machine.gic.raise(DEVICE);
    assert_eq!(machine.take_changes(), Changes { mask: 1 << DEVICE, unmask: 0, wake: 1 });
    assert_eq!(read(machine, 0, ACKNOWLEDGE), DEVICE);
    machine.access(0, END, Some(DEVICE + 1));
    assert_eq!(machine.take_changes(), Changes::default());
    machine.access(0, END, Some(DEVICE));
    assert_eq!(machine.take_changes(), Changes { mask: 0, unmask: 1 << DEVICE, wake: 0 });
}

#[test]
fn an_interrupt_that_is_disabled_while_active_comes_again() {
    let machine = &mut running(1);
    machine.gic.raise(DEVICE);
    assert_eq!(read(machine, 0, ACKNOWLEDGE), DEVICE);
    machine.access(0, DISABLE + 4, Some(1 << (DEVICE - 32)));
    machine.access(0, END, Some(DEVICE));
    machine.gic.raise(DEVICE);
    assert_eq!(drain(machine, 0), []);
    machine.access(0, ENABLE + 4, Some(1 << (DEVICE - 32)));
    assert_eq!(drain(machine, 0), [DEVICE]);
}

#[test]
fn a_timer_that_is_put_off_is_no_longer_pending() {
    let machine = &mut running(2);
    machine.gic.set_timer(1, true);
    assert_eq!([0, 1].map(|cpu| machine.gic.is_signalled(cpu)), [false, true]);
    machine.gic.set_timer(1, false);
    assert_eq!(drain(machine, 1), []);
}

#[test]
fn sgis_reach_and_wake_the_vcpus_that_they_name() {
    for (request, targets) in [(0b0101 << 16, 0b0101), (1 << 24, 0b1101), (2 << 24, 0b0010)] {
        let machine = &mut running(4);
        assert_eq!(read(machine, 1, GIC_DISTRIBUTOR.start + 0x800), 0x0202_0202);
        machine.access(1, SEND_SGI, Some(request | 5));
        assert_eq!(machine.take_changes().wake, targets);
        assert_eq!(machine.take_changes().wake, 0);
        for cpu in 0..4 {
            assert_eq!(drain(machine, cpu), vec![5; usize::from((targets >> cpu) & 1)]);
        }
    }
}

#[test]
fn a_vcpu_that_went_off_with_an_interrupt_pending_is_woken_to_start() {
    let machine = &mut running(2);
    machine.access(0, SEND_SGI, Some(2 << 16));
    machine.take_changes();
    assert_eq!(machine.power_call(1, [CPU_OFF, 0, 0, 0]), Some(PowerEffect::CpuOff));
    assert_eq!((machine.take_changes().wake, machine.resume(1)), (0, Power::Off));
    assert_eq!(machine.power_call(0, [CPU_ON, 1, 8, 9]), Some(PowerEffect::Return(0)));
    assert_eq!(machine.take_changes().wake, 0b10);
    assert_eq!(machine.resume(1), Power::Starting(LinuxEntry { pc: 8, context: 9 }));
    assert_eq!(machine.resume(1), Power::On);
}

#[test]
fn power_calls_concern_the_vm_alone() {
    let machine = &mut running(2);
    for (call, effect) in [
        ([CPU_ON, 1], PowerEffect::Return(-4)),
        ([CPU_ON, 2], PowerEffect::Return(-2)),
        ([CPU_ON, 1 << 32], PowerEffect::Return(-2)),
        ([CPU_OFF, 0], PowerEffect::Return(-3)),
        ([0x8400_0008, 0], PowerEffect::Stop(Cause::PoweredOff)),
        ([0x8400_0009, 0], PowerEffect::Stop(Cause::Reset)),
    ] {
        assert_eq!(machine.power_call(0, [call[0], call[1], 0, 0]), Some(effect));
    }
    assert_eq!(machine.power_call(0, [0xc400_0001, 0, 0, 0]), None, "CPU_SUSPEND");
}

#[test]
fn the_console_prints_all_but_carriage_returns() {
    let machine = &mut running(1);
    assert_eq!(machine.access(0, CONSOLE.start, Some(0x141)), Some(Effect::Print(b'A')));
    assert_eq!(machine.access(0, CONSOLE.start, Some(13)), Some(Effect::Value(0)));
    assert_eq!(machine.access(0, CONSOLE.end(), Some(0x41)), None);
}

#[test]
fn a_core_with_every_feature_shows_none_that_has_registers_of_its_own() {
    let all = Identity { processor: [u64::MAX; 2], instructions: u64::MAX, memory: [u64::MAX; 2] };
    // `mrs x3, id_aa64pfr0_el1`, and then the same as a write.
    assert_eq!(Syndrome(0x6230_0069).identity_read(), Some((3, (4, 0))));
    assert_eq!(Syndrome(0x6230_0068).identity_read(), None);
    assert_eq!(all.read((4, 0)), 0xff00_0000_00ff_0011);
    for (register, name) in [((4, 4), "SVE"), ((4, 5), "SME"), ((6, 1), "pointer authentication")] {
        assert_eq!(all.read(register), 0, "{name}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_hardware_follows_any_accesses_and_a_reset_masks_it(
        count in 1..=8_usize,
        accesses in prop::collection::vec((any::<[u8; 2]>(), 0..0x1000_u64, any::<Option<u32>>()), 0..200),
    ) {
        let machine = &mut running(count);
        let mut unmasked = u64::MAX << 32;
        for ([cpu, choice], offset, written) in accesses {
            let known = [ENABLE + 4, DISABLE + 4, ENABLE + 0x104, SEND_SGI, ACKNOWLEDGE, END];
            let anywhere = [GIC_DISTRIBUTOR.start + offset, GIC_CPU_INTERFACE.start + offset];
            let address = [&known[..], &anywhere].concat()[usize::from(choice % 8)];
            prop_assert!(machine.access(usize::from(cpu) % count, address, written).is_some());
            let changes = machine.take_changes();
            prop_assert_eq!(u32::from(changes.wake) >> count, 0);
            unmasked = unmasked & !changes.mask | changes.unmask;
            prop_assert_eq!(unmasked >> 32, machine.gic.awaited(0) >> 32);
        }
        machine.reset(count);
        prop_assert_eq!(machine.take_changes(), Changes { mask: unmasked, unmask: 0, wake: 0 });
    }
}
