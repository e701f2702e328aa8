//! What a manifest can and cannot say of an isolated Linux.

mod cases;
mod common;

use cases::{assert_names, assert_refused};
use common::parse;
use lull_abi::{Kind, MAX_LINUX_VMS, MIB, VmId};
use lull_manifest::{LinuxImage, Manifest};
use lull_sandbox_protocol::{Passed, UsbClass};
use std::fs;

const FIXTURE: &str = include_str!("fixtures/linux-vms.toml");
const VM: &str = "version = 1\n[tee.a]\nkind = 'linux'\n";
const USB: &str = "version = 1\n[tee.a]\nkind = 'linux'\ndevices = ['pci:03.0']\n";

#[test]
fn every_key_is_read_and_the_rest_have_defaults() {
    let manifest = parse(FIXTURE).unwrap();
    let [(tee, worker), (usb_tee, usb), (_, own)] = manifest.linux_vms().collect::<Vec<_>>()[..]
    else {
        panic!("not three VMs");
    };
    let entry = tee.with_image(&[]);
    assert_eq!((entry.kind, entry.memory, entry.cores()), (Kind::Linux, 192 * MIB, 0b1100));
    assert_eq!(entry.address, Some(0x6000_0000));
    assert_eq!(entry.callers.iter().collect::<Vec<_>>(), [VmId::LINUX]);
    assert!(worker.linux.kernel.as_ref().unwrap().ends_with("system/linux/Image"));
    assert!(worker.linux.build_dir.as_ref().unwrap().ends_with("system/linux"));
    assert_eq!(**worker.linux.cmdline.as_ref().unwrap(), "loglevel=7");
    assert_eq!([&*worker.linux.packages[0], &*worker.linux.modules[0]], ["strace", "loop"]);
    assert!(worker.linux.add[0].ends_with("system/files"));
    assert_eq!((worker.commands, worker.settings().sandbox), (true, None));

    assert_eq!((*usb_tee.memory, usb.core_mask(), usb.commands), (128 * MIB, 0, false));
    assert_eq!(usb.usb_classes, [UsbClass::Keyboard, UsbClass::Hub]);
    assert_eq!(usb.settings().passes, [Passed::Keyboard]);
    assert_eq!(manifest.devices().assignments[0].owner, 2);
    assert!(own.linux.initrd.as_ref().unwrap().ends_with("system/own.cpio"));
}

#[test]
fn values_may_be_quoted_or_in_another_case() {
    let lines = "sandbox = 'USB'\nusb-classes = ['Mouse']\ncores = ['1']\ncommands = 'True'";
    let manifest = parse(format!("{USB}{lines}")).unwrap();
    let vm = manifest.tees[0].linux_vm().unwrap();
    assert_eq!(
        (vm.core_mask(), vm.commands, &vm.usb_classes[..]),
        (2, true, &[UsbClass::Mouse][..])
    );
}

#[test]
fn keys_belong_to_their_kinds() {
    let cases = [
        ("builtin = 'echo'", "4:1", "`builtin` is for native TEEs only", "`kernel`"),
        ("tas = []", "4:1", "`tas` is for OP-TEE only", "remove it"),
        ("callers = ['linux']", "4:1", "`callers` is for native TEEs", "takes no calls"),
        ("page-size = '4K'", "4:1", "unknown key `page-size`", ""),
        ("core = [1]", "4:1", "unknown key `core`", "`cores`"),
        ("commands = 'yes'", "4:12", "`true` or `false`", "commands = true"),
        ("add = 'files'", "4:7", "needs a list", "add = [\"files\"]"),
    ];
    assert_refused(VM, &cases);
    let cases = [
        ("builtin = 'echo'\ncores = [1]", "4:1", "for Linux VMs only", "kind = \"linux\""),
        ("kind = 'optee'\nmodules = []", "4:1", "for Linux VMs only", "kind = \"linux\""),
        ("sandbox = 'usb'", "3:1", "for Linux VMs only", "kind = \"linux\""),
    ];
    assert_refused("version = 1\n[tee.a]\n", &cases);
}

#[test]
fn it_neither_calls_nor_watches() {
    let cases = [
        ("[tee.b]\nbuiltin = 'echo'\ncallers = ['a']", "6:12", "cannot call TEEs", "`callers`"),
        ("[[watch]]\ndevice = 'gpio'\nreport-to = 'a'", "6:13", "cannot watch", "native TEE"),
    ];
    assert_refused(VM, &cases);
}

#[test]
fn a_core_has_one_owner_and_must_exist() {
    let rival = "cores = [1]\n[tee.b]\nkind = 'linux'\ncores = [2, 1]";
    let cases = [
        ("cores = 2", "4:9", "needs a list", "cores = [2, 3]"),
        ("cores = []", "4:9", "names no core", "remove it"),
        ("cores = [0]", "4:10", "the main Linux boots on it", "from 1"),
        ("cores = [16]", "4:10", "no core 16", "1 to 15"),
        ("cores = [-1]", "4:10", "whole number", "cores = [1]"),
        ("cores = [1, 1]", "4:13", "names core 1 twice", "remove"),
        (rival, "7:13", "core 1 is given to both `a` and `b`", "another"),
    ];
    assert_refused(VM, &cases);

    let manifest = parse(format!("{VM}cores = [1, 4]")).unwrap();
    assert_eq!(manifest.check_cores(5, true), Ok(()));
    let refusal = |count, can_grow| manifest.check_cores(count, can_grow).unwrap_err();
    assert_names(&refusal(1, true), ("", "4:10", "has only core 0", "--cpus 5"));
    assert_names(&refusal(4, true), ("", "4:13", "core 4, and the machine has cores 0 to 3", "5"));
    assert_names(&refusal(4, false), ("", "4:13", "cores 0 to 3", "one of those"));
}

#[test]
fn a_sandbox_needs_its_device_and_its_settings() {
    assert_refused(VM, &[("sandbox = 'wifi'", "4:11", "no device to drive", "`devices`")]);
    let twice = "sandbox = 'usb'\nusb-classes = ['hub', 'hub']";
    let cases = [
        ("sandbox = 'wi-fi'", "5:11", "unknown sandbox `wi-fi`", "`wifi`"),
        ("sandbox = 'usb'", "5:11", "which USB devices", "usb-classes = [\"keyboard\""),
        ("sandbox = 'usb'\nusb-classes = ['disk']", "6:16", "unknown USB class `disk`", "mouse"),
        (twice, "6:23", "names `hub` twice", "remove one"),
        ("sandbox = 'wifi'\nusb-classes = []", "6:1", "for a USB sandbox only", "remove"),
        ("usb-classes = ['mouse']", "5:1", "for a USB sandbox only", "sandbox = \"usb\""),
    ];
    assert_refused(USB, &cases);
}

#[test]
fn an_own_initrd_replaces_all_of_lulls() {
    let cases = [
        ("packages = ['strace']", "5:13", "cannot be added to your own `initrd`", "remove"),
        ("modules = ['loop']", "5:12", "cannot be added to your own `initrd`", "remove"),
        ("commands = true", "5:1", "needs Lull's root file system", "remove `initrd`"),
        ("sandbox = 'wifi'", "5:1", "needs Lull's root file system", "remove `initrd`"),
        ("build-dir = 'linux'", "5:13", "no `kernel` is named", "add `kernel`"),
    ];
    assert_refused(&format!("{VM}initrd = 'own'\n"), &cases);
    assert!(parse(format!("{VM}initrd = 'own'\ncommands = false\nadd = ['more']")).is_ok());
}

#[test]
fn there_is_a_limit_to_their_number() {
    let vms = |count| (0..count).map(|n| format!("tee.v{n}.kind = 'linux'\n")).collect::<String>();
    assert!(parse(format!("version = 1\n{}", vms(MAX_LINUX_VMS))).is_ok());
    let case = (&*vms(MAX_LINUX_VMS + 1), "10:5", "`v8` is one Linux VM too many", "others");
    assert_refused("version = 1\n", &[case]);
}

#[test]
fn its_files_must_be_there() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lull.toml");
    for case in [
        ("kernel = 'Image'", "4:10", "does not exist", "manifest's folder"),
        ("initrd = '.'", "4:10", "is not a file", "the file itself"),
        ("add = ['.', 'lull.toml']", "4:13", "is not a folder", "that Linux's `/`"),
    ] {
        fs::write(&path, format!("{VM}{}", case.0)).unwrap();
        assert_names(&Manifest::load(&path).unwrap_err(), case);
    }
}

#[test]
fn too_little_memory_is_refused_with_the_amount_that_would_do() {
    let image = LinuxImage { kernel: 37 * MIB, initrd: 3 * MIB, unpacked: 6 * MIB };
    let check =
        |lines: &str, image| parse(format!("{VM}{lines}")).unwrap().tees[0].check_linux_size(image);
    let case = ("", "4:10", "needs 82 MiB to boot its kernel of 37 MiB", "memory = \"82 MiB\"");
    assert_names(&check("memory = '80M'", image).unwrap_err(), case);
    assert_eq!(check("memory = '82M'", image), Ok(()));
    // Of the user's kernel, only that it can be loaded is known.
    assert_eq!(check("memory = '44M'\nkernel = 'own'", image), Ok(()));
    assert!(check("memory = '42M'\nkernel = 'own'", image).is_err());
    let huge = LinuxImage { kernel: u64::MAX, initrd: u64::MAX, unpacked: u64::MAX };
    assert_names(&check("", huge).unwrap_err(), ("", "2:6", "has 128 MiB", "at most 512 MiB"));
}
