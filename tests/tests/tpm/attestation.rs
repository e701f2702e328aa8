//! What a server can learn of the TPM and of the boot.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use lull::emulate::qemu::Options;
use lull::host::{files, process};
use lull_system_tests::event_log::on_the_host;
use lull_system_tests::verifier::{NONCE, Verifier, token};
use lull_system_tests::{Machine, PATIENCE, assert_contains, guide};

pub fn a_token_vouches_for_the_endorsement_key(linux: &mut Machine) {
    let verifier = Verifier::of(linux);
    let tokens = ["ecc", "rsa"].map(|kind| {
        linux.ok(&format!("tpm2_createek -G {kind} -c /tmp/ek.ctx -u /tmp/ek.pub"));
        verifier.keep(kind, linux.run("cat /tmp/ek.pub").stdout);
        let token = token(linux, &format!("attest tpm --endorsement-key {kind}"));
        verifier.verify(&token, NONCE, &["--endorsement-key", kind], 0);
        token
    });
    let report = verifier.verify(&tokens[0], NONCE, &["--endorsement-key", "rsa"], 1);
    assert_contains(&report, "another bound value");
    let by_linux = token(linux, "attest tpm");
    assert_contains(
        &verifier.verify(&by_linux, NONCE, &["--endorsement-key", "rsa"], 1),
        "no bound",
    );
}

#[test]
#[ignore = "needs --full"]
fn tpm2_checkquote_takes_a_good_boot_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let (server, state) = (folder.path(), Some(folder.path().join("device")));
    let linux = &mut Machine::boot(&Options { efi: true, state, ..crate::shipped() });
    let with_nonce = |block: &String| format!("NONCE={NONCE}\n{block}");
    let blocks: Vec<_> = guide::commands("tpm", "Check a quote").iter().map(with_nonce).collect();
    let [enrol, challenge, activate, quote, check] = &blocks[..] else { panic!("{blocks:?}") };

    linux.ok(&format!("cd /tmp\n{enrol}"));
    fetch(linux, &["ek.pub", "ak.pem", "ak.name"], server);
    process::run(&mut on_the_host(server, challenge)).unwrap();
    let credential = hex::encode(files::read(&server.join("credential")).unwrap());
    linux.ok(&format!("cd /tmp; echo {credential} | xxd -r -p >credential\n{activate}"));
    assert_eq!(linux.run("cat /tmp/secret").stdout, files::read(&server.join("secret")).unwrap());

    linux.ok(&format!("cd /tmp\n{quote}"));
    fetch(linux, &["quote", "signature", "pcrs", "log"], server);
    process::run(&mut on_the_host(server, check)).unwrap();

    change_the_command_line(&linux.guest.system().folder().join("esp.img"));
    linux.guest.reboot(PATIENCE).unwrap();
    linux.ok(&format!("grep -q CHANGED /proc/cmdline; cd /tmp\n{quote}"));
    fetch(linux, &["quote", "signature", "pcrs"], server);
    let refusal = format!("{:?}", process::run(&mut on_the_host(server, check)).unwrap_err());
    assert_contains(&refusal, "mismatch");
    // The control: it is a true quote, of a boot whose own log shows the change.
    fetch(linux, &["log"], server);
    let events = process::run(&mut on_the_host(server, &format!("{check}tpm2_eventlog log")));
    assert_contains(&events.unwrap(), "CHANGED");
}

fn fetch(linux: &mut Machine, names: &[&str], folder: &Path) {
    for name in names {
        files::write(&folder.join(name), linux.run(&format!("cat /tmp/{name}")).stdout).unwrap();
    }
}

fn change_the_command_line(partition: &Path) {
    const START: &[u8] = b"linux /Image '";
    let at = memchr::memmem::find(&files::read(partition).unwrap(), START).unwrap() + START.len();
    File::options()
        .write(true)
        .open(partition)
        .unwrap()
        .write_all_at(b"CHANGED", at as u64)
        .unwrap();
}
