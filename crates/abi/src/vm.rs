//! Identities and states of VMs.

use crate::MAX_VMS;
use num_enum::TryFromPrimitive;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A VM's number: 0 for Linux, then the TEEs in the manifest's order. Always below [`MAX_VMS`].
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct VmId(u8);

impl VmId {
    /// The main Linux.
    pub const LINUX: Self = Self(0);

    /// Checks a number that came from a guest.
    pub const fn new(number: u64) -> Option<Self> {
        if number < MAX_VMS as u64 { Some(Self(number as u8)) } else { None }
    }

    /// Every possible VM, Linux first.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..MAX_VMS as u8).map(Self)
    }

    /// Every possible TEE. Zip it with a list of TEEs to number them.
    pub fn tees() -> impl Iterator<Item = Self> {
        Self::all().skip(1)
    }

    /// The number as calls pass it.
    pub const fn number(self) -> u64 {
        self.0 as u64
    }

    /// The VM's place in a table of [`MAX_VMS`] entries.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A set of VMs: bit n is VM n.
#[derive(
    Clone, Copy, Debug, Default, Eq, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout,
)]
#[repr(transparent)]
pub struct VmSet(pub u64);

impl VmSet {
    /// Whether `vm` is in the set.
    pub const fn contains(self, vm: VmId) -> bool {
        (self.0 >> vm.0) & 1 == 1
    }

    /// The members, in order.
    pub fn iter(self) -> impl Iterator<Item = VmId> {
        VmId::all().filter(move |&vm| self.contains(vm))
    }
}

impl FromIterator<VmId> for VmSet {
    fn from_iter<I: IntoIterator<Item = VmId>>(members: I) -> Self {
        Self(members.into_iter().fold(0, |bits, vm| bits | 1 << vm.0))
    }
}

/// The protocol that a TEE speaks.
#[derive(Clone, Copy, Debug, Eq, PartialEq, TryFromPrimitive)]
#[repr(u32)]
pub enum Kind {
    /// Lull's own calls, as the SDK makes them.
    Native = 1,
    /// OP-TEE's SMC interface.
    Optee = 2,
    /// None: it is an isolated Linux, which takes no calls.
    Linux = 3,
}

/// A TEE's state, as [`Function::Describe`](crate::Function::Describe) reports it.
#[derive(Clone, Copy, Debug, Eq, PartialEq, TryFromPrimitive)]
#[repr(u64)]
pub enum State {
    /// Waiting for a call.
    Ready = 0,
    /// Inside a call, on a core or preempted.
    Running = 1,
    /// Stopped until it is restarted.
    Faulted = 2,
    /// Part of the way through a restart.
    Restarting = 3,
}

/// Why a VM left for EL2.
#[derive(Clone, Copy, Debug, Eq, PartialEq, TryFromPrimitive)]
#[repr(u64)]
pub enum ExitCause {
    /// An `HVC` instruction.
    Hvc = 0,
    /// An `SMC` instruction.
    Smc = 1,
    /// An interrupt. Only TEEs exit for these.
    Interrupt = 2,
    /// An access to memory that the VM does not own.
    Abort = 3,
    /// A trapped system register or instruction.
    Register = 4,
    /// Anything else.
    Other = 5,
}

impl ExitCause {
    /// How many causes there are.
    pub const COUNT: usize = 6;
}
