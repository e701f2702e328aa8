//! Each operation, with its fields and its reply.

use crate::wire::{Reader, Writer};
use crate::{Digest, MAX_LABEL, MAX_RANDOM, MAX_SEALED_DATA, PCR_COUNT};
use crate::{PcrPolicy, Refusal, Serial, User, VERSION};
use alloc::vec::Vec;

/// A request. Unless it says otherwise, it is for TEEs and PALs.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "each operation's line describes its fields")]
#[expect(clippy::large_enum_variant, reason = "there is one at a time, on the stack")]
pub enum Request<'a> {
    /// From a slot, as its first request: it will run the PAL with this SHA-256. The reply is empty.
    Register { digest: Digest },
    /// From anyone. The reply is the 32 bytes of the Ed25519 key that verifies tokens.
    PublicKey,
    /// From Linux. The reply is a token about the VM `name`.
    Attest { name: &'a str, nonce: &'a [u8] },
    /// The reply is a token about the caller, with `data` in it, and its PCRs if it asks.
    Token { nonce: &'a [u8], data: Option<&'a [u8]>, with_pcrs: bool },
    /// The reply is the 32 bytes of each PCR.
    ReadPcrs,
    /// Sets a PCR to SHA-256(its value, SHA-256(`data`)). The reply is the new value.
    Extend { index: u8, data: &'a [u8] },
    /// The reply is an [`Entropy`](crate::Entropy), then `length` random bytes.
    Random { length: u32 },
    /// The reply is the sealed data. With `replaces`, it is guarded against rollback, and is to
    /// follow the copy with that serial.
    Seal { label: &'a str, policy: PcrPolicy, replaces: Option<Serial>, data: &'a [u8] },
    /// Commits the data if it is guarded. The reply is its serial, then the data.
    Unseal { label: &'a str, is_guarded: bool, sealed: &'a [u8] },
    /// Makes this the one copy under `label` that opens. The reply is its serial.
    Commit { label: &'a str, sealed: &'a [u8] },
    /// The reply is the serial of the copy that is committed under `label`.
    Latest { label: &'a str },
    /// The reply is the 8 bytes of the caller's counter.
    ReadCounter,
    /// Adds one to the caller's counter. The reply is the new value.
    IncrementCounter,
    /// Raises the caller's counter `label` to `value`, unless it is higher. The reply is its value.
    Raise { label: &'a str, value: u64 },
    /// From a TEE. The reply is the SHA-256 of the PAL in the slot with this VM number.
    Identify { slot: u8 },
    /// As [`Self::Register`], with the user who is charged for the PAL's counters in place of root.
    RegisterFor { digest: Digest, user: User },
    /// From a TEE. The reply is what it last saved, or empty if it never has.
    Load,
    /// From a TEE. Has Linux keep `data` in place of that, and retires every older copy.
    Save { data: &'a [u8] },
    /// As [`Self::Load`], from the vault's own flash.
    Unshelve,
    /// As [`Self::Save`], in the vault's own flash.
    Shelve { data: &'a [u8] },
    /// From Linux. The reply is the 8 bytes of the counter that keeps older bundles from booting.
    Confirmed,
    /// From Linux. Raises that to `counter`, which must be the running bundle's. The reply is as above.
    Confirm { counter: u64 },
}

#[derive(num_enum::IntoPrimitive, num_enum::TryFromPrimitive)]
#[repr(u8)]
enum Operation {
    Register,
    PublicKey,
    Attest,
    Token,
    ReadPcrs,
    Extend,
    Random,
    Seal,
    Unseal,
    Commit,
    Latest,
    ReadCounter,
    IncrementCounter,
    Raise,
    Identify,
    RegisterFor,
    Load,
    Save,
    Unshelve,
    Shelve,
    Confirmed,
    Confirm,
}

/// The bytes of [`Request::RegisterFor`], for a slot's stub, which has no heap.
pub fn registration(digest: &Digest, user: User) -> [u8; 38] {
    let mut bytes = [0; 38];
    bytes[..2].copy_from_slice(&[Operation::RegisterFor.into(), VERSION]);
    bytes[2..34].copy_from_slice(digest);
    bytes[34..].copy_from_slice(&user.to_le_bytes());
    bytes
}

impl<'a> Request<'a> {
    /// The bytes to send.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer(Vec::new());
        let writer = &mut out;
        let start = move |operation: Operation| { writer }.byte(operation).byte(VERSION);
        match *self {
            Self::Register { digest } => start(Operation::Register).raw(&digest),
            Self::PublicKey => start(Operation::PublicKey),
            Self::Attest { name, nonce } => {
                start(Operation::Attest).bytes(name.as_bytes()).bytes(nonce)
            }
            Self::Token { nonce, data, with_pcrs } => {
                start(Operation::Token).bytes(nonce).optional(data, Writer::bytes).byte(with_pcrs)
            }
            Self::ReadPcrs => start(Operation::ReadPcrs),
            Self::Extend { index, data } => start(Operation::Extend).byte(index).bytes(data),
            Self::Random { length } => start(Operation::Random).number(length),
            Self::Seal { label, ref policy, replaces, data } => policy
                .write(start(Operation::Seal).bytes(label.as_bytes()))
                .optional(replaces, Writer::number)
                .bytes(data),
            Self::Unseal { label, is_guarded, sealed } => {
                start(Operation::Unseal).bytes(label.as_bytes()).byte(is_guarded).bytes(sealed)
            }
            Self::Commit { label, sealed } => {
                start(Operation::Commit).bytes(label.as_bytes()).bytes(sealed)
            }
            Self::Latest { label } => start(Operation::Latest).bytes(label.as_bytes()),
            Self::ReadCounter => start(Operation::ReadCounter),
            Self::IncrementCounter => start(Operation::IncrementCounter),
            Self::Raise { label, value } => {
                start(Operation::Raise).bytes(label.as_bytes()).raw(&value.to_le_bytes())
            }
            Self::Identify { slot } => start(Operation::Identify).byte(slot),
            Self::RegisterFor { digest, user } => return registration(&digest, user).into(),
            Self::Load => start(Operation::Load),
            Self::Save { data } => start(Operation::Save).bytes(data),
            Self::Unshelve => start(Operation::Unshelve),
            Self::Shelve { data } => start(Operation::Shelve).bytes(data),
            Self::Confirmed => start(Operation::Confirmed),
            Self::Confirm { counter } => start(Operation::Confirm).raw(&counter.to_le_bytes()),
        };
        out.0
    }

    /// Reads a request, and [checks](Self::check) it.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let input = &mut Reader(bytes);
        let [operation, VERSION] = input.array()? else {
            return Err(Refusal::Version);
        };
        let request = match operation.try_into().map_err(|_| Refusal::Malformed)? {
            Operation::Register => Self::Register { digest: input.array()? },
            Operation::PublicKey => Self::PublicKey,
            Operation::Attest => Self::Attest { name: input.text()?, nonce: input.bytes()? },
            Operation::Token => Self::Token {
                nonce: input.bytes()?,
                data: input.optional(Reader::bytes)?,
                with_pcrs: input.flag()?,
            },
            Operation::ReadPcrs => Self::ReadPcrs,
            Operation::Extend => Self::Extend { index: input.byte()?, data: input.bytes()? },
            Operation::Random => Self::Random { length: input.number()? },
            Operation::Seal => Self::Seal {
                label: input.text()?,
                policy: PcrPolicy::read(input)?,
                replaces: input.optional(Reader::number)?,
                data: input.bytes()?,
            },
            Operation::Unseal => Self::Unseal {
                label: input.text()?,
                is_guarded: input.flag()?,
                sealed: input.bytes()?,
            },
            Operation::Commit => Self::Commit { label: input.text()?, sealed: input.bytes()? },
            Operation::Latest => Self::Latest { label: input.text()? },
            Operation::ReadCounter => Self::ReadCounter,
            Operation::IncrementCounter => Self::IncrementCounter,
            Operation::Raise => {
                Self::Raise { label: input.text()?, value: u64::from_le_bytes(input.array()?) }
            }
            Operation::Identify => Self::Identify { slot: input.byte()? },
            Operation::RegisterFor => {
                Self::RegisterFor { digest: input.array()?, user: input.number()? }
            }
            Operation::Load => Self::Load,
            Operation::Save => Self::Save { data: input.bytes()? },
            Operation::Unshelve => Self::Unshelve,
            Operation::Shelve => Self::Shelve { data: input.bytes()? },
            Operation::Confirmed => Self::Confirmed,
            Operation::Confirm => Self::Confirm { counter: u64::from_le_bytes(input.array()?) },
        };
        if !input.0.is_empty() {
            return Err(Refusal::Malformed);
        }
        request.check().map(|()| request)
    }

    /// Checks the protocol's limits. Those of a token are checked when it is made.
    pub fn check(&self) -> Result<(), Refusal> {
        Err(match *self {
            Self::Seal { label, .. }
            | Self::Unseal { label, .. }
            | Self::Commit { label, .. }
            | Self::Latest { label }
            | Self::Raise { label, .. }
                if label.len() > MAX_LABEL =>
            {
                Refusal::LabelSize
            }
            Self::Seal { data, .. } if data.len() > MAX_SEALED_DATA => Refusal::SealSize,
            Self::Save { data } if data.len() > MAX_SEALED_DATA => Refusal::StorageFull,
            Self::Shelve { data } if data.len() > MAX_SEALED_DATA => Refusal::ShelfFull,
            Self::Unseal { sealed, .. } | Self::Commit { sealed, .. }
                if sealed.len() > MAX_SEALED_DATA + crate::SEAL_OVERHEAD =>
            {
                Refusal::NotSealed
            }
            Self::Extend { index, .. } if usize::from(index) >= PCR_COUNT => Refusal::NoSuchPcr,
            Self::Random { length } if length as usize > MAX_RANDOM => Refusal::RandomSize,
            _ => return Ok(()),
        })
    }
}
