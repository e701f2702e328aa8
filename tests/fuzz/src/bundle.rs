//! A bundle is read, and shared out on each board as the loader does it.
//!
//! A bundle is over 2 MiB long, and nearly all of it is never parsed. So an input is only the
//! loader's `Image` header, the kernel's, and the table.

use lull_abi::{BLOCK, MIB, PAGE};
use lull_boards::{BOARDS, Board};
use lull_bundle::{Bundle, Contents, size_in_memory};
use lull_devices::pci;
use lull_manifest::{Manifest, TeeSpec};

use crate::ownership;

const HEADER_SIZE: usize = 64;
const TABLE: usize = PAGE as usize;
const KERNEL: usize = BLOCK as usize;

/// The shortest loader or kernel: a header that asks for 64 bytes of memory.
const IMAGE: [u8; HEADER_SIZE] = {
    let mut header = [0; HEADER_SIZE];
    header[16] = HEADER_SIZE as u8;
    [header[56], header[57], header[58], header[59]] = *b"ARM\x64";
    header
};

pub(crate) fn contents_of(manifest: &Manifest) -> Contents<'_> {
    let image_of = |tee: &TeeSpec| if tee.linux_vm().is_some() { &IMAGE[..] } else { b"image" };
    Contents {
        runtime: b"runtime",
        kernel: &IMAGE,
        initrd: b"initrd",
        cmdline: "",
        small_pages: manifest.linux.small_pages,
        tees: manifest.tees.iter().map(|tee| tee.with_image(image_of(tee))).collect(),
        devices: manifest.devices(),
        manifest: b"manifest",
        security_version: manifest.boot.security_version,
        board: None,
        trial: manifest.boot.trial,
    }
}

pub(crate) fn write(contents: &Contents) -> Vec<u8> {
    lull_bundle::write(&IMAGE, contents).unwrap()
}

/// The input that stands for the bundle of `manifest`.
pub(crate) fn seed(manifest: &Manifest) -> Vec<u8> {
    let file = write(&contents_of(manifest));
    let table = &file[TABLE..2 * TABLE];
    // Some zeros are left, since the last record may end in them.
    let used = table.iter().rposition(|&byte| byte != 0).unwrap_or(0) + HEADER_SIZE;
    [&file[..HEADER_SIZE], &file[KERNEL..][..HEADER_SIZE], &table[..used.min(TABLE)]].concat()
}

/// Checks `input` as a file that was cut short, and then spread out.
pub fn check(input: &[u8]) {
    check_file(input);
    let Some((headers, table)) = input.split_at_checked(2 * HEADER_SIZE) else { return };
    let mut file = [&headers[..HEADER_SIZE], &[0; TABLE - HEADER_SIZE], table].concat();
    file.resize(KERNEL, 0);
    file.extend(&headers[HEADER_SIZE..]);
    check_file(&file);
}

fn check_file(file: &[u8]) {
    // It must not panic. The rest is what the loader may meet, since anyone can sign as a developer.
    let _ = lull_bundle::verify(file);
    let Ok(Bundle { contents, layout }) = Bundle::parse(file) else { return };
    let end_of = |part: &[u8]| (part.as_ptr_range().end.addr() - file.as_ptr().addr()) as u64;
    // The main Linux's own kernel is no secret from it.
    let is_public =
        |tee: &&lull_bundle::TeeEntry| tee.linux.is_some() && tee.image == contents.kernel;
    let images = contents.tees.iter().filter(|tee| !is_public(tee)).map(|tee| tee.image);
    let initrds = contents.tees.iter().filter_map(|tee| Some(tee.linux?.initrd));
    let mut secrets = images.chain(initrds).chain([contents.runtime]);
    assert!(secrets.all(|part| end_of(part) <= layout.initrd.start), "it would not be wiped");
    assert!(layout.initrd.end() <= layout.kernel);
    assert!(end_of(contents.kernel) + BLOCK <= layout.device_tree.start, "no room to align it");
    assert!(layout.device_tree.end() <= size_in_memory(file).unwrap());
    BOARDS.iter().for_each(|board| share_out(board, &contents));
}

fn share_out(board: &Board, Contents { tees, devices, small_pages, .. }: &Contents) {
    let ram = lull_devices::usual_ram(board, 2048 * MIB);
    let memory = lull_plan::Machine { ram, small_pages: *small_pages, ..Default::default() };
    let Ok(plan) = lull_plan::plan(&memory, tees) else { return };
    ownership::assert_divides(&plan, &memory.ram, tees);

    let pci = board.has_smmu.then(|| pci::Bus::assuming([0x10, 0x18, 0x19, 0x20].into_iter()));
    let machine = lull_devices::Machine {
        board,
        ram: memory.ram,
        gic: Default::default(),
        pci,
        listed: None,
    };
    if let Ok(io) = lull_devices::assign(&machine, tees, devices) {
        ownership::assert_isolates(&plan, &io, tees);
    }
}
