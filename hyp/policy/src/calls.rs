//! Which kind of VM may make which hypercall. The runtime acts on none that this does not permit.

use lull_abi::{Function, Kind};
use lull_handoff::Vm;

/// A kind of VM, as far as hypercalls tell them apart.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Caller {
    /// The main Linux.
    Linux,
    /// A native TEE that is neither of the next two.
    Tee,
    /// A native TEE that judges Linux's writes to registers. Linux cannot resume it, so it may do
    /// nothing that ends its turn but reply.
    Watcher,
    /// A native TEE that borrows devices.
    Borrower,
    /// OP-TEE, whose own protocol is not made of these calls.
    Optee,
    /// An isolated Linux.
    IsolatedLinux,
}

impl Caller {
    /// The kind of a VM other than the main Linux.
    pub fn of(vm: &Vm) -> Self {
        match Kind::try_from(vm.kind) {
            Ok(Kind::Native) if vm.watchdog_ms > 0 => Self::Watcher,
            Ok(Kind::Native) if vm.borrows != 0 => Self::Borrower,
            Ok(Kind::Native) => Self::Tee,
            Ok(Kind::Linux) => Self::IsolatedLinux,
            Ok(Kind::Optee) | Err(_) => Self::Optee,
        }
    }

    /// The table.
    pub const fn may_call(self, function: Function) -> bool {
        use Caller::*;
        use Function::*;
        match function {
            Uid => true,
            Version | Call | Resume | Forward | Decline | Restart | Describe | ReadLog
            | CountExits | Interrupt | Run | Lend => matches!(self, Linux),
            Notify => matches!(self, Linux | IsolatedLinux),
            Reply => matches!(self, Tee | Watcher | Borrower),
            CallService | CallServiceWithin | AskLinux => matches!(self, Tee | Borrower),
            Borrow | GiveBack => matches!(self, Borrower),
            StartDma => matches!(self, Tee | Watcher | Borrower | IsolatedLinux),
            WriteLog | Abort => !matches!(self, Linux),
        }
    }

    /// The function with this number, if this kind of VM may call it.
    pub fn permitted(self, number: u32) -> Option<Function> {
        Function::try_from(number).ok().filter(|&function| self.may_call(function))
    }
}

// The runtime takes these two before it looks at the table, since a test counts their instructions.
const _: () = {
    use Caller::*;
    assert!(Linux.may_call(Function::Call) && Tee.may_call(Function::Reply));
    assert!(Watcher.may_call(Function::Reply) && Borrower.may_call(Function::Reply));
};
