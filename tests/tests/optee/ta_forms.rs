//! TAs that are encrypted, too large, built into the core, or 32-bit.

use std::fs;

use lull::Toolchain;
use lull::emulate::qemu::Options;
use lull::host::files;
use lull_system_tests::{Machine, assert_contains, fixture, is_full};

use crate::own_build::{build, manifest};
use crate::symbolise::{place_of, symbolise};
use crate::{counter, error};

const KEY_PAIRS: usize = 200;

#[test]
fn a_ta_that_could_not_load_is_refused_with_the_way_out() {
    let (toolchain, folder) = (Toolchain::new().unwrap(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    let build = |keys: &str| build(&toolchain, &manifest(folder, "lull.toml", keys), folder);
    fs::write(folder.join("own.key"), format!("\u{feff}{}\r\n", "Ab".repeat(32))).unwrap();
    let (source, own) =
        (format!("tas = [{:?}]", fixture("tas/courier")), "ta-encryption-key = 'own.key'");

    let built = build(&format!("{own}\n{source}")).unwrap();
    files::copy(&built.tas[0].file, &folder.join("own.ta")).unwrap();
    let again = build(&format!("{own}\ntas = ['own.ta']\nta-signing-key = 'development'")).unwrap();
    assert_eq!(again.tas[0].uuid, built.tas[0].uuid);

    let larger = folder.join("larger");
    for file in files::list(&fixture("tas/courier")) {
        let text = files::read_text(&file).unwrap().replace("1100 *", "3100 *");
        files::write(&larger.join(files::name(&file)), text).unwrap();
    }
    for (keys, complaint) in [
        (source, "set `ta-encryption-key`"),
        ("tas = ['own.ta']".into(), "set `ta-encryption-key`"),
        (
            "tas = ['own.ta']\nta-encryption-key = 'development'".into(),
            "encrypted with another key",
        ),
        ("ta-encryption-key = 'lull.toml'".into(), "is not 64 hex digits"),
        (format!("{own}\ntas = ['larger']\nmemory.shared = '2M'"), "{ shared = \"6 MiB\" }"),
        (format!("{own}\ntas = ['larger']\nmemory = '4M'"), "{ private = \"6 MiB\" }"),
    ] {
        assert_contains(&build(&keys).unwrap_err(), complaint);
    }
}

#[test]
#[ignore = "needs --full"]
fn early_and_32_bit_tas_run_and_a_32_bit_dump_gets_its_source_lines() {
    let folder = tempfile::tempdir().unwrap();
    let keys = format!(
        "early-tas = [{:?}]\ntas = ['EXAMPLES/counter-ta']\nclients = ['EXAMPLES/ta-call']
         [tee.optee.options]\nCFG_USER_TA_TARGETS = 'ta_arm32'
         CFG_IN_TREE_EARLY_TAS = 'pkcs11/fd02c9da-306c-48c7-a49c-bbd827ae86ee'
         [linux]\npackages = ['optee-test-qemu']",
        fixture("tas/ledger")
    );
    let system = manifest(folder.path(), "lull.toml", &keys);
    let mut linux = Machine::boot(&Options { system: Some(system.clone()), ..Options::default() });
    assert_eq!(linux.ok(&counter("0 7")), "7");
    assert_contains(&linux.fails(&counter("4")), error::TARGET_DEAD);
    let log = linux.ok("lullctl log optee");
    assert_contains(&log, "arch: arm\n");

    linux.ok("rm /usr/lib/lull/optee/optee/*");
    linux.ok(&format!("{} 0 5", crate::storage::LEDGER));
    assert_eq!(crate::storage::entries(&mut linux), [0, 5, 0, 0]);
    assert_contains(&linux.ok("xtest -t pkcs11 1000"), "of which 0 failed");
    drop(linux);

    let annotated = symbolise(&system, &[], &log);
    let ta = "tee-vms/optee/examples/counter-ta/counter.c";
    let call = format!("TA_InvokeCommandEntryPoint at {}\n", place_of("crash(NULL)", ta));
    let crash = format!("-> crash at {}\n", place_of("*pointer = counter", ta));
    for note in [crash, format!("-> lr: {call}"), format!("-> {call}")] {
        assert_contains(&annotated, &note);
    }
}

/// Uses the token that the demo has set up.
pub fn a_token_holds_large_objects_and_many_keys(linux: &mut Machine) {
    let tool = "pkcs11-tool --module /usr/lib/aarch64-linux-gnu/libckteec.so.0 --login --pin 2468";
    // One of these was more than upstream's usual heap takes.
    linux.ok(&format!(
        "cd /tmp; head -c 8000 /dev/urandom >data
         for n in 1 2 3 4; do {tool} -w data -y data --label $n >/dev/null || exit; done
         {tool} -r -y data --label 4 -o copy && cmp data copy"
    ));
    if !is_full() {
        return;
    }
    for first in (2..=KEY_PAIRS).step_by(20) {
        linux.ok(&format!(
            "for n in $(seq {first} {}); do
             {tool} --keypairgen --key-type EC:prime256v1 --id $(printf %04x $n) >/dev/null || exit; done",
            KEY_PAIRS.min(first + 19)
        ));
    }
    linux.ok("lullctl restart optee");
    assert_eq!(linux.ok(&format!("{tool} -O | grep -c 'Key Object'")), (2 * KEY_PAIRS).to_string());
    linux.ok(&format!("{tool} --sign --id {KEY_PAIRS:04x} -m ECDSA-SHA256 -i /init -o /tmp/sig"));
}
