//! Calls, faults and restarts on several cores, against the model of `lull-policy`'s tests.

#[path = "../../../hyp/policy/tests/model/mod.rs"]
mod model;

use std::iter::from_fn;

use arbitrary::{Result, Unstructured};
use lull_abi::{MAX_MESSAGE, VmId};
use lull_policy::tees::Leave;

use model::{CORES, Request, Step};

/// `input` is a list of steps.
pub fn check(input: &[u8]) {
    let input = &mut Unstructured::new(input);
    model::check(from_fn(|| if input.is_empty() { None } else { any_step(input).ok() }));
}

fn any_step(input: &mut Unstructured) -> Result<Step> {
    const LONGEST: u64 = MAX_MESSAGE as u64;
    let mut number = || input.choose(&[0, 1, 2, 3, 4, 5, LONGEST, LONGEST + 1, u64::MAX]).copied();
    let (first, length) = (number()?, number()?);
    let id = VmId::new(input.int_in_range(0..=5)?).unwrap();
    let client = VmId::new(first).unwrap_or(id);
    let requests = [
        Request::Call(length),
        Request::Resume,
        Request::Forward(client),
        Request::Decline,
        Request::Restart,
        Request::Optee,
    ];
    let reasons = [
        Leave::Preempted,
        Leave::Replied { length, code: first },
        Leave::CallsService { service: first, length, patience_ms: length as u32 },
        Leave::Loan { is_wanted: first % 2 == 0 },
        Leave::AsksLinux,
        Leave::Faulted,
    ];
    let (request, reason) = (*input.choose(&requests)?, *input.choose(&reasons)?);
    Ok(Step { core: input.choose_index(CORES)?, id, request, reason })
}
