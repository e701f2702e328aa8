//! Keeps the platform's C header in step with `lull-abi`.

use std::collections::BTreeMap;
use std::mem::offset_of;

use lull_abi::{AbortKind, BootInfo, Function, LOG_CHUNK, MAX_CORES, Region, layout};

const HEADER: &str = include_str!("../../../../tee-vms/optee/plat-lull/lull_abi.h");

#[test]
fn the_header_has_the_abis_numbers() {
    let definition = |line: &'static str| {
        let (name, value) = line.strip_prefix("#define LULL_")?.split_once('\t')?;
        let value = match value.trim().strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => value.trim().parse(),
        };
        Some((name, value.unwrap()))
    };
    let expected = [
        ("BOOT_INFO", layout::BOOT_INFO),
        ("MEMORY", layout::MEMORY),
        ("MAX_CORES", MAX_CORES as u64),
        ("WRITE_LOG", Function::WriteLog as u64),
        ("LOG_CHUNK", LOG_CHUNK as u64),
        ("ABORT", Function::Abort as u64),
        ("ABORT_PANIC", AbortKind::Panic as u64),
        ("BOOT_INFO_VERSION", BootInfo::VERSION.into()),
        ("DEVELOPMENT_KEY", BootInfo::DEVELOPMENT_KEY.into()),
        ("WEAK_SEED", BootInfo::WEAK_SEED.into()),
        ("NO_COUNTERS", BootInfo::NO_COUNTERS.into()),
        ("VAULT_OFFSET", offset_of!(BootInfo, vault) as u64),
        ("VAULT_LINK_OFFSET", offset_of!(BootInfo, vault_link) as u64),
        ("INSTRUCTIONS_OFFSET", offset_of!(BootInfo, instructions) as u64),
        ("CRYPTOGRAPHY", BootInfo::CRYPTOGRAPHY),
    ];
    let defined: BTreeMap<_, _> = HEADER.lines().filter_map(definition).collect();
    assert_eq!(defined, BTreeMap::from(expected));
}

#[test]
fn the_header_has_the_abis_offsets() {
    let (_, rest) = HEADER.split_once("struct lull_boot_info {").unwrap();
    let (body, _) = rest.split_once("};").unwrap();
    let mut offsets = Vec::new();
    let mut end = 0_usize;
    for field in body.split(';').map(str::trim).filter(|field| !field.is_empty()) {
        let (bits, declared) = field.strip_prefix("uint").unwrap().split_once("_t ").unwrap();
        let (name, count) =
            declared.trim_end_matches(']').split_once('[').unwrap_or((declared, "1"));
        let size = bits.parse::<usize>().unwrap() / 8;
        let offset = end.next_multiple_of(size);
        offsets.push((name, offset));
        end = offset + size * count.parse::<usize>().unwrap();
    }
    let window = offset_of!(BootInfo, shared_memory);
    let expected = [
        ("version", offset_of!(BootInfo, version)),
        ("flags", offset_of!(BootInfo, flags)),
        ("id", offset_of!(BootInfo, id)),
        ("memory_size", offset_of!(BootInfo, memory_size)),
        ("window_start", window + offset_of!(Region, start)),
        ("window_size", window + offset_of!(Region, size)),
        ("callers", offset_of!(BootInfo, callers)),
        ("services", offset_of!(BootInfo, services)),
        ("key", offset_of!(BootInfo, key)),
        ("seed", offset_of!(BootInfo, seed)),
    ];
    assert_eq!(offsets, expected);
    assert_eq!(end, offset_of!(BootInfo, names));
}
