//! `lullctl key`, judged by OpenSSL and OpenSSH.

use lull_keystore_protocol::MAX_SIGNED;
use lull_system_tests::verifier::{NONCE, Verifier, token};
use lull_system_tests::{Machine, assert_contains};
use serde_json::Value;

pub const FOLDER: &str = "/var/lib/lull-keys";
/// Each type's key has the type's name.
pub const TYPES: [&str; 2] = ["ed25519", "p256"];

/// What `lullctl key list --json` prints.
#[track_caller]
pub fn list(machine: &mut Machine) -> Vec<Value> {
    serde_json::from_str(&machine.ok("lullctl key list --json")).unwrap()
}

/// Makes a key of each type, and returns their lines for SSH. `/var/lib/TYPE.pem` gets the same keys.
pub fn create_keys(machine: &mut Machine) -> String {
    let create = |name| {
        let public = format!("lullctl key public {name} --format pem >/var/lib/{name}.pem");
        machine.ok(&format!("lullctl key create {name} --type {name} && {public}"))
    };
    TYPES.map(create).join("\n")
}

/// Each key of [`create_keys`] makes a signature that fits its message and no other.
#[track_caller]
pub fn assert_keys_sign(machine: &mut Machine) {
    for name in TYPES {
        let verify = format!("openssl pkeyutl -verify -pubin -inkey /var/lib/{name}.pem -rawin");
        let verdicts = machine.run(&format!(
            "cd /tmp && lullctl key sign {name} </init >signature && \
             {verify} -sigfile signature -in /init && {verify} -sigfile signature -in /etc/hosts"
        ));
        let expected = "Signature Verified Successfully\nSignature Verification Failure\n";
        assert_eq!(verdicts.text(), expected, "{verdicts:?}");
    }
}

/// Leaves the keystore and the vault restarted.
pub fn check_keystore(machine: &mut Machine) {
    assert_eq!(list(machine), [Value::Null; 0]);
    let lines = create_keys(machine);
    machine.ok("lullctl restart keystore && lullctl restart vault");
    assert_keys_sign(machine);
    check_ssh(machine, &lines);
    check_a_keys_token(machine);
    check_refusals(machine);
    check_bad_files(machine, &lines);
}

/// Init has started the agent, before any key was made.
fn check_ssh(machine: &mut Machine, lines: &str) {
    assert_eq!(machine.ok("ssh-add -L"), lines);
    assert_eq!(machine.ok("stat -c %a $SSH_AUTH_SOCK"), "600");
    for key in list(machine) {
        let name = key["name"].as_str().unwrap();
        let verdict = machine.ok(&format!(
            "cd /tmp && lullctl key public {name} >key.pub && echo \"me $(cat key.pub)\" >signers && \
             ssh-keygen -Y sign -f key.pub -n file </init >signature && \
             ssh-keygen -Y verify -f signers -I me -n file -s signature </init"
        ));
        assert!(verdict.starts_with("Good \"file\" signature"), "{verdict}");
        assert_contains(&verdict, key["fingerprint"].as_str().unwrap());
    }
    machine.fails("ssh-add -D");
    let own =
        "eval \"$(lullctl key agent --socket \"/tmp/it's\")\" && ssh-add -L && kill $SSH_AGENT_PID";
    assert_eq!(machine.ok(own), lines);
}

fn check_a_keys_token(machine: &mut Machine) {
    let verifier = Verifier::of(machine);
    let token = token(machine, "key attest p256");
    for (name, status) in [("p256", 0), ("ed25519", 1)] {
        verifier.keep("key.pem", machine.ok(&format!("cat /var/lib/{name}.pem")));
        verifier.verify(&token, NONCE, &["--vm", "keystore", "--data-key", "key.pem"], status);
    }
}

fn check_refusals(machine: &mut Machine) {
    let sign_zeros = |size| format!("head -c {size} /dev/zero | lullctl key sign ed25519");
    assert_eq!(machine.run(&sign_zeros(MAX_SIGNED)).stdout.len(), 64);
    for (command, words) in [
        (&*sign_zeros(MAX_SIGNED + 1), "too long"),
        ("lullctl key create p256", "already exists"),
        ("lullctl key create ../a", "a key's name is"),
        ("lullctl key sign nobody", "no key named `nobody`"),
        ("lullctl key sign p256 >/dev/console", "-o FILE"),
        ("echo nonsense | lullctl call keystore", "use `lullctl key`"),
    ] {
        assert_contains(&machine.fails(command), words);
    }
}

fn check_bad_files(machine: &mut Machine, lines: &str) {
    machine.ok(&format!(
        "cd {FOLDER} && cp p256.key renamed.key && head -c 99 p256.key >cut.key && mkfifo fifo.key"
    ));
    let keys = list(machine);
    let said = |key: &Value| key.get("error").unwrap_or(&key["type"]).as_str().unwrap().to_owned();
    let expected = ["damaged", "ed25519", "not a regular file", "p256", "created as `p256`"];
    assert_eq!(keys.len(), expected.len());
    keys.iter().zip(expected).for_each(|(key, words)| assert_contains(&said(key), words));
    assert_eq!(machine.ok("ssh-add -L"), lines);

    machine.ok("for key in cut fifo renamed p256; do lullctl key delete $key || exit; done");
    assert_eq!(machine.ok(&format!("ls -A {FOLDER}")), "ed25519.key");
    assert_eq!(machine.ok("ssh-add -L"), lines.lines().next().unwrap());
}
