//! The runtime's decisions about a guest's registers, syndromes and stores.

use arbitrary::{Result, Unstructured};
use lull_abi::{MAX_CORES, PAGE, Region, isolated};
use lull_handoff::{MAX_WATCHES, Watch, Watched};
use lull_policy::firmware::{self, Action, Cores};
use lull_policy::isolated::Machine;
use lull_policy::pci::Header;
use lull_policy::trap::{Syndrome, Trap};
use lull_policy::watch::{self, Verdict, Write};
use lull_policy::{inject, optee};

const EL2_ENTRY: u64 = 0xbfe0_0000;
const MPIDRS: [u64; 4] = [0, 1, 0x100, 1 << 32];
const DEVICE: u64 = 0x903_0000;
const RESERVED: Region = Region::new(0x1000_0000, 0x1000_0000);

/// The first byte of `input` picks a decision, and the rest are its arguments.
pub fn check(input: &[u8]) {
    let input = &mut Unstructured::new(input);
    let checks = [
        firmware_call,
        exception,
        optee_call,
        watched_write,
        configuration_write,
        isolated_machine,
    ];
    input.choose(&checks).and_then(|check| check(input)).expect("short input is padded");
}

/// The firmware gets only known calls, and no address but EL2's.
fn firmware_call(input: &mut Unstructured) -> Result<()> {
    let (registers, has_smmu) = input.arbitrary()?;
    let cores = Cores { mpidrs: &MPIDRS, current: 1, dedicated: 0, el2_entry: EL2_ENTRY, has_smmu };
    match firmware::decide(registers, cores) {
        Action::Return(_) => {}
        Action::Forward([0xc400_0004, mpidr, 0, 0]) => assert!(MPIDRS.contains(&mpidr)),
        // `CPU_OFF` and the Spectre workarounds, then the two queries for features.
        Action::Forward([0x8400_0002 | 0x8000_8000 | 0x8000_3fff, 0, 0, 0]) => {}
        Action::Forward([0x8000_0001 | 0x8400_000a, _, 0, 0]) => {}
        Action::ScrubThen([0x8400_0008 | 0x8400_0009, 0, 0, 0]) => {}
        Action::PowerUpViaEl2 { core, call: [0xc400_0003, mpidr, EL2_ENTRY, 0], .. } => {
            assert_eq!(MPIDRS[core], mpidr);
        }
        Action::PowerUpViaEl2 {
            core,
            call: [0xc400_0001, _, EL2_ENTRY, 0] | [0xc400_000e, EL2_ENTRY, 0, 0],
            ..
        } => assert_eq!(core, cores.current),
        action => panic!("{registers:x?} led to {action:x?}"),
    }
    Ok(())
}

/// A register's number is in range, and an injected exception goes to EL1.
fn exception(input: &mut Unstructured) -> Result<()> {
    let syndrome = Syndrome(input.arbitrary()?);
    let trap = syndrome.trap();
    assert_eq!((syndrome.is_hvc(), syndrome.is_smc()), (trap == Trap::Hvc, trap == Trap::Smc));
    assert!(!matches!(trap, Trap::HiddenRegister(Some(32..))));
    assert!(!syndrome.describe().is_empty());
    if let Some((register, size)) = syndrome.refused_store() {
        assert!(trap == Trap::Abort && !syndrome.has_physical_address());
        assert!(register < 32 && matches!(size, 1 | 2 | 4 | 8));
    }
    let delivery = inject::deliver(syndrome, input.arbitrary()?, input.arbitrary()?);
    assert_eq!(delivery.pstate & 0x3ff, inject::INITIAL_PSTATE);
    assert!(delivery.vector < 0x800);
    Ok(())
}

/// An isolated Linux wakes only its own vCPUs, and unmasks only shared interrupts.
fn isolated_machine(input: &mut Unstructured) -> Result<()> {
    let (mut machine, count) = (Machine::BLANK, input.int_in_range(1..=MAX_CORES)?);
    machine.reset(count);
    while !input.is_empty() {
        let devices = [isolated::GIC_DISTRIBUTOR, isolated::GIC_CPU_INTERFACE, isolated::CONSOLE];
        let address = input.choose(&devices)?.start + u64::from(input.arbitrary::<u16>()?) % PAGE;
        let cpu = input.choose_index(count)?;
        match input.arbitrary()? {
            Some(call) => _ = machine.power_call(cpu, call),
            None => assert!(machine.access(cpu, address, input.arbitrary()?).is_some()),
        }
        let changes = machine.take_changes();
        assert!(u32::from(changes.wake) >> count == 0 && changes.unmask as u32 == 0);
    }
    Ok(())
}

/// A call enters at one of two vectors, and an RPC resumes only in its own generation.
fn optee_call(input: &mut Unstructured) -> Result<()> {
    const RETURN_FROM_RPC: u64 = 0x3200_0003;
    let (mut arguments, generation, thread): (_, u16, u8) = input.arbitrary()?;
    let generation = u64::from(generation);
    if let Some(vector) = optee::admit(&mut arguments, generation) {
        assert!(matches!(vector, 0 | 4) && arguments[0] >> 32 == 0);
        assert!(arguments[0] != RETURN_FROM_RPC || arguments[3] <= 0xff);
    }
    let [.., tag] = optee::results(0x3200_0004, [0xffff_0004, 0, 0, thread.into()], generation);
    let (mut resume, now) = ([RETURN_FROM_RPC, 0, 0, tag, 0, 0, 0, 0], input.arbitrary::<u16>()?);
    let resumed = optee::admit(&mut resume, now.into()).map(|_| resume[3]);
    assert_eq!(resumed, (u64::from(now) == generation).then_some(thread.into()));
    Ok(())
}

fn watched(rules: &[Watch]) -> Watched {
    let mut watched = Watched {
        pages: [Region::default(); MAX_WATCHES],
        watches: [Watch::default(); MAX_WATCHES],
        pci_reserved: RESERVED,
    };
    watched.pages[0] = Region::new(DEVICE, PAGE);
    watched.watches[..rules.len()].copy_from_slice(rules);
    watched
}

/// A store in or near the watched page.
fn any_write(input: &mut Unstructured) -> Result<Write> {
    let size = *input.choose(&[1, 2, 4, 8])?;
    let address = DEVICE.wrapping_add_signed(input.arbitrary::<i16>()?.into());
    Ok(Write { address, size, value: input.arbitrary::<u64>()? >> (64 - 8 * size) })
}

fn any_rule(input: &mut Unstructured) -> Result<Watch> {
    let (word, words) = (input.int_in_range(0..=15)?, input.int_in_range(1..=4)?);
    let (allowed, other, is_reported): (u32, u32, bool) = input.arbitrary()?;
    Ok(Watch {
        registers: Region::new(DEVICE + 4 * word, 4 * words),
        base: DEVICE,
        fixed_bits: !allowed,
        fixed_value: other & !allowed,
        kind: if allowed == 0 { Watch::DENY } else { Watch::FILTER },
        watcher: is_reported.into(),
        ..Watch::default()
    })
}

/// The write that is made, which may be wider than Linux's, keeps to every rule that it touches.
fn watched_write(input: &mut Unstructured) -> Result<()> {
    let write = any_write(input)?;
    let rules = [any_rule(input)?, any_rule(input)?, any_rule(input)?];
    let watched = watched(&rules);
    let verdict = watch::decide(&watched, write, |_| panic!("this is no PCI device"));
    let Verdict::Make { write: made, question } = verdict else { return Ok(()) };
    let bytes = Region::new(made.address, made.size.into());
    assert_eq!((made.address, made.value), (write.address, write.value));
    assert!(watched.pages[0].contains(bytes) && bytes.start.is_multiple_of(bytes.size));
    for rule in rules.iter().filter(|rule| rule.registers.overlaps(bytes)) {
        assert!(rule.kind != Watch::DENY && (rule.watcher == 0 || question.is_some()));
        let keeps_bits = made.size == 4 && made.value as u32 & rule.fixed_bits == rule.fixed_value;
        assert!(rule.fixed_bits == 0 || keeps_bits);
    }
    Ok(())
}

/// No write makes a function answer at the TEEs' addresses, or renumbers a bus.
fn configuration_write(input: &mut Unstructured) -> Result<()> {
    let (write, before): (_, Header) = (any_write(input)?, input.arbitrary()?);
    let registers = Region::new(DEVICE, PAGE);
    let watched =
        watched(&[Watch { registers, kind: Watch::PCI_CONFIGURATION, ..Watch::default() }]);
    if !matches!(watch::decide(&watched, write, |_| before), Verdict::Make { .. }) {
        return Ok(());
    }
    let mut space = before.map(u32::to_le_bytes).concat();
    space.resize(0x100, 0);
    let size = usize::from(write.size);
    space[(write.address - DEVICE) as usize..][..size]
        .copy_from_slice(&write.value.to_le_bytes()[..size]);
    let after: Header = std::array::from_fn(|n| u32::from_le_bytes(space.as_chunks().0[n]));

    // The header's type is read-only.
    let is_bridge = (before[3] >> 16) & 0x7f == 1;
    assert!(claims_reserved(&before, is_bridge) || !claims_reserved(&after, is_bridge));
    assert!(!is_bridge || before[6] << 8 == after[6] << 8);
    Ok(())
}

fn claims_reserved(header: &Header, is_bridge: bool) -> bool {
    let bars: &[usize] = if is_bridge { &[4, 5, 14] } else { &[4, 5, 6, 7, 8, 9, 12] };
    let forwards = |word: u32, base_high: u32, limit_high: u32| {
        let base = u64::from(base_high) << 32 | u64::from(word << 16 & 0xfff0_0000);
        let limit = u64::from(limit_high) << 32 | u64::from(word | 0xf_ffff);
        base <= limit && base < RESERVED.end() && limit >= RESERVED.start
    };
    let has_window = forwards(header[8], 0, 0) || forwards(header[9], header[10], header[11]);
    bars.iter().any(|&bar| RESERVED.contains(Region::new(header[bar].into(), 1)))
        || (is_bridge && header[1] & 0b10 != 0 && has_window)
}
