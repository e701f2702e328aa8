//! What a VM's key depends on.

use super::{Bench, OWNER, STRANGER, key};
use lull_abi::BootInfo;
use lull_bundle::SigningKey;
use lull_system_tests::assert_contains;

pub fn only_the_device_the_signer_and_the_name_decide_a_key(bench: &Bench) {
    let device = Some("first");
    let original = bench.sign(&key(OWNER), |_| ());
    let (before, _) = bench.boot(&original, device);
    assert_eq!(before.flags & BootInfo::DEVELOPMENT_KEY, 0);

    let renamed = bench.sign(&key(OWNER), |contents| contents.tees[0].name = "other");
    assert_ne!(bench.boot(&renamed, device).0.key, before.key, "another name");
    assert_ne!(bench.boot(&original, Some("second")).0.key, before.key, "another device");
    let by_stranger = bench.sign(&key(STRANGER), |_| ());
    assert_ne!(bench.boot(&by_stranger, device).0.key, before.key, "another signer");

    let update = bench.sign(&key(OWNER), |contents| {
        contents.security_version += 1;
        contents.manifest = b"version = 1";
        contents.tees[0].image = [contents.tees[0].image, b"new"].concat().leak();
    });
    let (after, _) = bench.boot(&update, device);
    assert_ne!(after.measurements.vms[1], before.measurements.vms[1]);
    assert_eq!(after.key, before.key, "a signed update");

    // Data that was stored before bundles were signed depends on this.
    let (unsigned, console) = bench.boot(&bench.sign(&SigningKey::development(), |_| ()), None);
    assert_eq!(
        hex::encode(unsigned.key),
        "6f3da323741549501cc2a5d134864a2a31ab2bbcb871d20a52d3df1208eb936c"
    );
    assert_ne!(unsigned.flags & BootInfo::DEVELOPMENT_SIGNER, 0);
    assert_contains(&console, "warning: the bundle is signed with the development key");
}
