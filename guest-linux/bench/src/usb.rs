//! The USB channel's handshake and records.

use lull_bench_results::Measurement;
use lull_bench_results::rows::UsbWork;
use lull_client::{Lull, Tee};
use lull_usb_protocol::{Answer, Call, Frame};

use crate::{Result, Settings, machine};

/// In QEMU, so many of the largest records fit between two ticks.
const COUNT: u64 = 2;

pub fn open() -> Result<Tee> {
    Ok(Lull::new().open("bench-usb")?)
}

pub fn measure(work: UsbWork, settings: &Settings) -> Result<Measurement> {
    let tee = &mut open()?;
    match work {
        UsbWork::Handshake => handshake(tee, 0, settings),
        UsbWork::TeesHandshake => handshake(tee, 1, settings),
        UsbWork::Cipher(size) => cipher(tee, size, settings),
        UsbWork::Sealed(size) => records(tee, &format!("sealed {size}"), settings),
        UsbWork::Plain(size) => records(tee, &format!("plain {size}"), settings),
    }
}

/// The TEE times itself, and `figure` picks from its reply.
fn handshake(tee: &mut Tee, figure: usize, settings: &Settings) -> Result<Measurement> {
    let mut once = || {
        let reply = str::from_utf8(tee.call(b"handshake")?)?;
        Ok(reply.split(' ').nth(figure).unwrap_or_default().parse()?)
    };
    once()?;
    settings.sample(once)
}

/// Takes off a call that does everything but run the cipher.
fn cipher(tee: &mut Tee, size: usize, settings: &Settings) -> Result<Measurement> {
    let count = if settings.icount { COUNT } else { COUNT * 100 };
    let mut time = |count: u64| -> Result<i64> {
        let (request, start) = (format!("cipher {size} {count}"), machine::now());
        tee.call(request.as_bytes())?;
        Ok(machine::now() - start)
    };
    time(count)?;
    settings.sample(|| Ok((time(count)? - time(0)?) as f64 / count as f64))
}

/// Each call hands the TEE the record that it last gave, as `lullctl relay` would a proxy's.
fn records(tee: &mut Tee, start: &str, settings: &Settings) -> Result<Measurement> {
    let mut exchange = |request: &[u8]| -> Result<Call> {
        let record = Frame::take(&mut Answer::parse(tee.call(request)?)?.frames)?;
        Ok(Call::Frame(0, record.ok_or("the TEE gave no record")?))
    };
    let mut next = exchange(start.as_bytes())?;
    settings.time(COUNT, || exchange(&next.to_bytes()).map(|call| next = call))
}
