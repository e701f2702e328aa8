//! Decides how to join a network. Anyone can put an open one on the air under a protected one's name.

use lull_sandbox_protocol::wifi::{Connect, Password, Refusal, Security};

use crate::known::Credentials;

/// The password to join with, given the security that each access point of that name `offers`.
pub fn choose(
    wish: &Connect,
    stored: Option<&Credentials>,
    offers: &[Security],
) -> Result<Option<Password>, Refusal> {
    let is_protected = offers.contains(&Security::Wpa2) || offers.contains(&Security::Wpa3);
    let stored_password = stored.and_then(|stored| stored.password.as_ref());
    if offers.is_empty() {
        Err(Refusal::NotFound)
    } else if is_protected {
        let password = wish.password.as_ref().or(stored_password.filter(|_| wish.may_use_stored));
        password.cloned().map(Some).ok_or(Refusal::NeedsPassword)
    } else if !offers.contains(&Security::Open) {
        Err(Refusal::Unsupported)
    } else if wish.password.is_some() || stored_password.is_some() {
        Err(Refusal::NotProtected)
    } else {
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use Security::{Open, Unsupported, Wpa2, Wpa3};

    use super::*;

    fn password(text: &str) -> Option<Password> {
        text.as_bytes().to_vec().try_into().ok()
    }

    fn decide(given: &str, stored: &str, offers: &[Security]) -> Result<Option<Password>, Refusal> {
        let ssid = b"home".to_vec().try_into().unwrap();
        let wish =
            Connect { ssid, password: password(given), may_use_stored: true, is_hidden: false };
        let ssid = wish.ssid.clone();
        choose(
            &wish,
            Some(&Credentials { ssid, password: password(stored), is_hidden: false }),
            offers,
        )
    }

    #[test]
    fn a_given_password_wins_over_a_stored_one() {
        assert_eq!(decide("new secret", "old secret", &[Wpa2]), Ok(password("new secret")));
        assert_eq!(decide("", "old secret", &[Wpa3]), Ok(password("old secret")));
        assert_eq!(decide("", "", &[Wpa2]), Err(Refusal::NeedsPassword));
    }

    #[test]
    fn an_open_namesake_is_never_taken_for_a_protected_network() {
        assert_eq!(decide("a secret", "", &[Open]), Err(Refusal::NotProtected));
        assert_eq!(decide("", "a secret", &[Open]), Err(Refusal::NotProtected));
        assert_eq!(decide("", "", &[Open, Wpa2]), Err(Refusal::NeedsPassword));
        assert_eq!(decide("", "", &[Open]), Ok(None));
    }

    #[test]
    fn a_network_that_cannot_be_joined_says_why() {
        assert_eq!(decide("a secret", "", &[]), Err(Refusal::NotFound));
        assert_eq!(decide("a secret", "", &[Unsupported]), Err(Refusal::Unsupported));
    }
}
