use std::fs;
use std::path::Path;
use std::process::Command;

use lull_abi::MIB;
use lull_abi::layout::MEMORY;
use tempfile::TempDir;

use crate::build::program::Program;
use lull_sandbox_protocol::{Passed, Settings};

use super::*;

const AARCH64: u16 = elf::abi::EM_AARCH64;

/// An ELF file. Each segment is an address, the contents and the size in memory.
fn elf(machine: u16, entry: u64, segments: &[(u64, &[u8], u64)]) -> Vec<u8> {
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([elf::abi::ET_EXEC, machine, 1, 0].map(u16::to_le_bytes).concat());
    file.extend([entry, 64, 0].map(u64::to_le_bytes).concat());
    file.extend([0, 0, 64, 56, segments.len() as u16, 0, 0, 0].map(u16::to_le_bytes).concat());
    let mut offset = 64 + 56 * segments.len() as u64;
    for &(address, data, size) in segments {
        let length = data.len() as u64;
        let header = [elf::abi::PT_LOAD.into(), offset, address, address, length, size, 1];
        file.extend(header.map(u64::to_le_bytes).concat());
        offset += length;
    }
    file.extend(segments.iter().flat_map(|segment| segment.1));
    file
}

fn kernel_image() -> Vec<u8> {
    let magic = u64::from_le_bytes(*b"ARM\x64\0\0\0\0");
    [0, 0, MIB, 0, 0, 0, 0, magic].map(u64::to_le_bytes).concat()
}

/// A manifest that ends with `lines`, beside a file called `file` that holds `contents`.
fn manifest_beside(contents: &[u8], lines: &str) -> (TempDir, Manifest) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), contents).unwrap();
    fs::write(folder.path().join("lull.toml"), format!("version = 1\n{lines}")).unwrap();
    let manifest = load(folder.path()).unwrap();
    (folder, manifest)
}

#[test]
fn flattening_fills_gaps_and_leaves_out_trailing_zeroed_data() {
    let file = elf(AARCH64, 0x100, &[(0x104, b"cd", 8), (0x100, b"ab", 2), (0x200, b"", 0x100)]);
    let program = Program::parse(&file).unwrap();
    assert_eq!((program.start, program.entry, program.size), (0x100, 0x100, 0x200));
    assert_eq!(program.flatten().unwrap(), b"ab\0\0cd");
}

#[test]
fn a_damaged_elf_file_never_panics() {
    let file = elf(AARCH64, MEMORY, &[(MEMORY, b"ab", 2), (MEMORY + 4, b"cd", 8)]);
    for index in 0..file.len() {
        assert!(Program::parse(&file[..index]).is_err(), "{index}");
        let mut damaged = file.clone();
        damaged[index] ^= 0xc0;
        if let Ok(program) = Program::parse(&damaged) {
            assert!(program.flatten().map_or(true, |flat| flat.len() as u64 <= program.size));
        }
    }
}

#[test]
fn a_tees_image_must_suit_its_vm() {
    let refusal = |file: &[u8]| {
        let (_folder, manifest) = manifest_beside(file, "[tee.a]\nimage = 'file'\nmemory = '2M'");
        let tee = &manifest.tees[0];
        let lull_manifest::Program::Image(path) = &tee.program else { panic!("not an image") };
        tees::native_image(tee, path, &path.at).err().map(|error| error.to_string())
    };
    let cases = [
        (b"text".to_vec(), "not an ELF file", 3),
        (elf(elf::abi::EM_X86_64, MEMORY, &[(MEMORY, b"a", 1)]), "not built for AArch64", 3),
        (elf(AARCH64, MEMORY, &[]), "nothing to load", 3),
        (elf(AARCH64, 0x40_0000, &[(0x40_0000, b"a", 1)]), "linked at 0x400000", 3),
        (elf(AARCH64, MEMORY + 4, &[(MEMORY, b"a", 8)]), "entered at 0x1000004", 3),
        (elf(AARCH64, MEMORY, &[(MEMORY, b"a", 2 * MIB)]), "image outgrows its VM", 4),
        (elf(AARCH64, MEMORY, &[(MEMORY, b"a", 1), (u64::MAX, b"b", 9)]), "outgrows", 4),
    ];
    for (file, cause, line) in cases {
        let message = refusal(&file).expect(cause);
        assert!(message.contains(cause) && message.contains(&format!("toml:{line}:")), "{message}");
    }
    assert_eq!(refusal(&elf(AARCH64, MEMORY, &[(MEMORY, b"a", MIB)])), None);
}

#[test]
fn a_kernel_may_be_plain_gzipped_or_an_elf_file() {
    let read = |file: &[u8]| {
        let (_folder, manifest) = manifest_beside(file, "linux.kernel = 'file'");
        own_kernel::read(&manifest.linux.kernel.unwrap()).map_err(|error| error.to_string())
    };
    let image = kernel_image();
    let (folder, _) = manifest_beside(&image, "");
    let gzipped = Command::new("gzip").arg("-c").arg(folder.path().join("file")).output();
    let gzipped = gzipped.unwrap().stdout;
    let with_tree = [&gzipped[..], b"an appended tree"].concat();
    let linked = elf(AARCH64, 0, &[(0xffff_8000_0000_0000, &image, MIB)]);
    for file in [&image, &gzipped, &with_tree, &linked] {
        assert_eq!(read(file).as_ref(), Ok(&image));
    }
    assert!(read(&gzipped[..gzipped.len() - 9]).unwrap_err().contains("cut short"));
    assert!(read(b"text").unwrap_err().contains("not a little-endian arm64 Image"));
}

#[test]
fn the_manifests_words_end_the_command_line() {
    let options = Options { kernel_arguments: vec!["quiet".into()], ..Options::default() };
    let cmdline = |words: &str| {
        linux::cmdline(&manifest_beside(b"", &format!("linux.cmdline = '{words}'")).1, &options)
    };
    assert_eq!(cmdline("debug").unwrap(), "console=ttyAMA0 quiet debug");
    assert_eq!(cmdline(&"a".repeat(2025)).unwrap().len(), 2047);
    assert!(cmdline(&"a".repeat(2026)).unwrap_err().to_string().contains("lull.toml:2:17"));
}

#[test]
fn a_failed_download_points_at_the_package_at_fault() {
    let (_folder, manifest) = manifest_beside(b"", "linux.packages = ['locate',\n'nosuch']");
    let headline = |verdict: &str| {
        let error = miette::miette!("cannot get locate, nosuch from Debian:\n{verdict}");
        linux::point_at_entry(&manifest.linux, "Linux", error).to_string()
    };
    for verdict in ["E: Unable to locate package nosuch", "E: Package 'nosuch' has no candidate"] {
        assert!(headline(verdict).ends_with("lull.toml:3:1"), "{}", headline(verdict));
    }
    assert!(headline("E: Unable to fetch some archives").starts_with("cannot get"));
}

#[test]
fn a_system_is_a_name_or_a_path() {
    assert!(choice::locate(Path::new(DEFAULT)).unwrap().ends_with("hyp/systems/default.toml"));
    assert_eq!(choice::locate(Path::new("./default")).unwrap(), Path::new("./default"));
    assert!(choice::locate(Path::new("defualt")).unwrap_err().to_string().contains("no system"));
}

#[test]
fn the_map_shows_owners_windows_and_callers() {
    let lines = "tee.a.builtin = 'echo'\ntee.b = { builtin = 'echo', callers = ['a'] }";
    let (_folder, manifest) = manifest_beside(b"", lines);
    let tees: Vec<_> = manifest.tees.iter().map(|tee| tee.with_image(&[0; 2048])).collect();
    let plan = plan(&manifest, &Options::default(), BootImage::default(), &tees).unwrap();
    let map = map::describe(&manifest, &QEMU_VIRT, DEFAULT_MACHINE_MEMORY, &plan);
    let rows: Vec<String> =
        map.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in [
        "2 b native 4 MiB 2 KiB a",
        "0x040000000-0x07effffff 1008 MiB linux private",
        "0x07f000000-0x07f3fffff 4 MiB b private",
        "0x07f800000-0x07f9fffff 2 MiB a + b window: a calls b",
        "uart0 0x009000000-0x009000fff linux 33",
    ] {
        assert!(rows.iter().any(|shown| shown == row), "{row}\n{map}");
    }
}

#[test]
fn the_map_shows_a_linux_vms_cores_and_all_that_it_costs() {
    let lines = "tee.a = { kind = 'linux', cores = [2, 3] }\n\
                 tee.b = { kind = 'linux', memory = '112M', sandbox = 'wifi', devices = ['uart1'] }";
    let (_folder, manifest) = manifest_beside(b"", lines);
    let boot = vms::Boot { initrd: vec![0; 5 << 20], cmdline: String::new() };
    let image = TeeImage { flat: kernel_image(), elf: None, optee: None, linux: Some(boot) };
    let tees: Vec<_> = manifest.tees.iter().map(|tee| image.entry(tee)).collect();
    let plan = plan(&manifest, &Options::default(), BootImage::default(), &tees).unwrap();
    let map = map::describe(&manifest, &QEMU_VIRT, DEFAULT_MACHINE_MEMORY, &plan);
    let words = map.split_whitespace().collect::<Vec<_>>().join(" ");
    for row in [
        "1 a linux 128 MiB 1 KiB -",
        "a - 2, 3 5120 KiB 135 MiB",
        "b wifi time-shared 5120 KiB 119 MiB",
        "2 MiB linux + b channel of b",
    ] {
        assert!(words.contains(row), "{row}\n{map}");
    }
}

#[test]
fn dedicated_cores_are_checked_against_the_flag_the_manifest_and_the_board() {
    let check = |machine: &str, cpus| {
        let lines = format!("tee.a = {{ kind = 'linux', cores = [4] }}\n[machine]\n{machine}");
        Options { cpus, ..Options::default() }.check_cores(&manifest_beside(b"", &lines).1).is_ok()
    };
    assert!(
        check("cpus = 5", None) && check("cpus = 2", Some(5)) && check("board = 'hikey'", None)
    );
    assert!(!check("", None) && !check("cpus = 5", Some(4)) && !check("board = 'rpi4'", Some(8)));
}

#[test]
fn a_linux_vms_own_files_are_checked_before_anything_is_built() {
    let check = |contents: &[u8], lines: &str| {
        let (_folder, manifest) =
            manifest_beside(contents, &format!("[tee.a]\nkind = 'linux'\n{lines}"));
        let vm = manifest.tees[0].linux_vm().unwrap();
        let files =
            Options::default().check_own_files(&Toolchain::new().unwrap(), &manifest, [&vm.linux]);
        vms::check(vm).and(files).map_err(|error| error.to_string())
    };
    assert_eq!(check(&kernel_image(), "kernel = 'file'"), Ok(()));
    let refusals = [
        (check(b"text", "kernel = 'file'"), "not a little-endian arm64 Image"),
        (check(b"", &format!("cmdline = '{}'", "a".repeat(2000))), "Linux takes 2047"),
    ];
    for (result, cause) in refusals {
        let error = result.unwrap_err();
        assert!(error.contains(cause) && error.contains("lull.toml:"), "{error}");
    }
}

#[test]
fn the_agent_and_the_daemon_are_told_what_the_manifest_allows() {
    let lines = "tee.a.kind = 'linux'\n[tee.b]\nkind = 'linux'\nsandbox = 'usb'\ncommands = true\n\
                 devices = ['pci:03.0']\nusb-classes = ['mouse', 'hub']";
    let (_folder, manifest) = manifest_beside(b"", lines);
    let settings: Vec<_> = manifest.linux_vms().map(|(_, vm)| vm.settings()).collect();
    assert_eq!(settings[0], Settings::default());
    assert!(settings[1].commands);
    assert_eq!(settings[1].passes, [Passed::Mouse]);
}

/// Why `check` refuses the main Linux of `lines`, if it does before it builds anything.
fn refusal_of(contents: &[u8], lines: &str, options: Options) -> Option<String> {
    let (_folder, manifest) = manifest_beside(contents, lines);
    let outcome = options.check_own_files(&Toolchain::new().unwrap(), &manifest, [&manifest.linux]);
    outcome.err().map(|error| error.to_string())
}

#[test]
fn a_kernel_needs_a_core_that_has_its_pages() {
    let with_pages = |code: u8, machine: &str, cpu: Option<&str>| {
        let mut kernel = kernel_image();
        kernel[24] = code << 1;
        let options = Options { cpu: cpu.map(String::from), ..Options::default() };
        refusal_of(&kernel, &format!("linux.kernel = 'file'\n[machine]\n{machine}"), options)
    };
    assert!(with_pages(2, "", None).unwrap().contains("16 KiB pages, which a cortex-a53 lacks"));
    assert!(with_pages(2, "board = 'rpi4'", Some("max")).unwrap().contains("cortex-a72"));
    assert!(with_pages(2, "cpu = 'max'", Some("cortex-a57,pmu=on")).is_some());
    for (code, machine, cpu) in
        [(1, "", None), (3, "", None), (2, "cpu = 'max'", None), (2, "", Some("neoverse-n1"))]
    {
        assert_eq!(with_pages(code, machine, cpu), None);
    }
}

#[test]
fn debians_kernel_is_refused_if_it_is_cut_or_the_module_is_anothers() {
    let toolchain = Toolchain::new().unwrap();
    let stock = toolchain.kernel().unwrap();
    let kernel = files::read(&stock.image).unwrap();
    let refusal = |bytes| refusal_of(bytes, "linux.kernel = 'file'", Options::default());
    assert_eq!(refusal(&kernel), None);
    assert!(refusal(&kernel[..kernel.len() / 2]).unwrap().contains("is cut short"));

    let provide = |module: &str, choice: &str| {
        let lines = format!("[linux]\nkernel = {:?}\nlull-module = {choice}", stock.image);
        let (_folder, manifest) = manifest_beside(module.as_bytes(), &lines);
        let found = module::provide(&toolchain, &manifest.linux, Some(&kernel));
        found.map(|module| module.is_some()).map_err(|error| error.to_string())
    };
    assert_eq!(provide(&format!("vermagic={} SMP", stock.release), "'file'"), Ok(true));
    assert_eq!(provide("", "false"), Ok(false));
    let mismatch = format!("is Linux {}, and lull.ko is built for 6.1.0", stock.release);
    assert!(provide("vermagic=6.1.0 SMP", "'file'").unwrap_err().contains(&mismatch));
    assert!(provide("text", "'file'").unwrap_err().contains("not a kernel module"));
}

#[test]
fn an_initrd_must_be_whole_archives() {
    let entry = (cpio::NewcBuilder::new("init"), std::io::Cursor::new(vec![7; 1001]));
    let plain = cpio::write_cpio([entry].into_iter(), Vec::new()).unwrap();
    let gzip = |bytes: &[u8]| {
        let (folder, _) = manifest_beside(bytes, "");
        Command::new("gzip").arg("-c").arg(folder.path().join("file")).output().unwrap().stdout
    };
    let refusal = |bytes: &[u8]| refusal_of(bytes, "linux.initrd = 'file'", Options::default());
    let packed = gzip(&plain);
    for parts in [&[&plain][..], &[&packed], &[&plain, &vec![0; 9000], &packed], &[&packed, &plain]]
    {
        assert_eq!(refusal(&parts.iter().copied().flatten().copied().collect::<Vec<_>>()), None);
    }
    for cut in [&plain[..50], &plain[..600], &packed[..packed.len() - 4], &gzip(&plain[..600])] {
        assert!(refusal(cut).unwrap().contains("cut short"));
    }
    for other in [&b"hello"[..], &gzip(b"./etc/passwd"), &[b"070707", &plain[6..]].concat()] {
        assert!(refusal(other).unwrap().contains("not a cpio archive"));
    }
}
