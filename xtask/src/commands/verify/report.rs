//! What `verify` prints. The parser has checked the letters of each name; other text is escaped.

use std::path::Path;

use lull_attestation::{Asker, Cause, Claims, Flag, Rank, Unverified, Verdict, describe_signer};
use lull_console_protocol::{NAME as CONSOLE, Statement};
use serde_json::json;

use crate::host::text::path;

/// Says in words how what the user approved differs from `wanted`.
pub fn reword_statement(verdict: &mut Verdict, wanted: Option<&[u8]>) {
    let seen = verdict.token.as_ref().and_then(|token| Statement::read(token.claims.data()?));
    let (Some(seen), Some(wanted)) = (seen, wanted.and_then(Statement::read)) else { return };
    let text = if seen.text != wanted.text {
        format!("another text: the user saw {:?}, and you expect {:?}", seen.text, wanted.text)
    } else {
        format!("another asker: {:?} asked, and you expect {:?}", seen.asker, wanted.asker)
    };
    for mismatch in verdict.mismatches.iter_mut().filter(|it| it.cause == Cause::Data) {
        mismatch.text.clone_from(&text);
    }
}

/// The claims, the warnings and the mismatches. The last line starts with `VERIFIED` or `REJECTED`.
pub fn text(verdict: &Verdict, release: Option<&Path>) -> String {
    let mut lines = Vec::new();
    if let Some(token) = &verdict.token {
        let heading = if verdict.is_authentic {
            "The device says:"
        } else {
            "The token claims, WITHOUT PROOF:"
        };
        let found = [
            verdict.device.map(|name| ("enrolled as".into(), name.into())),
            release
                .filter(|_| verdict.is_verified())
                .map(|it| ("release".into(), path(it).to_string())),
        ];
        let rows = claims(token).into_iter().chain(found.into_iter().flatten());
        lines.push(heading.into());
        lines.extend(rows.map(|(name, value)| format!("  {name:18}{value}")));
        lines.push(String::new());
    }
    let flags = || Flag::among(verdict.flags);
    lines.extend(flags().map(|Flag { name, meaning, .. }| format!("WARNING: {name}: {meaning}")));
    lines.extend(verdict.mismatches.iter().map(|mismatch| format!("MISMATCH: {}", mismatch.text)));
    lines.push(match &flags().map(|flag| flag.name).collect::<Vec<_>>()[..] {
        _ if !verdict.is_verified() => "REJECTED".into(),
        [] => "VERIFIED".into(),
        names => format!("VERIFIED, with warnings: {}", names.join(", ")),
    });
    lines.join("\n")
}

fn claims(token: &Unverified) -> Vec<(String, String)> {
    let Claims { nonce, system, subject, asker } = &token.claims;
    let asker = if *asker == Asker::Linux { "Linux" } else { "the VM itself" };
    let mut rows = vec![
        ("device", hex::encode(token.ueid)),
        ("nonce", hex::encode(nonce)),
        ("signer", describe_signer(&system.signer)),
        ("security version", system.security_version.to_string()),
    ];
    let release_key = Some(token.standing.release_key).filter(|&serial| serial != 0);
    rows.extend(release_key.map(|serial| ("release key", serial.to_string())));
    rows.extend(token.standing.confirmed.map(|rank| ("confirmed", rank.to_string())));
    rows.extend([
        ("hypervisor", hex::encode(system.hypervisor)),
        ("manifest", hex::encode(system.manifest)),
        ("VM", format!("{} ({})", subject.name, subject.kind.word())),
        ("measurement", hex::encode(subject.measurement)),
        ("asked by", asker.into()),
    ]);
    if let Some(data) = token.claims.data() {
        rows.push(("bound data", hex::encode(data)));
        if let Some(statement) = Statement::read(data).filter(|_| subject.name == CONSOLE) {
            rows.push(("the user approved", format!("{:?}", statement.text)));
            rows.push(("at the request of", format!("{:?}", statement.asker)));
        } else if data.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
            rows.push(("as text", format!("\"{}\"", data.escape_ascii())));
        }
    }
    let pcrs = token.claims.pcrs().into_iter().flatten().enumerate();
    let pcrs = pcrs.map(|(index, pcr)| (format!("PCR {index}"), hex::encode(pcr)));
    rows.into_iter().map(|(name, value)| (name.into(), value)).chain(pcrs).collect()
}

/// The same for programs. It has no claims that anyone could have written.
pub fn json(verdict: &Verdict, release: Option<&Path>) -> String {
    let claims = verdict.token.as_ref().filter(|_| verdict.is_authentic).map(|token| {
        let Claims { nonce, system, subject, asker } = &token.claims;
        let rank = |it: Rank| json!({ "security_version": it.version, "release_key": it.serial });
        json!({
            "device": hex::encode(token.ueid),
            "nonce": hex::encode(nonce),
            "signer": hex::encode(system.signer),
            "release_key": token.standing.release_key,
            "security_version": system.security_version,
            "confirmed": token.standing.confirmed.map(rank),
            "hypervisor": hex::encode(system.hypervisor),
            "manifest": hex::encode(system.manifest),
            "vm": subject.name,
            "kind": subject.kind,
            "measurement": hex::encode(subject.measurement),
            "asker": if *asker == Asker::Linux { "linux" } else { "self" },
            "data": token.claims.data().map(hex::encode),
            "pcrs": token.claims.pcrs().map(|pcrs| pcrs.map(hex::encode)),
        })
    });
    let mismatches =
        verdict.mismatches.iter().map(|it| json!({ "cause": it.cause, "text": it.text }));
    let object = json!({
        "verified": verdict.is_verified(),
        "name": verdict.device,
        "release": release.filter(|_| verdict.is_verified()).map(|it| path(it).to_string()),
        "flags": Flag::among(verdict.flags).map(|flag| flag.word).collect::<Vec<_>>(),
        "mismatches": mismatches.collect::<Vec<_>>(),
        "claims": claims,
    });
    format!("{object:#}")
}
