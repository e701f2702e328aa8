//! No ordinary user takes for good the counters, or the flash's life, that others need.

mod common;

use common::{A, Chip, Device, Outcome, SLOTS, boot_info};
use lull_counters::{Class, Counters};
use lull_vault::{BURST, MAX_GUARDED_LABELS, MAX_NAMED_BY_PAL};
use lull_vault_protocol::{ROOT, Refusal, Request};

const SLOT: usize = SLOTS[0];
const SECOND: u64 = 1_000_000_000;

fn qemus_chip() -> Chip {
    Chip::with_sectors_of(256 * 1024)
}

/// Has a PAL take every counter that one can have.
fn take_all(device: &mut Device, image: u32, user: u32) -> Outcome {
    device.load_for(SLOT, image, user);
    for label in 0..MAX_NAMED_BY_PAL {
        device.ask(SLOT, Request::Raise { label: &label.to_string(), value: 1 })?;
    }
    for label in 0..MAX_GUARDED_LABELS {
        device.seal_guarded(SLOT, &label.to_string(), 0, b"")?;
    }
    device.ask(SLOT, Request::IncrementCounter)
}

/// Loads one greedy PAL after another, and returns the refusal that ends it.
fn hoard(device: &mut Device, user: u32) -> Refusal {
    (1..).find_map(|number| take_all(device, user << 16 | number, user).err()).unwrap()
}

#[test]
fn a_greedy_user_leaves_room_for_the_next_and_all_of_them_for_root() {
    let boot = boot_info();
    let device = &mut Device::with_chip(&boot, qemus_chip());
    assert_eq!(hoard(device, 1000), Refusal::ShareSpent);
    device.reboot();
    assert_eq!(take_all(device, 1, 1000), Err(Refusal::ShareSpent));
    take_all(device, 2, 1001).unwrap();
    let one_more = Request::Raise { label: "one more", value: 1 };
    assert_eq!(device.ask(SLOT, one_more), Err(Refusal::TooManyCounters));

    (2000..2100).for_each(|user| assert_eq!(hoard(device, user), Refusal::ShareSpent));
    (3..6).for_each(|image| _ = take_all(device, image, ROOT).unwrap());
    // Counters that exist are their PAL's, whoever runs it.
    device.load_for(SLOT, 3, 1000);
    assert_eq!(device.ask(SLOT, Request::IncrementCounter).unwrap(), 2_u64.to_le_bytes());
}

#[test]
fn refusals_to_one_user_cost_a_pal_none_of_its_labels() {
    let boot = boot_info();
    let device = &mut Device::with_chip(&boot, qemus_chip());
    hoard(device, 1000);
    device.load_for(SLOT, 1, 1000);
    for _ in 0..2 * MAX_NAMED_BY_PAL {
        let raise = Request::Raise { label: "0", value: 1 };
        _ = (device.ask(SLOT, raise), device.seal_guarded(SLOT, "0", 0, b""));
    }
    take_all(device, 1, 1001).unwrap();
}

#[test]
fn a_flash_that_holds_512_counters_of_pals_has_room_for_users() {
    let (boot, chip) = (boot_info(), qemus_chip());
    let mut counters = Counters::open(chip.clone()).unwrap();
    for number in 0..512_u16 {
        let id = std::array::from_fn(|index| number.to_le_bytes()[index % 2]);
        counters.raise(Class::Pal, &id, 1).unwrap();
    }
    take_all(&mut Device::with_chip(&boot, chip), 1, 1000).unwrap();
}

#[test]
fn a_user_who_wears_the_flash_is_slowed_and_nobody_else() {
    let boot = boot_info();
    let device = &mut Device::new(&boot);
    let raises = |device: &mut Device, vm| {
        let outcomes = (0..=BURST).map(|_| device.ask(vm, Request::IncrementCounter));
        outcomes.take_while(|outcome| *outcome != Err(Refusal::TooFast)).count() as u64
    };
    device.load_for(SLOT, 1, 1000);
    assert_eq!(raises(device, SLOT), BURST);
    device.time += 3 * SECOND;
    device.load_for(SLOT, 2, 1000);
    assert_eq!(raises(device, SLOT), 3);
    for user in [ROOT, 1001] {
        device.load_for(SLOT, 1, user);
        device.ask(SLOT, Request::IncrementCounter).unwrap();
    }
    assert_eq!(raises(device, A), BURST + 1);
}
