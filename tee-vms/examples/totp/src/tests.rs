use lull_testbed::Testbed;
use totp::{Refused, TotpClient};

use crate::start_tee;

/// `12345678901234567890`, the secret of RFC 6238's appendix B.
const SECRET: &str = "gezd gnbv gy3t qojq gezd gnbv gy3t qojq";

#[test]
fn the_codes_are_those_of_rfc_6238() {
    let device = Testbed::new(start_tee);
    let mut user = TotpClient(device.as_user(1000));
    user.add("mail".into(), SECRET.into()).unwrap();
    device.reboot();
    // The last six of the RFC's eight digits.
    for (time, code) in [
        (59, "287082"),
        (1_111_111_109, "081804"),
        (1_111_111_111, "050471"),
        (1_234_567_890, "005924"),
        (2_000_000_000, "279037"),
        (20_000_000_000, "353130"),
    ] {
        assert_eq!(user.code("mail".into(), time).unwrap(), code);
    }
}

#[test]
fn no_user_reaches_or_replaces_an_account_that_is_there() {
    let device = Testbed::new(start_tee);
    let [mut owner, mut other] = [1000, 1001].map(|uid| TotpClient(device.as_user(uid)));
    owner.add("mail".into(), SECRET.into()).unwrap();
    assert_eq!(other.code("mail".into(), 59), Err(Refused::Unknown));
    assert_eq!(other.remove("mail".into()), Err(Refused::Unknown));
    assert_eq!(owner.add("mail".into(), "A".repeat(16)), Err(Refused::Taken));
    assert_eq!(owner.add("bank".into(), "not Base32!".into()), Err(Refused::BadSecret));
    assert_eq!(owner.code("mail".into(), 59).unwrap(), "287082");
}

#[test]
fn root_cannot_bring_a_removed_account_back() {
    let device = Testbed::new(start_tee);
    let mut user = TotpClient(device.as_user(1000));
    user.add("mail".into(), SECRET.into()).unwrap();
    let old = device.copy_storage();
    user.remove("mail".into()).unwrap();
    device.replace_storage(old);
    device.restart();
    assert!(matches!(user.code("mail".into(), 59), Err(Refused::System(_))));
}
