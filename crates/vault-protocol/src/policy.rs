//! Which PCRs data is sealed to.

use crate::wire::{Reader, Writer};
use crate::{Digest, PCR_COUNT, Refusal};

/// What one PCR must hold for data to be unsealed.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Expected {
    /// Anything.
    #[default]
    Any,
    /// What it holds when the data is sealed.
    Present,
    /// This value.
    Value(Digest),
}

/// What each PCR must hold for data to be unsealed.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct PcrPolicy(pub [Expected; PCR_COUNT]);

impl PcrPolicy {
    /// Asks nothing of any PCR.
    pub const ANY: Self = Self([Expected::Any; PCR_COUNT]);

    /// Also asks that PCR `index` hold what it does at sealing.
    pub fn present(self, index: usize) -> Result<Self, Refusal> {
        self.with(index, Expected::Present)
    }

    /// Also asks that PCR `index` hold `value`.
    pub fn value(self, index: usize, value: Digest) -> Result<Self, Refusal> {
        self.with(index, Expected::Value(value))
    }

    fn with(mut self, index: usize, expected: Expected) -> Result<Self, Refusal> {
        *self.0.get_mut(index).ok_or(Refusal::NoSuchPcr)? = expected;
        Ok(self)
    }

    pub(crate) fn write<'w>(&self, out: &'w mut Writer) -> &'w mut Writer {
        self.0.iter().fold(out, |out, expected| match expected {
            Expected::Any => out.byte(0),
            Expected::Present => out.byte(1),
            Expected::Value(value) => out.byte(2).raw(value),
        })
    }

    pub(crate) fn read(input: &mut Reader) -> Result<Self, Refusal> {
        let mut policy = Self::ANY;
        for expected in &mut policy.0 {
            *expected = match input.byte()? {
                0 => Expected::Any,
                1 => Expected::Present,
                2 => Expected::Value(input.array()?),
                _ => return Err(Refusal::Malformed),
            };
        }
        Ok(policy)
    }
}
