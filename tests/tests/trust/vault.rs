//! The vault, as the `tpm-user` TEEs and Linux see it.

#[path = "../guards/vault/checks.rs"]
mod guards;

use guards::Linux;
use lull_attestation::{Asker, Kind};
use lull_system_tests::{Machine, assert_contains, scenarios};
use lull_vault_protocol::{MAX_SEALED_DATA, Refusal, Request};

const NONCE: &str = "0123456789abcdef";

/// Restarts the vault, after which only `user` and `other` have PCRs.
pub fn check_vault(machine: &mut Machine) {
    scenarios!(machine, [
        check_pcrs
            => check_random_bytes
            => check_tokens
            => check_that_linux_cannot_unseal
            => check_counters
            => guards::only_its_sealer_unseals_data
            => guards::no_bit_of_sealed_data_can_change
            => guards::sealed_data_needs_its_pcrs
            => guards::guarded_data_cannot_be_rolled_back
            => guards::restarting_the_vault_resets_no_pcr
            => guards::a_tee_cannot_register_as_a_pal
            => check_limits,
    ]);
}

impl Linux for Machine {
    fn order(&mut self, tee: &str, order: &str) -> Result<String, String> {
        let output = self.run(&format!("printf '{order}' | lullctl call {tee}"));
        if output.status == 0 { Ok(output.text()) } else { Err(output.error_text()) }
    }

    fn restart_tee(&mut self, tee: &str) {
        self.ok(&format!("lullctl restart {tee}"));
    }
}

fn pcr(machine: &mut Machine, tee: &str, index: usize) -> String {
    machine.call(tee, "pcrs").split(' ').nth(index).unwrap().to_owned()
}

/// A command by which Linux itself sends `request` to the vault.
fn from_linux(request: &Request) -> String {
    let octal: String = request.encode().iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("printf '{octal}' | lullctl call vault")
}

fn check_pcrs(machine: &mut Machine) {
    let zeros = "00".repeat(32);
    assert_eq!(machine.call("user", "pcrs"), [&*zeros; 8].join(" "));
    // SHA-256(32 zeros, SHA-256("abc")), as a TPM would have it.
    let extended = "589f9ffed4c477966bfb8d41f37895b08c69047df8f911d6f3b57fbe08faee8d";
    assert_eq!(machine.call("user", "extend 7 abc"), extended);
    assert_eq!(pcr(machine, "user", 7), extended);
    assert_eq!(pcr(machine, "other", 7), zeros);
    machine.refused("user", "extend 8 abc", Refusal::NoSuchPcr);
    assert_contains(&machine.call_fails("outsider", "pcrs"), "add it to its `callers`");
    assert_ne!(machine.call("user", "key"), machine.call("outsider", "key"));
}

fn check_random_bytes(machine: &mut Machine) {
    let first = machine.call("user", "random 16");
    assert!(first.starts_with("Good ") && first.len() == 5 + 32, "{first}");
    assert_ne!(machine.call("user", "random 16"), first);
    assert_ne!(machine.call("user", "system-random"), machine.call("user", "system-random"));
    // More than one request's worth, with no 16 bytes twice.
    let blocks =
        "printf 'random 66000' | lullctl call user | cut -c6- | fold -w32 | sort -u | wc -l";
    assert_eq!(machine.ok(blocks), (66_000 / 16).to_string());
}

fn check_counters(machine: &mut Machine) {
    let before: u64 = machine.call("user", "counter").parse().unwrap();
    assert_eq!(machine.call("user", "increment"), (before + 1).to_string());
    assert_eq!(machine.call("other", "counter"), "0");
    machine.restart_tee("vault");
    assert_eq!(machine.call("user", "counter"), (before + 1).to_string());
}

fn check_that_linux_cannot_unseal(machine: &mut Machine) {
    let sealed = &hex::decode(machine.call("user", "seal pin 1234")).unwrap();
    let unseal = from_linux(&Request::Unseal { label: "pin", is_guarded: false, sealed });
    assert_contains(&machine.fails(&unseal), &Refusal::NotForCaller.to_string());
}

fn check_tokens(machine: &mut Machine) {
    let mut ask = |request| {
        let digits = machine.ok(&format!("{} | od -An -v -tx1", from_linux(&request)));
        hex::decode(digits.split_whitespace().collect::<String>()).unwrap()
    };
    let nonce = &hex::decode(NONCE).unwrap()[..];
    let key = ask(Request::PublicKey).try_into().unwrap();
    let token = ask(Request::Attest { name: "user", nonce });
    let about = lull_attestation::verify(&token, &key).unwrap();
    assert_eq!((about.nonce, about.subject.name, about.asker), (nonce, "user", Asker::Linux));

    let quote = hex::decode(machine.call("user", &format!("quote {NONCE} mine"))).unwrap();
    let own = lull_attestation::verify(&quote, &key).unwrap();
    assert_eq!((own.subject, own.subject.kind), (about.subject, Kind::Tee));
    assert_eq!((own.nonce, own.data()), (nonce, Some(&b"mine"[..])));
    assert_eq!(own.pcrs().unwrap().map(hex::encode).join(" "), machine.call("user", "pcrs"));

    let forged = from_linux(&Request::Token { nonce, data: Some(b"mine"), with_pcrs: false });
    assert_contains(&machine.fails(&forged), &Refusal::NotForCaller.to_string());
}

/// The vault has the least memory that a TEE can have.
fn check_limits(machine: &mut Machine) {
    assert_eq!(machine.call("user", &format!("round-trip {MAX_SEALED_DATA}")), "true");
    let too_much = format!("round-trip {}", MAX_SEALED_DATA + 1);
    machine.refused("user", &too_much, Refusal::SealSize);
    let flood = machine.fails("head -c 1048576 /dev/zero | lullctl call vault");
    assert_contains(&flood, &Refusal::Version.to_string());
    assert_eq!(machine.state("vault"), "ready");
}
