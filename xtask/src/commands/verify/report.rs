//! What `verify` prints. The parser has checked the letters of a VM's name; other text is escaped.

use lull_abi::BootInfo;
use lull_attestation::{Asker, Claims, PublicKey, Unverified};
use lull_console_protocol::{NAME as CONSOLE, Statement};

/// Each flag's name, and what it means for a verifier.
const WEAKNESSES: [(u32, &str, &str); 7] = [
    (BootInfo::DEVELOPMENT_KEY, "development device secret", "anyone can forge this token"),
    (
        BootInfo::DEVELOPMENT_SIGNER,
        "development signer",
        "anyone who can boot a bundle on the device can forge this token",
    ),
    (BootInfo::UNCONFINED_DMA, "unconfined DMA", "Linux's devices can read and change every TEE"),
    (BootInfo::WEAK_SEED, "weak seed", "the machine gave no entropy at boot"),
    (BootInfo::NO_COUNTERS, "no counters", "the device accepts older bundles and older data"),
    (
        BootInfo::PUBLISHED_TA_KEY,
        "published TA key",
        "anyone can sign a TA that reads what OP-TEE stores for the TA of that UUID",
    ),
    (
        BootInfo::READABLE_SECRET,
        "readable device secret",
        "whoever reads the boot medium, as Linux's root can, can forge this token",
    ),
];

/// One known flag, or all the unknown ones.
pub struct Weakness {
    pub flag: u32,
    pub name: String,
    pub meaning: &'static str,
}

pub fn weaknesses(flags: u32) -> impl Iterator<Item = Weakness> {
    let unknown = WEAKNESSES.iter().fold(flags, |rest, (flag, ..)| rest & !flag);
    let unknown = (unknown != 0).then(|| Weakness {
        flag: unknown,
        name: format!("unknown flags {unknown:#x}"),
        meaning: "a newer tool may know what they mean",
    });
    let known = WEAKNESSES.into_iter().filter(move |(flag, ..)| flags & flag != 0);
    known.map(|(flag, name, meaning)| Weakness { flag, name: name.into(), meaning }).chain(unknown)
}

pub fn signer(key: &PublicKey) -> String {
    if *key == [0; _] { "the development key".into() } else { hex::encode(key) }
}

pub fn claims(token: &Unverified) -> String {
    let Claims { nonce, system, subject, asker } = &token.claims;
    let asker = if *asker == Asker::Linux { "Linux" } else { "the VM itself" };
    let mut rows = vec![
        ("device (ueid)", hex::encode(token.ueid)),
        ("nonce", hex::encode(nonce)),
        ("signer", signer(&system.signer)),
        ("security version", system.security_version.to_string()),
        ("hypervisor", hex::encode(system.hypervisor)),
        ("manifest", hex::encode(system.manifest)),
        ("VM", format!("{} ({})", subject.name, subject.kind.word())),
        ("measurement", hex::encode(subject.measurement)),
        ("asked by", asker.into()),
    ];
    if let Some(data) = token.claims.data() {
        rows.push(("bound data", hex::encode(data)));
        if let Some(statement) = Statement::read(data).filter(|_| subject.name == CONSOLE) {
            rows.push(("the user approved", format!("{:?}", statement.text)));
            rows.push(("at the request of", format!("{:?}", statement.asker)));
        } else if data.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
            rows.push(("as text", format!("\"{}\"", data.escape_ascii())));
        }
    }
    let line = |(name, value): (&str, String)| format!("  {name:18}{value}\n");
    let pcrs = token.claims.pcrs().into_iter().flatten().enumerate();
    let pcrs = pcrs.map(|(index, pcr)| line((&format!("PCR {index}"), hex::encode(pcr))));
    rows.into_iter().map(line).chain(pcrs).collect()
}

/// The warnings and the mismatches. The last line starts with `VERIFIED` or `REJECTED`.
pub fn verdict(mismatches: &[String], flags: u32) -> String {
    let (names, mut lines): (Vec<_>, Vec<_>) = weaknesses(flags)
        .map(|Weakness { name, meaning, .. }| (name.clone(), format!("WARNING: {name}: {meaning}")))
        .unzip();
    lines.extend(mismatches.iter().map(|mismatch| format!("MISMATCH: {mismatch}")));
    lines.push(match (mismatches, &*names) {
        ([], []) => "VERIFIED".into(),
        ([], names) => format!("VERIFIED, with warnings: {}", names.join(", ")),
        _ => "REJECTED".into(),
    });
    lines.join("\n")
}
