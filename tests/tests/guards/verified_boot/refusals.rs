//! Bundles that the loader must refuse, each by name.

use super::{Bench, OWNER, STRANGER, key};
use lull_abi::Region;
use lull_bundle::{Part, SigningKey, parts, table_offset};

fn range_of(bundle: &[u8], wanted: &str) -> Region {
    let mut parts = parts(bundle).unwrap().into_iter();
    parts.find(|(part, _)| part.to_string() == wanted).expect(wanted).1
}

fn assert_flip_is_refused(bench: &Bench, bundle: &[u8], offset: u64, part: &str) {
    let mut changed = bundle.to_vec();
    changed[offset as usize] ^= 1;
    let reason = format!("has been tampered with: {part} is not what was signed");
    bench.assert_refuses(&changed, None, &reason);
}

pub fn a_tampered_part_is_named(bench: &Bench) {
    let bundle = bench.sign(&key(OWNER), |_| ());
    for part in [
        "the runtime",
        "the manifest",
        "the image of `echo`",
        "the kernel of `guest`",
        "the initrd of `guest`",
        "the command line of `guest`",
        "the kernel of `linux`",
        "the initrd of `linux`",
        "the command line of `linux`",
        // Its last byte is padding, so the loader still runs.
        "the loader's code",
    ] {
        assert_flip_is_refused(bench, &bundle, range_of(&bundle, part).end() - 1, part);
    }
    let padding = range_of(&bundle, "the initrd of `linux`").end();
    assert_flip_is_refused(bench, &bundle, padding + 5, &Part::Padding(padding).to_string());
}

pub fn a_tampered_table_is_refused(bench: &Bench) {
    const SECURITY_VERSION: u64 = 88;
    let bundle = bench.sign(&key(OWNER), |_| ());
    let offset = table_offset(&bundle).unwrap() + SECURITY_VERSION;
    assert_eq!(bundle[offset as usize], 5);
    assert_flip_is_refused(bench, &bundle, offset, "the table");
}

pub fn a_truncated_bundle_is_named(bench: &Bench) {
    let bundle = bench.sign(&key(OWNER), |_| ());
    let within = |part| (range_of(&bundle, part).start + 8, part);
    for (length, part) in [
        (table_offset(&bundle).unwrap() + 300, "the table"),
        within("the image of `echo`"),
        within("the kernel of `linux`"),
        (bundle.len() as u64 - 1, "its end mark"),
    ] {
        let reason = format!("is truncated: it ends before the end of {part}");
        bench.assert_refuses(&bundle[..length as usize], None, &reason);
    }
}

pub fn another_signers_bundle_is_refused(bench: &Bench) {
    let genuine = bench.sign(&key(OWNER), |_| ());
    let loader = ..table_offset(&genuine).unwrap() as usize;
    for other in [key(STRANGER), SigningKey::development()] {
        let mut forged = bench.sign(&other, |contents| contents.cmdline = "init=/bin/sh");
        forged[loader].copy_from_slice(&genuine[loader]);
        let [signer, trusted] = [other, key(OWNER)].map(|key| hex::encode(key.public_key()));
        let reason = format!("is signed by the key {signer}, and its loader trusts only {trusted}");
        bench.assert_refuses(&forged, None, &reason);
    }
}

pub fn a_downgrade_is_refused(bench: &Bench) {
    let device = Some("upgraded");
    let version = |key: &SigningKey, version| bench.sign(key, |all| all.security_version = version);
    let assert_refuses = |key, offered, least| {
        let reason = format!(
            "is a downgrade: it has security version {offered}, \
             and this device has confirmed version {least} from its signer"
        );
        bench.assert_refuses(&version(key, offered), device, &reason);
    };
    let (owner, developer) = (&key(OWNER), &SigningKey::development());
    bench.boot(&version(owner, 4), device);
    bench.boot(&version(owner, 5), device);
    assert_refuses(owner, 4, 5);

    // A bundle that does not boot shuts nothing out, and nor does another signer's.
    let mut cut = version(owner, 9);
    cut.pop();
    bench.assert_refuses(&cut, device, "is truncated: it ends before the end of its end mark");
    bench.boot(&version(developer, 0), device);
    bench.boot(&version(developer, i64::MAX as u64), device);
    assert_refuses(developer, 0, i64::MAX as u64);
    bench.boot(&version(owner, 5), device);
}
