//! Decides how to join a network. Anyone can put a weaker one on the air under the same name.

use lull_sandbox_protocol::wifi::{Connect, Password, Refusal, Security};

use crate::known::Credentials;

/// What to join with, given the security that each access point of that name `offers`.
pub fn choose(
    wish: &Connect,
    stored: Option<&Credentials>,
    offers: &[Security],
    radio_has_wpa3: bool,
) -> Result<Credentials, Refusal> {
    let password = password(wish, stored, offers)?;
    let was_wpa3 = stored.is_some_and(|stored| stored.is_wpa3);
    let has_wpa2 = !was_wpa3 && offers.iter().any(|offer| offer.has_wpa2());
    let is_wpa3 = match &password {
        None => false,
        // Where WPA2 is offered, 64 digits are far more often its key than WPA3's password.
        Some(password) if has_wpa2 && password.is_key() => false,
        Some(password) => match obstacle_to_wpa3(offers, radio_has_wpa3) {
            None => true,
            Some(_) if has_wpa2 && password.suits_wpa2() => false,
            Some(Refusal::Downgraded) if has_wpa2 => return Err(Refusal::NotForWpa2),
            Some(refusal) => return Err(refusal),
        },
    };
    let is_hidden = wish.is_hidden || stored.is_some_and(|stored| stored.is_hidden);
    Ok(Credentials { ssid: wish.ssid.clone(), password, is_hidden, is_wpa3 })
}

/// What to try once WPA2 has turned out not to share the key of `refused`.
pub fn second_choice(
    refused: &Credentials,
    offers: &[Security],
    radio_has_wpa3: bool,
) -> Option<Credentials> {
    let was_key = !refused.is_wpa3 && refused.password.as_ref().is_some_and(Password::is_key);
    let is_possible = was_key && obstacle_to_wpa3(offers, radio_has_wpa3).is_none();
    is_possible.then(|| Credentials { is_wpa3: true, ..refused.clone() })
}

fn obstacle_to_wpa3(offers: &[Security], has_radio: bool) -> Option<Refusal> {
    if !offers.iter().any(|offer| offer.has_wpa3()) {
        Some(Refusal::Downgraded)
    } else {
        (!has_radio).then_some(Refusal::RadioLacksWpa3)
    }
}

fn password(
    wish: &Connect,
    stored: Option<&Credentials>,
    offers: &[Security],
) -> Result<Option<Password>, Refusal> {
    let is_protected = offers.iter().any(|offer| offer.has_wpa2() || offer.has_wpa3());
    let stored_password = stored.and_then(|stored| stored.password.as_ref());
    if offers.is_empty() {
        Err(Refusal::NotFound)
    } else if is_protected {
        let password = wish.password.as_ref().or(stored_password.filter(|_| wish.may_use_stored));
        password.cloned().map(Some).ok_or(Refusal::NeedsPassword)
    } else if let Security::Unsupported(scheme) = offers[0]
        && !offers.contains(&Security::Open)
    {
        Err(Refusal::Unsupported(scheme))
    } else if wish.password.is_some() || stored_password.is_some() {
        Err(Refusal::NotProtected)
    } else {
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use Security::{Open, Unsupported, Wpa2, Wpa2Or3, Wpa3};
    use lull_sandbox_protocol::wifi::Scheme::Wep;

    use super::*;

    fn password(text: &str) -> Option<Password> {
        text.as_bytes().to_vec().try_into().ok()
    }

    fn home(given: &str, stored: &str, is_wpa3: bool) -> (Connect, Credentials) {
        let ssid = b"home".to_vec().try_into().unwrap();
        let wish =
            Connect { ssid, password: password(given), may_use_stored: true, is_hidden: false };
        let ssid = wish.ssid.clone();
        (wish, Credentials { ssid, password: password(stored), is_hidden: false, is_wpa3 })
    }

    fn decide(given: &str, stored: &str, offers: &[Security]) -> Result<Option<Password>, Refusal> {
        let (wish, stored) = home(given, stored, false);
        choose(&wish, Some(&stored), offers, true).map(|network| network.password)
    }

    fn is_wpa3(given: &str, was: bool, offers: &[Security], radio: bool) -> Result<bool, Refusal> {
        let (wish, stored) = home(given, "a secret", was);
        choose(&wish, Some(&stored), offers, radio).map(|network| network.is_wpa3)
    }

    #[test]
    fn wpa3_is_taken_wherever_it_can_be() {
        for offers in [&[Wpa2Or3][..], &[Wpa2, Wpa3], &[Open, Wpa2, Wpa2Or3]] {
            assert_eq!(is_wpa3("", false, offers, true), Ok(true));
            assert_eq!(is_wpa3("", false, offers, false), Ok(false));
            assert_eq!(is_wpa3(&"a".repeat(64), false, offers, true), Ok(false));
        }
        assert_eq!(is_wpa3("", false, &[Wpa2], true), Ok(false));
        assert_eq!(is_wpa3("", false, &[Wpa3], false), Err(Refusal::RadioLacksWpa3));
    }

    #[test]
    fn only_wpa2_limits_a_passwords_length_or_takes_it_for_a_key() {
        for given in ["tiny5", &"z".repeat(64), &"long-".repeat(16)] {
            assert_eq!(is_wpa3(given, false, &[Wpa3], true), Ok(true));
            assert_eq!(is_wpa3(given, false, &[Wpa2Or3], true), Ok(true));
            assert_eq!(is_wpa3(given, false, &[Wpa2Or3], false), Err(Refusal::RadioLacksWpa3));
            assert_eq!(is_wpa3(given, false, &[Wpa2], true), Err(Refusal::NotForWpa2));
        }
        let digits = "a".repeat(64);
        assert_eq!(is_wpa3(&digits, false, &[Wpa3], true), Ok(true));
        assert_eq!(is_wpa3(&digits, true, &[Wpa2Or3], true), Ok(true));
        let (_, as_key) = home("", &digits, false);
        assert!(second_choice(&as_key, &[Wpa2Or3], true).unwrap().is_wpa3);
        assert_eq!(second_choice(&as_key, &[Wpa2], true), None);
    }

    #[test]
    fn nothing_makes_a_stored_wpa3_network_weaker() {
        assert_eq!(is_wpa3("a secret", true, &[Wpa2], true), Err(Refusal::Downgraded));
        let all = [Open, Unsupported(Wep), Wpa2, Wpa2Or3, Wpa3];
        for offers in all.into_iter().flat_map(|first| all.map(|second| [first, second])) {
            for given in ["", "a new secret", &"a".repeat(64)] {
                for radio in [false, true] {
                    assert_ne!(is_wpa3(given, true, &offers, radio), Ok(false), "{offers:?}");
                }
            }
        }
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
        assert_eq!(decide("a secret", "", &[Unsupported(Wep)]), Err(Refusal::Unsupported(Wep)));
    }
}
