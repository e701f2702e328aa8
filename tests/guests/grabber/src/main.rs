//! A screen grabber that goes past the driver. It maps the PCI resource file that it is given,
//! keeps reading across the picture, and prints each colour the first time that it sees it.

use rustix::mm::{MapFlags, ProtFlags, mmap};
use std::collections::BTreeSet;
use std::fs::File;
use std::time::Duration;

/// A prime, so that the samples fall in every column.
const STRIDE: usize = 1009;

fn main() -> std::io::Result<()> {
    let file = File::open(std::env::args_os().nth(1).unwrap_or_default())?;
    let size = file.metadata()?.len() as usize;
    // SAFETY: it is a new mapping, which no reference points into.
    let memory =
        unsafe { mmap(std::ptr::null_mut(), size, ProtFlags::READ, MapFlags::SHARED, &file, 0) }?;
    let mut seen = BTreeSet::new();
    loop {
        for index in (0..size / size_of::<u32>()).step_by(STRIDE) {
            // SAFETY: the word is aligned, and lies in the mapping.
            let pixel = unsafe { memory.cast::<u32>().add(index).read_volatile() };
            if seen.insert(pixel) {
                println!("{pixel:08x}");
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
