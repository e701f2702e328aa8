//! `builtin = "tpm"`.

mod common;

use common::parse;
use lull_abi::MIB;
use lull_bundle::Role;

const TPM: &str = "version = 1\n[tee.chip]\nbuiltin = 'tpm'\n";
const VAULT: &str = "\n[tee.vault]\nbuiltin = 'vault'\ncallers = ['chip']\n";

#[test]
fn it_needs_only_the_vault() {
    let tpm = &parse(format!("{TPM}{VAULT}")).unwrap().tees[0];
    assert_eq!((tpm.role(), *tpm.memory), (Role::Tpm, 10 * MIB));
}

#[test]
fn one_that_cannot_work_is_refused() {
    for (rest, complaint) in [
        (String::new(), "needs the vault"),
        (VAULT.replace("chip", "linux"), "needs the vault"),
        (format!("memory = '8 MiB'{VAULT}"), "too little memory"),
        (format!("callers = ['linux', 'e']{VAULT}[tee.e]\nbuiltin = 'echo'"), "no other caller"),
        (format!("{VAULT}[tee.other]\nbuiltin = 'tpm'"), "only one"),
    ] {
        let error = parse(format!("{TPM}{rest}")).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}
