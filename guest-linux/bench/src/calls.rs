//! Calls to the benchmark's TEE and TA.

use lull_bench_results::Measurement;
use lull_bench_results::rows::Callee;
use lull_client::{Lull, MAX_MESSAGE, Tee};

use crate::teec::{Command, Session};
use crate::{Result, Settings};

pub const TEE_NAME: &str = "bench";
/// After so many calls of 1 MiB, a program that is a TEE's one caller has its window mapped.
pub const WARMING_CALLS: usize = 8;

/// An open TEE or TA.
pub enum Connection {
    Tee(Tee),
    Ta(Session),
}

pub fn measure(callee: Callee, size: usize, settings: &Settings) -> Result<Measurement> {
    let mut connection = Connection::open(callee)?;
    let mut message: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
    let sent = message.clone();
    for _ in 0..if size > 4096 { WARMING_CALLS * MAX_MESSAGE / size } else { 1 } {
        if connection.echo(&mut message)? != sent {
            return Err("the reply differs from the request".into());
        }
    }
    if let Connection::Tee(tee) = &mut connection
        && tee.call_with(size, |request| request.fill(7))? != vec![7; size]
    {
        return Err("the reply differs from a request that was made in place".into());
    }
    // In QEMU, all but the largest then fit between two ticks.
    let count = match (callee, size) {
        (Callee::Tee, ..=4096) => 100,
        (_, ..=65536) => 10,
        _ => 2,
    };
    settings.time(count, || connection.echo(&mut message).map(drop))
}

impl Connection {
    pub fn open(callee: Callee) -> Result<Self> {
        Ok(match callee {
            Callee::Tee => Self::Tee(Lull::new().open(TEE_NAME)?),
            Callee::Ta => Self::Ta(Session::open()?),
        })
    }

    /// Sends `message` and returns the reply.
    #[inline(always)]
    pub fn echo<'a>(&'a mut self, message: &'a mut [u8]) -> Result<&'a [u8]> {
        match self {
            Self::Tee(tee) => Ok(tee.call(message)?),
            Self::Ta(session) => session.work_on(Command::Nothing, message).map(|()| &*message),
        }
    }

    /// Keeps the other side busy for `turns` turns of a loop.
    pub fn spin(&mut self, turns: u32) -> Result<()> {
        match self {
            Self::Tee(tee) => Ok(tee.call(&turns.to_le_bytes()).map(drop)?),
            Self::Ta(session) => session.spin(turns),
        }
    }
}
