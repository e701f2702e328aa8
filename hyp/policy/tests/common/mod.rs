//! A small system: a chain of native TEEs, one that Linux may not call, and OP-TEE.

use lull_abi::{Kind, State, Status, VmId};
use lull_policy::tees::{Leave, RESTART_STEP, Tees};

pub const APP: VmId = VmId::new(1).unwrap();
pub const STORE: VmId = VmId::new(2).unwrap();
pub const VAULT: VmId = VmId::new(3).unwrap();
pub const OPTEE: VmId = VmId::new(4).unwrap();

/// Not a whole number of steps, so that the last one is short.
pub const MEMORY: u64 = 2 * RESTART_STEP + 4096;
pub const VECTORS: u64 = 0x0100_2000;
pub const STARTED: Leave = Leave::Replied { length: 0, code: 0 };

/// Each TEE with its callers.
pub const MANIFEST: [(VmId, Kind, &[VmId]); 4] = [
    (APP, Kind::Native, &[VmId::LINUX]),
    (STORE, Kind::Native, &[VmId::LINUX, APP]),
    (VAULT, Kind::Native, &[APP, STORE]),
    (OPTEE, Kind::Optee, &[VmId::LINUX]),
];

/// Every TEE is loaded, and none has run.
pub fn loaded() -> Tees {
    let mut tees = Tees::EMPTY;
    for (id, kind, callers) in MANIFEST {
        tees.add(id, kind, callers.iter().copied().collect(), MEMORY);
        restart(&mut tees, id);
    }
    tees
}

pub fn restart(tees: &mut Tees, id: VmId) {
    for _ in 0..=MEMORY.div_ceil(RESTART_STEP) {
        let step = tees.begin_restart_step(id).unwrap();
        if tees.end_restart_step(id, step) == Status::Done {
            return;
        }
    }
    panic!("the restart of {id:?} does not end");
}

pub fn state(tees: &Tees, id: VmId) -> State {
    State::try_from(tees.describe(id).1[0]).unwrap()
}

pub fn generation(tees: &Tees, id: VmId) -> u64 {
    tees.describe(id).1[1]
}
