//! What TEEs keep in the vault's own flash.

mod common;

use common::{A, B, Chip, Device, LINUX, SLOTS, boot_info};
use lull_abi::BootInfo;
use lull_counters::Flash;
use lull_vault_protocol::{Refusal, Request};

const SECTOR: usize = 4096;

fn boot<'a>(info: &'a BootInfo, [counters, shelf]: &[Chip; 2]) -> Device<'a> {
    let mut device = Device::with_chip(info, counters.clone());
    device.vault = device.vault.with_shelf(Ok(shelf.clone()));
    device
}

fn chips() -> [Chip; 2] {
    [Chip::new(), Chip::with_sectors_of(SECTOR)]
}

fn shelve(device: &mut Device, tee: usize, data: &[u8]) {
    device.ask(tee, Request::Shelve { data }).unwrap();
}

#[test]
fn each_tee_and_signer_keeps_its_own() {
    let (chips, own, mut foreign) = (chips(), boot_info(), boot_info());
    foreign.key[0] ^= 1;
    let owners = [(&own, A, b"one"), (&own, B, b"two"), (&foreign, A, b"six")];
    for (info, tee, data) in owners {
        let mut device = boot(info, &chips);
        assert_eq!(device.ask(tee, Request::Unshelve), Ok(Vec::new()));
        shelve(&mut device, tee, data);
    }
    for (info, tee, data) in owners {
        assert_eq!(boot(info, &chips).ask(tee, Request::Unshelve), Ok(data.into()));
    }
    let mut device = boot(&own, &chips);
    device.load(SLOTS[0], 1);
    for other in [LINUX, SLOTS[0]] {
        assert_eq!(device.ask(other, Request::Shelve { data: b"" }), Err(Refusal::NotForCaller));
    }
}

#[test]
fn an_older_or_blank_shelf_is_refused() {
    let ([counters, mut shelf], info) = (chips(), boot_info());
    let mut device = boot(&info, &[counters.clone(), shelf.clone()]);
    shelve(&mut device, A, b"old");
    let mut bytes = [0; 2 * SECTOR];
    shelf.read(0, &mut bytes);
    shelve(&mut device, A, b"new");
    let mut older = Chip::with_sectors_of(SECTOR);
    older.program(0, &bytes).unwrap();
    for (shelf, refusal) in [(older, Refusal::Stale), (Chip::new(), Refusal::ShelfLost)] {
        assert_eq!(boot(&info, &[counters.clone(), shelf]).ask(A, Request::Unshelve), Err(refusal));
    }
}

#[test]
fn boots_with_temporary_secrets_do_not_fill_it() {
    let (chips, mut info) = (chips(), boot_info());
    info.flags = BootInfo::TEMPORARY_SECRET;
    for seed in 0..5 {
        info.seed[0] = seed;
        let mut device = boot(&info, &chips);
        assert_eq!(device.ask(A, Request::Unshelve), Ok(Vec::new()));
        shelve(&mut device, A, &[0; SECTOR / 2]);
    }
}
