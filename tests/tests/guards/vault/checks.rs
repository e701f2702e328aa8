//! The vault's guards, through the `tpm-user` TEEs `user` and `other`. The `trust` suite runs
//! them under the real Linux too.

use lull_vault_protocol::{Refusal, Request, SEAL_OVERHEAD};

/// What the guards need of Linux.
pub trait Linux {
    /// A TEE's reply, or its error.
    fn order(&mut self, tee: &str, order: &str) -> Result<String, String>;

    fn restart_tee(&mut self, tee: &str);

    #[track_caller]
    fn granted(&mut self, tee: &str, order: &str) -> String {
        self.order(tee, order).unwrap_or_else(|error| panic!("{tee}: {order}: {error}"))
    }

    #[track_caller]
    fn refused(&mut self, tee: &str, order: &str, refusal: Refusal) {
        let outcome = self.order(tee, order);
        let is_so = outcome.as_ref().is_err_and(|error| error.contains(&refusal.to_string()));
        assert!(is_so, "{tee}: {order}: {outcome:?} instead of {refusal:?}");
    }
}

/// Guard 35.
pub fn only_its_sealer_unseals_data(linux: &mut impl Linux) {
    let sealed = linux.granted("user", "seal pin 1234");
    linux.refused("other", &format!("unseal pin {sealed}"), Refusal::Foreign);
    linux.refused("user", &format!("unseal puk {sealed}"), Refusal::Damaged);
    assert_eq!(linux.granted("user", &format!("unseal pin {sealed}")), "1234");
}

/// Guard 35.
pub fn no_bit_of_sealed_data_can_change(linux: &mut impl Linux) {
    let sealed = linux.granted("user", "seal pin 1234");
    let bits = (SEAL_OVERHEAD + 4) * 8;
    let flipped = linux.granted("user", &format!("unseal-flipped pin {sealed}"));
    assert_eq!(flipped, format!("{bits} of {bits} refused"));
    assert_eq!(linux.granted("user", &format!("unseal pin {sealed}")), "1234");
}

/// Guard 35.
pub fn sealed_data_needs_its_pcrs(linux: &mut impl Linux) {
    ["user", "other"].into_iter().for_each(|tee| linux.restart_tee(tee));
    let coming = linux.granted("other", "extend 1 next");
    let now = format!("unseal a {}", linux.granted("user", "seal a now 1"));
    let later = format!("unseal a {}", linux.granted("user", &format!("seal a later 1={coming}")));

    linux.granted("user", "extend 2 unrelated");
    assert_eq!(linux.granted("user", &now), "now");
    linux.refused("user", &later, Refusal::WrongPcrs);
    linux.granted("user", "extend 1 next");
    linux.refused("user", &now, Refusal::WrongPcrs);
    assert_eq!(linux.granted("user", &later), "later");
}

pub fn restarting_the_vault_resets_no_pcr(linux: &mut impl Linux) {
    linux.restart_tee("user");
    let bound = format!("unseal a {}", linux.granted("user", "seal a bound 3"));
    let plain = format!("unseal a {}", linux.granted("user", "seal a plain"));
    linux.granted("user", "extend 3 locked");

    linux.restart_tee("vault");
    for order in [&bound, "pcrs", "extend 3 x", "seal a b 3", "quote 0123456789abcdef"] {
        linux.refused("user", order, Refusal::PcrsLost);
    }
    assert_eq!(linux.granted("user", &plain), "plain");
    for order in ["seal a b", "random 1", "increment", "token 0123456789abcdef mine"] {
        assert_ne!(linux.granted("user", order), "");
    }

    linux.restart_tee("user");
    assert_eq!(linux.granted("user", &bound), "bound");
}

pub fn a_tee_cannot_register_as_a_pal(linux: &mut impl Linux) {
    linux.restart_tee("other");
    let raw = |request: Request| format!("raw {}", hex::encode(request.encode()));
    linux.refused("other", &raw(Request::Register { digest: [1; 32] }), Refusal::NotForCaller);
    assert_eq!(linux.granted("other", &raw(Request::ReadPcrs)), "00".repeat(256));
}

pub fn guarded_data_cannot_be_rolled_back(linux: &mut impl Linux) {
    let old = linux.granted("user", "guard-seal old");
    linux.granted("user", &format!("guard-commit {old}"));
    let [new, fork] =
        ["new", "fork"].map(|data| linux.granted("user", &format!("guard-seal {data}")));
    // Both sides forget all, as at a power cut.
    ["vault", "user"].into_iter().for_each(|tee| linux.restart_tee(tee));
    linux.refused("user", "guard-seal reset", Refusal::Stale);
    assert_eq!(linux.granted("user", &format!("guard-unseal {old}")), "old");
    assert_eq!(linux.granted("user", &format!("guard-unseal {new}")), "new");
    for stale in [old, fork] {
        linux.refused("user", &format!("guard-unseal {stale}"), Refusal::Stale);
    }

    linux.restart_tee("user");
    linux.granted("user", "guard-start-over");
    let fresh = linux.granted("user", "guard-seal fresh");
    linux.granted("user", &format!("guard-commit {fresh}"));
    linux.refused("user", &format!("guard-unseal {new}"), Refusal::Stale);
}
