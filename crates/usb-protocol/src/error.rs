//! Why a channel closes.

use serde::{Deserialize, Serialize};

/// Why a channel was refused or closed. Peers exchange its number and no text, so add at the end.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("a message is malformed, or out of turn")]
    Malformed,
    #[error("the other end speaks another version of the protocol")]
    Version,
    #[error("a message is larger than the protocol allows")]
    TooLarge,
    #[error("there are no random bytes for a key")]
    NoRandom,
    #[error("the TEE cannot get a token; the manifest must list it among the vault's `callers`")]
    NoToken,

    #[error("uncertified proxy: no verifier that this system's signer appointed has certified it")]
    UncertifiedProxy,
    #[error("revoked proxy: it is not on the verifier's list")]
    RevokedProxy,
    #[error("false proxy: its answer is not signed with the key in its certificate")]
    FalseProxy,
    #[error("unknown device: the token is not signed by a device on the verifier's list")]
    UnknownDevice,
    #[error("unknown TEE: its name and measurements are not on the verifier's list")]
    UnknownTee,
    #[error("weak device: the token has a flag that the verifier's list does not tolerate")]
    WeakDevice,
    #[error("stale token: a TEE did not make it for this connection")]
    StaleToken,
    #[error("the verifier has not endorsed this token")]
    NotEndorsed,
    #[error("the verifier cannot read its list; see its log")]
    VerifierBroken,

    #[error("a record was changed on its way")]
    Changed,
    #[error("a record was replayed")]
    Replayed,
    #[error("records were reordered")]
    Reordered,
    #[error("a record was dropped")]
    Dropped,
    #[error("the link ended before the channel was closed")]
    CutOff,
    #[error("the other end has gone silent")]
    Silent,

    #[error("the user at the proxy refused")]
    Refused,
    #[error("the user at the proxy did not answer in time")]
    Unanswered,
    #[error("no such device is plugged into the proxy")]
    NoDevice,
    #[error("the proxy cannot take the device from its Linux; see its log")]
    DeviceBusy,
    #[error("the device was unplugged, or has failed")]
    DeviceGone,
}
