//! The vault, as the `tpm-user` TEEs and Linux see it.

use lull_attestation::{Asker, Kind};
use lull_system_tests::{Machine, assert_contains};
use lull_vault_protocol::{MAX_SEALED_DATA, Refusal, Request, SEAL_OVERHEAD};

const NONCE: &str = "0123456789abcdef";

/// Leaves the vault and its users restarted, so nobody should count on PCRs across it.
pub fn check_vault(machine: &mut Machine) {
    check_pcrs(machine);
    check_random_bytes(machine);
    guard_35_unsealing_needs_the_identity_the_pcrs_and_every_bit(machine);
    check_tokens(machine);
    check_rollback(machine);
    check_sessions(machine);
    check_limits(machine);
}

#[track_caller]
fn assert_refused(machine: &mut Machine, tee: &str, order: &str, refusal: Refusal) {
    assert_contains(&machine.call_fails(tee, order), &refusal.to_string());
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
    assert_refused(machine, "user", "extend 8 abc", Refusal::NoSuchPcr);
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

fn guard_35_unsealing_needs_the_identity_the_pcrs_and_every_bit(machine: &mut Machine) {
    let sealed = machine.call("user", "seal pin 1234 1");
    let unseal = format!("unseal pin {sealed}");
    assert_eq!(machine.call("user", &unseal), "1234");
    assert_refused(machine, "other", &unseal, Refusal::Foreign);
    assert_refused(machine, "user", &format!("unseal puk {sealed}"), Refusal::Damaged);
    let bytes = &hex::decode(&sealed).unwrap();
    let by_linux = from_linux(&Request::Unseal { label: "pin", is_guarded: false, sealed: bytes });
    assert_contains(&machine.fails(&by_linux), &Refusal::NotForCaller.to_string());

    let bits = (SEAL_OVERHEAD + 4) * 8;
    let flipped = machine.call("user", &format!("unseal-flipped pin {sealed}"));
    assert_eq!(flipped, format!("{bits} of {bits} refused"));

    machine.call("user", "extend 2 unrelated");
    assert_eq!(machine.call("user", &unseal), "1234");
    let coming = machine.call("other", "extend 1 next");
    let later = format!("unseal pin {}", machine.call("user", &format!("seal pin 56 1={coming}")));
    assert_refused(machine, "user", &later, Refusal::WrongPcrs);
    machine.call("user", "extend 1 next");
    assert_refused(machine, "user", &unseal, Refusal::WrongPcrs);
    assert_eq!(machine.call("user", &later), "56");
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

fn check_rollback(machine: &mut Machine) {
    let before: u64 = machine.call("user", "counter").parse().unwrap();
    assert_eq!(machine.call("user", "increment"), (before + 1).to_string());
    assert_eq!(machine.call("other", "counter"), "0");

    let old = machine.call("user", "guard-seal old");
    machine.call("user", &format!("guard-commit {old}"));
    let [new, fork] =
        ["new", "fork"].map(|data| machine.call("user", &format!("guard-seal {data}")));
    // Both sides forget all, as at a power cut, and the old copy still opens.
    machine.ok("lullctl restart vault && lullctl restart user");
    assert_refused(machine, "user", "guard-seal reset", Refusal::Stale);
    assert_eq!(machine.call("user", &format!("guard-unseal {old}")), "old");
    assert_eq!(machine.call("user", &format!("guard-unseal {new}")), "new");
    for stale in [old, fork] {
        assert_refused(machine, "user", &format!("guard-unseal {stale}"), Refusal::Stale);
    }
    assert_eq!(machine.call("user", "counter"), (before + 1).to_string());
}

fn check_sessions(machine: &mut Machine) {
    let bound = format!("unseal a {}", machine.call("user", "seal a bound 3"));
    let plain = format!("unseal a {}", machine.call("user", "seal a plain"));
    machine.call("user", "extend 3 locked");
    assert_refused(machine, "user", &bound, Refusal::WrongPcrs);

    // Linux cannot undo that by restarting the vault.
    machine.ok("lullctl restart vault");
    for order in [&bound, "pcrs", "extend 3 x", "seal a b 3", &format!("quote {NONCE}")] {
        assert_refused(machine, "user", order, Refusal::PcrsLost);
    }
    assert_eq!(machine.call("user", &plain), "plain");
    for order in ["seal a b", "random 1", "increment", &format!("token {NONCE} mine")] {
        assert_ne!(machine.call("user", order), "");
    }

    machine.ok("lullctl restart user && lullctl restart other");
    assert_eq!(machine.call("user", &bound), "bound");
    // A TEE cannot pass for a PAL, even in its first request.
    let register = hex::encode(Request::Register { digest: [1; 32] }.encode());
    assert_refused(machine, "other", &format!("raw {register}"), Refusal::NotForCaller);
    assert_eq!(pcr(machine, "other", 0), "00".repeat(32));
}

/// The vault has the least memory that a TEE can have.
fn check_limits(machine: &mut Machine) {
    assert_eq!(machine.call("user", &format!("round-trip {MAX_SEALED_DATA}")), "true");
    let too_much = format!("round-trip {}", MAX_SEALED_DATA + 1);
    assert_refused(machine, "user", &too_much, Refusal::SealSize);
    let flood = machine.fails("head -c 1048576 /dev/zero | lullctl call vault");
    assert_contains(&flood, &Refusal::Version.to_string());
    assert_eq!(machine.state("vault"), "ready");
}
