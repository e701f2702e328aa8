//! Whether a system's services answer.

use std::num::NonZeroU32;

use lull_client::{Error, Info, Kind, Lull, State};

use crate::{Failure, vm};

const SECONDS_FOR_A_LINUX: Option<NonZeroU32> = NonZeroU32::new(300);

pub fn check(lull: &Lull) -> Result<(), Failure> {
    let unwell = |failure| Failure::Vm(format!("this boot is not confirmed: {failure}"));
    let mut tees = lull.list()?.into_iter().filter(|tee| !lull.is_slot(&tee.name));
    tees.try_for_each(|tee| ask(lull, &tee)).map_err(unwell)
}

fn ask(lull: &Lull, Info { name, kind, state, .. }: &Info) -> Result<(), Failure> {
    match kind {
        _ if *state == State::Faulted => Err(Error::Faulted { name: name.clone() }.into()),
        // Linux's driver has called it, and its start script has the outcome.
        Kind::Optee => Ok(()),
        Kind::Linux => vm::wait(name, SECONDS_FOR_A_LINUX),
        Kind::Native => match lull.open(name).and_then(|mut tee| tee.call(&[]).map(drop)) {
            Ok(()) | Err(Error::Refused { .. } | Error::NotAllowed { .. }) => Ok(()),
            Err(error) => {
                // It may only be the empty request that it cannot take.
                let _ = lull.restart(name);
                Err(error.into())
            }
        },
    }
}
