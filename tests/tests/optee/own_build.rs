//! A user's own source folder, signing key and memory size, and the mistakes made with them.

use std::path::{Path, PathBuf};

use lull::Toolchain;
use lull::build::{optee, system};
use lull::emulate::qemu::Options;
use lull::host::{files, process, workspace};
use lull_system_tests::{Machine, assert_contains};

use crate::{counter, error};

/// A folder with a key pair in it. It lasts between runs.
fn project(toolchain: &Toolchain) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("optee project");
    let _alone = toolchain.cache().lock("optee-test-key").unwrap();
    if !folder.join("public.pem").exists() {
        files::create_folder(&folder).unwrap();
        let tools = toolchain.debian().tools("openssl", &["openssl"]).unwrap();
        for arguments in [
            "genrsa -out short.pem 1024",
            "genrsa -out key.pem 2048",
            "rsa -in key.pem -pubout -out public.pem",
        ] {
            let mut openssl = tools.command("openssl");
            process::run(openssl.current_dir(&folder).args(arguments.split(' '))).unwrap();
        }
    }
    folder
}

/// Writes a manifest in `folder`. In `keys`, EXAMPLES stands for the examples' folder.
pub fn manifest(folder: &Path, name: &str, keys: &str) -> PathBuf {
    let examples = workspace::root().join("tee-vms/optee/examples");
    let keys = keys.replace("EXAMPLES", examples.to_str().unwrap());
    let path = folder.join(name);
    files::write(&path, format!("version = 1\n[tee.optee]\nkind = 'optee'\n{keys}\n")).unwrap();
    path
}

/// Builds the manifest's first TEE alone.
pub fn build(
    toolchain: &Toolchain,
    manifest: &Path,
    scratch: &Path,
) -> Result<optee::Instance, String> {
    let manifest = system::load(manifest).unwrap();
    let tee = manifest.tees.iter().find(|tee| tee.optee().is_some()).unwrap();
    optee::build(toolchain, tee, tee.optee().unwrap(), &lull_boards::QEMU_VIRT, scratch).map_err(
        |error| {
            let help = error.help().map(|help| help.to_string());
            format!("{error:#}\n{}", help.unwrap_or_default())
        },
    )
}

#[test]
#[ignore = "needs --full"]
fn an_instance_runs_only_tas_signed_with_its_key() {
    let toolchain = Toolchain::new().unwrap();
    let folder = project(&toolchain);
    let scratch = tempfile::tempdir().unwrap();
    let source = optee::debian_source(&toolchain).unwrap();
    let settings = format!("source = '{}'\nmemory = '64 MiB'\n", source.display());

    // The TA is signed in one place, and the system is built in another with the public key alone.
    let keys = format!("{settings}ta-signing-key = 'key.pem'\ntas = ['EXAMPLES/counter-ta']");
    let signed = build(&toolchain, &manifest(&folder, "sign.toml", &keys), scratch.path()).unwrap();
    files::copy(&signed.tas[0].file, &folder.join("signed.ta")).unwrap();
    let public = format!("{settings}ta-signing-key = 'public.pem'\n");
    let keys = format!(
        "{public}tas = ['signed.ta']\nclients = ['EXAMPLES/ta-call']
         [tee.second]\nkind = 'optee'\ntas = ['signed.ta']
         [linux]\npackages = ['optee-test-qemu']"
    );
    let system = Some(manifest(&folder, "boot.toml", &keys));
    let mut linux = Machine::boot(&Options { system, ..Options::default() });

    assert_eq!(linux.ok(&counter("0 7")), "7");
    // That instance has the user's own key, with which the same file was signed again.
    assert_eq!(linux.ok(&format!("optee-run second {}", counter("0 8"))), "8");
    // One of xtest's, which have the development key's signature.
    let foreign = "ta-call 5ce0c432-0ab0-40e5-a056-782ca0e6aba2 0";
    assert_contains(&linux.fails(foreign), error::SECURITY);
    for absent in ["development TA signing key", "test services"] {
        assert!(!linux.guest.console().contains(absent), "{}", linux.guest.console());
    }

    // More than the default instance has in all.
    linux.ok(&counter("3 48"));
    assert_contains(&linux.fails(&counter("3 64")), error::OUT_OF_MEMORY);

    // Debian's TAs: a plain one, and one with a chain of two subkeys.
    for (name, uuid) in [("plain", "5ce0c432"), ("chain", "5c206987")] {
        let file = linux.run(&format!("cat /usr/lib/optee_armtz/{uuid}*")).stdout;
        files::write(&folder.join(format!("{name}.ta")), &file).unwrap();
        files::write(&folder.join("cut.ta"), &file[..file.len() - 1]).unwrap();
    }
    // It stays as it is under the key at the root of its chain, and is signed again under another.
    for (key, is_kept) in [("ta-signing-key = 'development'", true), ("", false)] {
        let path = manifest(&folder, "chain.toml", &format!("{key}\ntas = ['chain.ta']"));
        let installed = &build(&toolchain, &path, scratch.path()).unwrap().tas[0].file;
        let [given, installed] =
            [&folder.join("chain.ta"), installed].map(|it| files::read(it).unwrap());
        assert_eq!(given == installed, is_kept);
    }

    let published = source.join("keys/default_ta.pem");
    for (keys, complaint) in [
        (format!("{public}tas = ['chain.ta']"), "not signed with this instance's key"),
        ("tas = ['cut.ta']".into(), "is damaged"),
        (format!("ta-signing-key = {published:?}"), "is a key that OP-TEE publishes"),
        (format!("{public}tas = ['plain.ta']"), "not signed with this instance's key"),
        (format!("{public}tas = ['EXAMPLES/counter-ta']"), "with a public key"),
        (format!("{public}tas = ['signed.ta', './signed.ta']"), "two TAs have the UUID"),
    ] {
        let refused = build(&toolchain, &manifest(&folder, "wrong.toml", &keys), scratch.path());
        assert_contains(&refused.unwrap_err(), complaint);
    }
}

#[test]
fn mistakes_in_the_manifest_are_named_with_their_line() {
    let toolchain = Toolchain::new().unwrap();
    let folder = project(&toolchain);
    let scratch = tempfile::tempdir().unwrap();
    for (keys, complaint) in [
        ("memory = '2 MiB'", "give it at least 4 MiB"),
        ("options = { CFG_TZDRAM_SIZE = '0x100' }", "set this TEE's `memory` instead"),
        ("source = 'EXAMPLES/counter'", "is not OP-TEE's source"),
        ("tas = ['key.pem']", "is not a signed TA"),
        ("tas = ['.']", "has no Cargo.toml or Makefile"),
        ("clients = ['.']", "has no Cargo.toml or Makefile"),
        ("ta-signing-key = 'short.pem'", "is not an RSA key of 2048 bits"),
        ("ta-signing-key = 'mistake.toml'", "is not an RSA key of 2048 bits"),
    ] {
        let refused = build(&toolchain, &manifest(&folder, "mistake.toml", keys), scratch.path());
        let message = refused.unwrap_err();
        assert_contains(&message, complaint);
        assert_contains(&message, "mistake.toml:4:");
    }
}
