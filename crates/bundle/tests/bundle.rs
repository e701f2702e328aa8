//! Bundles read back as written, and no damage makes the reader panic.

mod common;

use common::{HEADER_SIZE, KERNEL, LOADER, TABLE, image_header, isolated, sample, with_devices};
use lull_abi::{BLOCK, DeviceName, MAX_TEES, MIB, Region, VmSet};
use lull_bundle::{
    Assignment, Bundle, Contents, Devices, Error, MAX_CMDLINE, TeeEntry, Watch, size_in_memory,
    write,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// Enough for the table of [`sample`].
const TABLE_SIZE: usize = 1024;

fn written() -> Vec<u8> {
    write(&LOADER, &sample()).unwrap()
}

/// What the loader relies on in any bundle that the reader accepts.
fn assert_sound(bytes: &[u8]) {
    let Ok(Bundle { contents, layout }) = Bundle::parse(bytes) else { return };
    let end_of = |part: &[u8]| (part.as_ptr_range().end.addr() - bytes.as_ptr().addr()) as u64;
    let images =
        contents.tees.iter().map(|tee| tee.image).filter(|&image| image != contents.kernel);
    let initrds = contents.tees.iter().filter_map(|tee| Some(tee.linux?.initrd));
    let mut secrets = images.chain(initrds).chain([contents.runtime]);
    assert!(secrets.all(|part| end_of(part) <= layout.initrd.start));
    assert!(layout.initrd.end() <= layout.kernel);
    assert!(end_of(contents.kernel) + BLOCK <= layout.device_tree.start);
    assert!(layout.device_tree.end() <= size_in_memory(bytes).unwrap());
}

#[test]
fn the_parts_that_linux_boots_with_are_laid_out_in_order() {
    let bytes = written();
    let Bundle { contents, layout } = Bundle::parse(&bytes).unwrap();
    assert_eq!(contents, sample());
    assert_eq!(layout.initrd, Region::new(0x1_0000, 10));
    assert_eq!(layout.kernel, BLOCK);
    assert_eq!(layout.device_tree, Region::new(8 * MIB, BLOCK));
    assert_eq!(size_in_memory(&bytes), Ok(10 * MIB));
}

#[test]
fn each_kernel_is_stored_once() {
    const OTHER: [u8; HEADER_SIZE] = image_header(0, MIB);
    let tees = [("a", &KERNEL), ("b", &OTHER), ("c", &KERNEL), ("d", &OTHER)];
    let tees = tees.map(|(name, kernel)| isolated(name, kernel, 0)).into();
    let contents = Contents { tees, ..with_devices(|_, _| {}) };
    let bytes = write(&LOADER, &contents).unwrap();
    assert_eq!(Bundle::parse(&bytes).unwrap().contents, contents);
    assert_sound(&bytes);
    for kernel in [KERNEL, OTHER] {
        assert_eq!(bytes.windows(HEADER_SIZE).filter(|part| *part == kernel).count(), 1);
    }
}

#[test]
fn an_isolated_linux_needs_a_kernel_room_and_cores_of_its_own() {
    let good = isolated("a", &KERNEL, 0b10);
    for (other, wanted) in [
        (isolated("b", &KERNEL, 0b110), "shares a core"),
        (isolated("b", b"text", 0), "not an uncompressed"),
        (TeeEntry { memory: 4 * MIB, ..isolated("b", &KERNEL, 0) }, "larger than its memory"),
        (TeeEntry { linux: None, ..isolated("b", &KERNEL, 0) }, "do not suit its kind"),
        (TeeEntry { callers: VmSet(0), ..isolated("b", &KERNEL, 0) }, "do not suit its kind"),
    ] {
        let error = write(&LOADER, &Contents { tees: vec![good, other], ..sample() }).unwrap_err();
        assert!(error.to_string().contains(wanted), "{error}");
    }
}

#[test]
fn devices_belong_to_native_tees_and_watches_to_whole_registers() {
    let changes: [fn(&mut Assignment, &mut Watch); 7] = [
        |assignment, _| assignment.owner = 0,
        |assignment, _| assignment.owner = 2,
        |assignment, _| assignment.owner = 3,
        |assignment, _| assignment.device = DeviceName::default(),
        |_, watch| watch.offset = 2,
        |_, watch| watch.size = 0,
        // That TEE has no time limit.
        |_, watch| watch.watcher = std::num::NonZeroU32::new(1),
    ];
    for change in changes {
        assert_eq!(write(&LOADER, &with_devices(change)), Err(Error::Damaged("devices")));
    }
}

#[test]
fn small_pages_are_a_flag_and_unknown_flags_are_refused() {
    const FLAGS: usize = TABLE + 14;
    let contents = Contents { small_pages: true, ..sample() };
    let mut bytes = written();
    bytes[FLAGS] = 1;
    assert_eq!(Bundle::parse(&write(&LOADER, &contents).unwrap()).unwrap().contents, contents);
    assert_eq!(Bundle::parse(&bytes).unwrap().contents, contents);
    bytes[FLAGS] = 8;
    assert_eq!(Bundle::parse(&bytes), Err(Error::Damaged("flags")));
}

#[test]
fn other_files_and_versions_are_named() {
    let mut bytes = written();
    for version in [1, 4] {
        bytes[TABLE + 8] = version;
        assert_eq!(Bundle::parse(&bytes), Err(Error::Version(version.into())));
    }
    bytes[TABLE] = b'X';
    assert_eq!(Bundle::parse(&bytes), Err(Error::NotABundle));
    assert_eq!(Bundle::parse(b"text"), Err(Error::NotABundle));
}

#[test]
fn a_bundle_that_breaks_a_rule_is_not_written() {
    type Change = fn(&mut Contents<'static>);
    let refusal = |change: Change| {
        let mut contents = sample();
        change(&mut contents);
        write(&LOADER, &contents).unwrap_err().to_string()
    };
    let cases: [(Change, _); 10] = [
        (|c| c.kernel = b"ELF", "not an uncompressed"),
        (|c| c.cmdline = "a".repeat(MAX_CMDLINE + 1).leak(), "command line"),
        (|c| c.tees = vec![c.tees[0]; MAX_TEES + 1], "at most 32"),
        (|c| c.tees[0].name = "Echo", "invalid name"),
        (|c| c.tees[0].name = "optee", "named twice"),
        (|c| c.tees[0].memory = 3 * MIB, "invalid memory size"),
        (|c| c.tees[0].image = b"", "empty or larger"),
        (|c| c.tees[0].callers = VmSet(0b100), "cannot call it"),
        (|c| c.tees[1].callers = VmSet(0b010), "cannot call it"),
        (|c| c.tees[1].watchdog_ms = None, "watchdog"),
    ];
    for (change, cause) in cases {
        assert!(refusal(change).contains(cause), "{cause}: {}", refusal(change));
    }
}

#[test]
fn a_bundle_with_no_linux_names_its_next_loaders_and_measures_no_linux() {
    let cmdline = r"other next=\a.efi next=\b.efi";
    let contents = Contents { kernel: &[], initrd: &[], cmdline, ..sample() };
    let bytes = write(&LOADER, &contents).unwrap();
    let verified = lull_bundle::verify(&bytes).unwrap();
    assert_eq!(verified.bundle.contents, contents);
    assert_eq!(contents.next_loaders().collect::<Vec<_>>(), [r"\a.efi", r"\b.efi"]);
    assert_eq!(verified.measurements.vms[0], [0; 32]);
    assert_eq!([&bytes, &written()].map(|bytes| lull_bundle::holds_linux(bytes)), [false, true]);

    for unusable in
        [Contents { cmdline: "", ..contents.clone() }, Contents { initrd: &[1], ..contents }]
    {
        assert_eq!(write(&LOADER, &unusable), Err(Error::NothingToStart));
    }
}

/// Only verification looks at the end mark.
#[test]
fn a_bundle_that_is_cut_before_its_kernels_end_is_refused() {
    let mut bytes = written();
    let kernel_end = Bundle::parse(&bytes).unwrap().contents.kernel.as_ptr_range().end.addr();
    bytes.truncate(kernel_end - bytes.as_ptr().addr());
    let near_the_end = bytes.len() - HEADER_SIZE..bytes.len();
    for length in (0..TABLE + TABLE_SIZE).chain((0..bytes.len()).step_by(509)).chain(near_the_end) {
        assert!(Bundle::parse(&bytes[..length]).is_err(), "{length}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 128,
        ..ProptestConfig::default()
    })]

    #[test]
    fn contents_read_back(
        runtime: Vec<u8>,
        initrd: Vec<u8>,
        manifest: Vec<u8>,
        security_version: u64,
        cmdline in vec(proptest::char::range(' ', 'é'), 0..100),
        text_offset in 0..BLOCK / 8,
        tees in vec((1..=256_u64, any::<Option<u32>>(), vec(any::<u8>(), 1..20)), 0..=MAX_TEES),
    ) {
        let names: Vec<String> = (0..tees.len()).map(|n| format!("tee-{n}")).collect();
        let tees = tees.iter().zip(&names).map(|((blocks, address, image), name)| TeeEntry {
            name,
            memory: blocks * BLOCK,
            address: address.map(u64::from),
            image,
            ..sample().tees[0]
        });
        let contents = Contents {
            devices: Devices::default(),
            runtime: &runtime,
            kernel: &image_header(text_offset, MIB),
            initrd: &initrd,
            cmdline: &String::from_iter(cmdline),
            small_pages: false,
            tees: tees.collect(),
            manifest: &manifest,
            security_version,
            ..sample()
        };
        let bytes = write(&LOADER, &contents).unwrap();
        let bundle = lull_bundle::verify(&bytes).unwrap().bundle;
        prop_assert_eq!(bundle.layout.kernel % BLOCK, text_offset);
        prop_assert_eq!(bundle.contents, contents);
        assert_sound(&bytes);
    }

    #[test]
    fn damage_is_refused_or_harmless(
        edits in vec(
            (any::<Index>(), prop_oneof![
                any::<u64>(),
                0..4 * MIB,
                select(&[0, 1, 1 << 32, 1 << 63, u64::MAX][..]),
            ]),
            1..40,
        ),
    ) {
        let mut bytes = written();
        let kernel = bytes.len() - HEADER_SIZE;
        let parsed = (0..HEADER_SIZE).chain(TABLE..TABLE + TABLE_SIZE).chain(kernel..bytes.len());
        let words: Vec<usize> = parsed.step_by(8).collect();
        for (place, value) in edits {
            let word = *place.get(&words)..*place.get(&words) + 8;
            let before = bytes[word.clone()].to_vec();
            bytes[word.clone()].copy_from_slice(&value.to_le_bytes());
            assert_sound(&bytes);
            // Harmless edits pile up, so that later ones reach deeper.
            if Bundle::parse(&bytes).is_err() {
                bytes[word].copy_from_slice(&before);
            }
        }
    }
}
