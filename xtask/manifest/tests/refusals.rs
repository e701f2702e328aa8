//! Each refusal names its place, its cause and a fix.

mod cases;
mod common;

use cases::{assert_names, assert_refused};
use common::parse;
use lull_abi::{MAX_TEES, MIB};
use lull_boards::{QEMU_VIRT, RPI4};
use lull_manifest::{BootImage, Error, MAX_MANIFEST_SIZE, MIN_HEAP, Manifest};
use std::fs;

const ECHO: &str = "version = 1\n[tee.a]\nbuiltin = 'echo'\n";
const OPTEE: &str = "version = 1\n[tee.a]\nkind = 'optee'\n";
const LINUX: &str = "version = 1\n\n[linux]\n";
const MACHINE: &str = "version = 1\n\n[machine]\n";

#[test]
fn versions_and_syntax() {
    let cases = [
        ("", "1:1", "no `version`", "version = 1"),
        ("version = 2\nnew-key = 1", "1:11", "has version 2", "version = 1"),
        ("version = 1.0", "1:11", "whole number", "version = 1"),
        ("verison = 1", "1:1", "unknown key `verison`", "`version`"),
        ("[linux]\nversion = 1", "1:1", "no `version`", "first line"),
        ("version = 1\nversion = 1", "2:1", "duplicate", "once only"),
        ("version = 1\n[tees.a]", "2:2", "unknown key `tees`", "`tee`"),
        ("version = 1\n[[tee]]", "2:1", "needs a table", "[tee.NAME]"),
        ("version = 1\n[tee]\ncrate = 'a'", "3:1", "not a TEE's table", "[tee.echo]"),
        ("version = 1\nx = “a”", "2:5", "not valid TOML", "curly quotes"),
        ("```toml\nversion = 1\n```", "1:8", "not valid TOML", "Markdown fence"),
        ("version = 1\n\0", "2:1", "not UTF-8", "save it"),
    ];
    assert_refused("", &cases);
}

#[test]
fn boot() {
    let cases = [
        ("security-version = -1", "3:20", "whole number", "security-version = 1"),
        ("security-version = 1.2", "3:20", "whole number", "security-version = 1"),
        ("signing_key = 'a'", "3:1", "unknown key", "`signing-key`"),
        ("signing-key = ''", "3:15", "needs a path", "manifest's folder"),
    ];
    assert_refused("version = 1\n[boot]\n", &cases);
}

#[test]
fn names() {
    for name in ["linux", "lull", "hypervisor", "control"] {
        assert_refused("version = 1\n", &[(&format!("[tee.{name}]"), "2:6", "reserved", "my-")]);
    }
    for name in ["Echo", "1st", "''", "'a b'", "'../a'", &"a".repeat(32)] {
        assert_refused("version = 1\n", &[(&format!("[tee.{name}]"), "2:6", "valid name", "a-z")]);
    }
}

#[test]
fn native_tees() {
    let cases = [
        ("memroy = '4M'", "4:1", "unknown key `memroy` in `[tee.a]`", "did you mean `memory`?"),
        ("zzz = 1", "4:1", "unknown key", "one of `kind`, `memory`"),
        ("memory = '3 MiB'", "4:10", "3 MiB, which is not a multiple", "\"2 MiB\" or \"4 MiB\""),
        ("memory = 64", "4:10", "64 bytes", "\"64 MiB\""),
        ("memory = 0", "4:10", "too little", "\"2 MiB\""),
        ("memory = -2", "4:10", "needs a size", "4 MiB"),
        ("memory = '514M'", "4:10", "over the limit of 512 MiB", "or less"),
        ("memory = 64M", "4:10", "not valid TOML", "in quotes"),
        ("memory = { shared = '2M' }", "4:10", "not a table", "4 MiB"),
        ("address = 'high'", "4:11", "needs an address", "0x70000000"),
        ("image = 'a.elf'", "4:1", "both `builtin` and `image`", "remove"),
        ("watchdog = '5 s'", "4:1", "for OP-TEE only", "kind = \"optee\""),
        ("kind = 'op-tee'", "4:8", "unknown kind", "`optee`"),
        ("[tee.b]", "4:6", "`b` has nothing to run", "crate"),
        ("[tee.b]\nbuiltin = 'sha'", "5:11", "unknown built-in", "`sha256`"),
        ("[tee.b]\nbuiltin = 'vault'\n[tee.c]\nbuiltin = 'vault'", "6:6", "a second vault", "`b`"),
        ("[tee.b]\nimage = ''", "5:9", "needs a path", "folder"),
    ];
    assert_refused(ECHO, &cases);
}

#[test]
fn callers() {
    let cycle = "callers = ['b']\n[tee.b]\nbuiltin = 'echo'\ncallers = ['c']\n\
                 [tee.c]\nbuiltin = 'echo'\ncallers = ['linux', 'a']";
    let cases = [
        ("callers = ['Linux']", "4:12", "unknown caller, `Linux`", "`linux`"),
        ("callers = ['linux', 'linux']", "4:21", "twice", "remove"),
        ("callers = ['a']", "4:12", "cannot call itself", "remove"),
        ("callers = 'linux'", "4:11", "needs a list", "callers = [\"linux\"]"),
        ("callers = [0]", "4:12", "needs a string", "\"linux\""),
        ("callers = ['b']\n[tee.b]\nkind = 'optee'", "4:12", "cannot call other TEEs", "remove"),
        ("[tee.b]\nkind = 'optee'\ncallers = ['a']", "6:12", "one caller is Linux", "remove"),
        (cycle, "10:21", "cycle: c -> b -> a -> c", "remove"),
    ];
    assert_refused(ECHO, &cases);
}

#[test]
fn optees() {
    let cases = [
        ("crate = 'a'", "4:1", "for native TEEs only", "`source`"),
        ("callers = []", "4:11", "one caller is Linux", "remove"),
        ("memory = { privat = '2M' }", "4:12", "unknown key", "`private`"),
        ("memory = { shared = '3M' }", "4:21", "not a multiple", "4 MiB"),
        ("watchdog = 5", "4:12", "needs a time", "\"5 s\""),
        ("watchdog = '0 s'", "4:12", "from 1 ms", "\"5 s\""),
        ("rollback-protection = true", "4:23", "needs a vault", "builtin = \"vault\""),
        (
            "rollback-protection = true\n[tee.v]\nbuiltin = 'vault'\ncallers = ['b']\n\
             [tee.b]\nbuiltin = 'echo'",
            "4:23",
            "needs Linux to pass messages on to `v`",
            "`callers`",
        ),
        (
            "rollback-protection = true\noptions.CFG_REE_FS_ALLOW_RESET = 'y'\n\
             [tee.v]\nbuiltin = 'vault'",
            "4:23",
            "does not go with CFG_REE_FS_ALLOW_RESET",
            "remove",
        ),
        ("ta_signing_key = 'k'", "4:1", "unknown key", "`ta-signing-key`"),
        ("options.SHELL = 'sh'", "4:9", "not the name of an OP-TEE option", "CFG_"),
        ("options.CFG_A = '$(shell id)'", "4:17", "holds `$`", "letters"),
        ("[tee.b]\nkind = 'optee'\n[tee.c]\nkind = 'optee'", "6:6", "limit is 2", "TAs"),
    ];
    assert_refused(OPTEE, &cases);
}

#[test]
fn linux_and_the_machine() {
    for name in ["-o", "strace-", "Strace", "a b", "a", "strace=1", "a1/", "a1/b1/c1", "a1;id"] {
        assert_refused(LINUX, &[(&format!("packages = ['{name}']"), "4:13", "Debian", "NAME")]);
    }
    let cases = [
        ("modules = ['../loop']", "4:12", "kernel module", "modprobe"),
        ("cmdline = \"\\u0000\"", "4:11", "control character", "remove"),
        ("initrd = 'i'\nmodules = ['loop']", "5:12", "your own `initrd`", "put them in"),
        ("page-size = '64K'", "4:13", "pages of 64 KiB", "4 KiB"),
        ("build-dir = 'linux'", "4:13", "no `kernel`", "add `kernel`"),
    ];
    assert_refused(LINUX, &cases);
    let cases = [
        ("board = 'qemu'", "4:9", "unknown board", "`qemu-virt`"),
        ("memory = '64M'", "4:10", "256 MiB to 255 GiB", "1 GiB"),
        ("cpus = 17", "4:8", "17 cores", "1 to 16"),
        ("cpu = 4", "4:7", "model of core", "`cpus`"),
        ("cpu = 'max,pmu=off'", "4:7", "model of core", "cortex-a53"),
        ("gic = 4", "4:7", "GICv4", "2 or 3"),
    ];
    assert_refused(MACHINE, &cases);
}

#[test]
fn limits_are_exact() {
    let tees =
        |count| (0..count).map(|n| format!("tee.t{n}.builtin = 'echo'\n")).collect::<String>();
    assert_eq!(parse(format!("version = 1\n{}", tees(MAX_TEES))).unwrap().tees.len(), MAX_TEES);
    assert_refused("version = 1\n", &[(&tees(MAX_TEES + 1), "34:5", "limit is 32", "remove")]);

    let mut text = b"version = 1\n".to_vec();
    text.resize(MAX_MANIFEST_SIZE as usize, b'#');
    assert!(parse(&text).is_ok());
    text.push(b'#');
    assert!(parse(&text).unwrap_err().message().contains("larger than 1 MiB"));
    let endless = Manifest::load("/dev/zero".as_ref()).unwrap_err();
    assert!(endless.message().contains("larger than 1 MiB"));
}

#[test]
fn a_files_control_characters_are_spelt_out() {
    let error = parse("version = 1\n\"\\u001b[2J\\n\u{202e}\" = 1").unwrap_err();
    assert_eq!(error.message(), r"unknown key `\x1b[2J\n\u{202e}` in the manifest");
    let error = parse("version = 1 \x1b[2J").unwrap_err();
    assert!(error.to_string().ends_with(r"1 | version = 1 \x1b[2J"), "{error}");
}

#[test]
fn missing_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lull.toml");
    let cases = [
        ("linux.kernel = 'Image'", "2:16", "Image` does not exist", "manifest's folder"),
        ("linux.initrd = '.'", "2:16", "is not a file", "the file itself"),
        ("tee.a.image = 'a.elf'", "2:15", "a.elf` does not exist", "manifest's folder"),
        ("tee.a.crate = '.'", "2:15", "not a folder with a Cargo.toml", "Cargo.toml"),
        ("tee.a.kind = 'optee'\ntee.a.tas = ['.', 'a.ta']", "3:19", "does not exist", "folder"),
    ];
    for case in cases {
        fs::write(&path, format!("version = 1\n{}", case.0)).unwrap();
        assert_names(&Manifest::load(&path).unwrap_err(), case);
    }
    fs::write(&path, "version = 1\ntee.a.image = 'lull.toml'").unwrap();
    assert!(Manifest::load(&path).is_ok());
}

fn plan(text: &str, memory: u64, boot: BootImage) -> Result<lull_plan::Plan, Error> {
    let manifest = parse(text).unwrap();
    let tees: Vec<_> = manifest.tees.iter().map(|tee| tee.with_image(&[0])).collect();
    manifest.plan(&QEMU_VIRT, memory * MIB, boot, &tees)
}

#[test]
fn systems_that_do_not_fit() {
    let boot = BootImage { size: 64 * MIB, initrd: 8 * MIB };
    let rival = "address = 0x70000000\n[tee.b]\nbuiltin = 'echo'\naddress = 0x70200000";
    let cases = [
        (1024, ("address = 0x70100000", "4:11", "2 MiB boundary", "\"0x70000000\"")),
        (1024, ("address = 0x7fe00000", "4:11", "not all RAM", "0x040000000-0x07fffffff")),
        (1024, ("address = '0xffffffffffe00000'", "4:11", "not all RAM", "remove")),
        (1024, ("address = 0x44000000", "4:11", "boot image", "0x48200000 or above")),
        (1024, ("address = 0x48000000", "4:11", "firmware", "0x48200000 or above")),
        (1024, (rival, "7:11", "overlaps `a`", "ends at 0x70400000")),
        (512, ("memory = '512M'", "4:10", "in one piece", "--memory")),
        (256, ("memory = '100M'", "4:10", "Linux is left with", "--memory")),
        (512, ("[tee.b]\nkind = 'optee'\nmemory.shared = '512M'", "6:17", "one piece", "less")),
    ];
    for (memory, case) in cases {
        assert_names(&plan(&format!("{ECHO}{}", case.0), memory, boot).unwrap_err(), case);
    }
    let fixed = plan(&format!("{ECHO}address = 0x48200000"), 1024, boot).unwrap();
    assert_eq!(fixed.tees[0].memory.start, 0x4820_0000);
}

#[test]
fn an_initrd_must_leave_room_to_unpack_it() {
    let text = format!("{LINUX}initrd = 'big'");
    let boot = BootImage { size: 440 * MIB, initrd: 400 * MIB };
    let error = plan(&text, 1024, boot).unwrap_err();
    assert_names(&error, ("", "4:10", "initrd of 400 MiB is too large", "--memory"));
    assert!(plan(&text, 2048, boot).is_ok());
}

#[test]
fn an_image_must_leave_a_heap() {
    let tee = &parse(format!("{ECHO}memory = '2M'")).unwrap().tees[0];
    assert_eq!(tee.check_image_size(2 * MIB - MIN_HEAP), Ok(()));
    let error = tee.check_image_size(2 * MIB - MIN_HEAP + 1).unwrap_err();
    assert_names(&error, ("", "4:10", "image outgrows its VM", "memory = \"4 MiB\""));
    let error = tee.check_image_size(u64::MAX).unwrap_err();
    assert_names(&error, ("", "4:10", "image outgrows its VM", "at most 512 MiB"));
}

#[test]
fn devices_and_watches() {
    let cases = [
        ("devices = 'rtc'", "4:11", "needs a list", "[\"rtc\"]"),
        ("devices = ['pci:01:00.0']", "4:12", "not the name of a device", "bus 0"),
        ("[watch]", "4:1", "a list of tables", "[[watch]]"),
        ("[[watch]]\noffset = 0", "4:1", "no `device`", "gpio"),
        ("[[watch]]\ndevice = 'gpio'", "4:1", "no `offset`", "0x400"),
        ("[[watch]]\ndevice = 'pci:3'", "5:10", "cannot be watched", "board's own"),
        ("[[watch]]\ndevice = 'gpio'\noffset = 2", "6:10", "not a multiple of 4", "32-bit"),
        ("[[watch]]\ndevice = 'gpio'\nsize = 0", "6:8", "cannot be empty", "use 4"),
        ("[[watch]]\ndevice = 'gpio'\nallow-bits = 0x100000000", "6:14", "32 bits", "0xffffffff"),
        ("[[watch]]\ndevice = 'gpio'\nother-bits = 1", "6:1", "needs `allow-bits`", "add that"),
        ("[[watch]]\ndevice = 'gpio'\nallow-bits = '00001100'", "6:14", "base is clear", "`0b`"),
        ("[[watch]]\ndevice = 'gpio'\noffset = '0400'", "6:10", "base is clear", "`0x`"),
        ("[[watch]]\ndevice = 'gpio'\nallow-bits = 3\nother-bits = 6", "7:14", "0x2", "one of"),
        ("[[watch]]\ndevice = 'gpio'\nallow-bits = 0\nother-bits = 1", "7:1", "no effect", "allow"),
        (
            "[[watch]]\ndevice = 'gpio'\nallow-bits = 0\nreport-to = 'a'",
            "7:1",
            "no effect",
            "allow",
        ),
        (
            "[[watch]]\ndevice = 'gpio'\nreport-to = 'aa'",
            "6:13",
            "no native TEE called `aa`",
            "`a`",
        ),
        (
            "[tee.b]\nbuiltin = 'echo'\ncallers = ['a']\n[[watch]]\ndevice = 'gpio'\nreport-to = 'a'",
            "9:13",
            "both watch registers and call `b`",
            "`callers`",
        ),
    ];
    assert_refused(ECHO, &cases);
    assert_refused(
        OPTEE,
        &[("devices = ['rtc']", "4:1", "native TEEs and Linux VMs only", "one of those")],
    );
}

#[test]
fn devices_that_the_board_cannot_give() {
    let twice = "devices = ['PCI:3']\n[tee.b]\nbuiltin = 'echo'\ndevices = ['pci:00:03.0']";
    for (board, case) in [
        (&QEMU_VIRT, ("devices = ['rtc0']", "4:12", "no device `rtc0`", "`rtc`")),
        (&QEMU_VIRT, (twice, "7:12", "`pci:03.0` is assigned to both `a` and `b`", "remove")),
        (
            &QEMU_VIRT,
            ("[[watch]]\ndevice = 'rtc'\noffset = 0x1000", "5:10", "reaches past", "`offset`"),
        ),
        (&RPI4, ("devices = ['pci:3']", "4:12", "no device `pci:03.0`", "no SMMU")),
        (
            &RPI4,
            (
                "devices = ['sdio']",
                "4:12",
                "`sdio` of `a` shares interrupt 158 with `emmc2` of `linux`",
                "give `emmc2`",
            ),
        ),
    ] {
        let manifest = parse(format!("{ECHO}{}", case.0)).unwrap();
        assert_names(
            &manifest.plan(board, 1024 * MIB, BootImage::default(), &[]).unwrap_err(),
            case,
        );
    }
}
