//! Manifests that are right, however they are saved.

mod common;

use common::parse;
use lull_abi::{Kind, MIB, VmSet};
use lull_manifest::{KeyChoice, Manifest, Program, parse_machine_memory, parse_size};
use std::path::Path;

const VERSION_1: &str = include_str!("fixtures/version-1.toml");

#[test]
fn version_1_describes_the_machine_and_linux() {
    let Manifest { machine, linux, .. } = parse(VERSION_1).unwrap();
    assert_eq!(machine.board.unwrap().name, "qemu-virt");
    assert_eq!((machine.memory, machine.cpus, machine.gic), (Some(1536 * MIB), Some(4), Some(2)));
    assert_eq!(machine.cpu.unwrap(), "cortex-a72");
    assert_eq!(*linux.kernel.unwrap(), Path::new("/system/linux/Image"));
    assert_eq!(*linux.build_dir.unwrap(), Path::new("/system/linux"));
    assert_eq!(*linux.cmdline.unwrap(), "loglevel=7");
    assert_eq!([&*linux.packages[0], &*linux.packages[1]], ["strace", "libteec2/sid"]);
    assert_eq!(*linux.modules[0], "loop");
    assert!(linux.small_pages);
}

#[test]
fn boot_names_a_key_and_a_version_and_the_files_bytes_are_kept() {
    let text = "version = 1\r\n[boot]\r\nsigning-key = 'key.pem'\r\nsecurity-version = 12";
    let Manifest { boot, bytes, .. } = parse(text).unwrap();
    assert_eq!(*boot.signing_key.unwrap(), lull_manifest::KeyChoice::new("/system/key.pem"));
    assert_eq!((boot.security_version, &bytes.0[..]), (12, text.as_bytes()));
    let plain = parse("version = 1").unwrap().boot;
    assert!(plain.signing_key.is_none() && plain.security_version == 0);
}

#[test]
fn linux_gets_blocks_unless_it_asks_for_pages() {
    for (line, small) in [("", false), ("page-size = '2M'", false), ("page-size = 4096", true)] {
        let manifest = parse(format!("version = 1\n[linux]\n{line}")).unwrap();
        assert_eq!(manifest.linux.small_pages, small, "{line}");
    }
}

#[test]
fn version_1_describes_tees_in_the_files_order() {
    let tees = parse(VERSION_1).unwrap().tees;
    let entries = tees.iter().map(|tee| tee.with_image(&[]));
    let entries: Vec<_> =
        entries.map(|tee| (tee.name, tee.kind, tee.memory, tee.address, tee.callers)).collect();
    let expected = [
        ("signer", Kind::Native, 8 * MIB, Some(0x7000_0000), VmSet(0b1001)),
        ("optee", Kind::Optee, 64 * MIB, None, VmSet(1)),
        ("gateway", Kind::Native, 4 * MIB, None, VmSet(1)),
        ("echo", Kind::Native, 4 * MIB, None, VmSet(0)),
    ];
    assert_eq!(entries, expected);
    assert!(matches!(&tees[0].program, Program::Crate(path) if path.ends_with("system/signer")));
    assert!(matches!(&tees[2].program, Program::Image(path) if path.ends_with("gateway.elf")));
    assert!(matches!(&tees[3].program, Program::Builtin(name) if **name == "echo"));

    let optee = tees[1].optee().unwrap();
    assert_eq!((*optee.shared_memory, optee.watchdog_ms), (8 * MIB, 500));
    assert_eq!(optee.source.as_deref().unwrap(), Path::new("/system/optee_os"));
    assert_eq!(optee.ta_signing_key.as_deref(), Some(&KeyChoice::File("/system/key.pem".into())));
    assert_eq!((optee.tas.len(), optee.clients.len()), (2, 1));
    assert_eq!(*optee.options["CFG_TEE_CORE_LOG_LEVEL"], "2");
}

#[test]
fn optee_has_defaults_and_a_plain_size_is_its_private_memory() {
    for (line, private) in [("", 32), ("memory = '48M'", 48), ("memory.shared = '16M'", 32)] {
        let manifest = parse(format!("version = 1\n[tee.a]\nkind = 'optee'\n{line}")).unwrap();
        let tee = manifest.tees[0].with_image(&[]);
        assert_eq!((tee.memory, tee.shared_memory), (private * MIB, Some(16 * MIB)), "{line}");
        assert_eq!(tee.watchdog_ms, Some(5000));
    }
}

#[test]
fn rollback_protection_is_on_wherever_it_can_be() {
    const VAULT: &str = "[tee.v]\nbuiltin = 'vault'\n";
    for (keys, rest, is_on) in [
        ("", VAULT.into(), true),
        ("rollback-protection = true", VAULT.into(), true),
        ("rollback-protection = false", VAULT.into(), false),
        ("options.CFG_REE_FS_ALLOW_RESET = true", VAULT.into(), false),
        ("", format!("{VAULT}callers = ['b']\n[tee.b]\nbuiltin = 'echo'"), false),
        ("", String::new(), false),
    ] {
        let text = format!("version = 1\n[tee.a]\nkind = 'optee'\n{keys}\n{rest}");
        let manifest = parse(&text).unwrap();
        assert_eq!(manifest.tees[0].optee().unwrap().guards_rollback(), is_on, "{text}");
    }
}

#[test]
fn options_may_be_numbers_or_truth_values() {
    let text = "version = 1\n[tee.a]\nkind = 'optee'\noptions = { CFG_A = 2, CFG_B = false }";
    let manifest = parse(text).unwrap();
    let options = &manifest.tees[0].optee().unwrap().options;
    assert_eq!([&*options["CFG_A"], &*options["CFG_B"]], ["2", "n"]);
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    let windows = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"));
    let saved: [Vec<u8>; 4] = [
        windows.clone().into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        VERSION_1.replace('\n', "\r").into(),
    ];
    // The debug form holds each value's line and column too.
    let clean = format!("{:?}", parse(VERSION_1).unwrap());
    for bytes in saved {
        assert_eq!(format!("{:?}", parse(bytes).unwrap()), clean);
    }
}

#[test]
fn sizes_are_read_as_people_write_them() {
    let strings = ["64M", "64 mib", "64MB", " 64\u{a0}Mi ", "0.0625 GiB", "65536k", "0x400_0000"];
    let integers = ["0x4000000", "67_108_864"].map(String::from);
    for value in strings.map(|text| format!("'{text}'")).into_iter().chain(integers) {
        let manifest =
            parse(format!("version = 1\ntee.a = {{ builtin = 'echo', memory = {value} }}"));
        assert_eq!(*manifest.unwrap().tees[0].memory, 64 * MIB, "{value}");
    }
    for text in ["", "M", "-2M", "1,5 GiB", "1.2.3M", "0.3", "2 MiBs", "0x", "0x+2", "99999999T"] {
        assert_eq!(parse_size(text), None, "{text}");
    }
}

#[test]
fn a_bare_number_on_the_command_line_counts_mebibytes() {
    for text in ["2048", "2G", "2147483648"] {
        assert_eq!(parse_machine_memory(text), Ok(2048 * MIB), "{text}");
    }
    for text in ["0", "64M", "1025M", "1T", "lots"] {
        assert!(parse_machine_memory(text).is_err(), "{text}");
    }
}

#[test]
fn the_shipped_systems_load() {
    let systems = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../hyp/systems");
    for entry in systems.read_dir().unwrap() {
        assert!(!Manifest::load(&entry.unwrap().path()).unwrap().tees.is_empty());
    }
}

#[test]
fn the_manuals_examples_parse() {
    let blocks = include_str!("../../../docs/reference/manifest.md").split("```toml\n").skip(1);
    let examples: Vec<&str> = blocks.filter_map(|block| block.split("```").next()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        parse(example).unwrap();
    }
}

#[test]
fn devices_and_bits_are_read_as_people_write_them() {
    for address in ["pci:3", "PCI:03.0", "00:03.0", "0000:00:03.0"] {
        let text = format!("version = 1\n[tee.a]\nbuiltin = 'echo'\ndevices = ['{address}']");
        assert_eq!(parse(text).unwrap().tees[0].devices[0].get(), Some("pci:03.0"));
    }
    for bits in ["12", "'12'", "0x0c", "'0X0C'", "0b1100", "'0b0000_1100'"] {
        let text =
            format!("version = 1\n[[watch]]\ndevice = 'gpio'\noffset = '0'\nallow-bits = {bits}");
        assert_eq!(parse(text).unwrap().watches[0].allowed_bits, 12, "{bits}");
    }
}
