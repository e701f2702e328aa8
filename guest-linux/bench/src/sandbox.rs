//! The work of the sandboxes' rows. The host replaces each sample with what its counter saw.

use std::hint::black_box;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use lull_bench_results::Measurement;
use lull_bench_results::rows::Load;

use crate::{Result, Settings};

// The emulated access point's services: see docs/guides/wifi.md.
const SOURCE: &str = "192.0.2.1:80";
const SINK: &str = "192.0.2.1:9000";
const TRANSFER_KIB: u64 = 20 << 10;
const BUFFER_SIZE: usize = 64 << 10;
/// About 400 million instructions, or 100 of Linux's ticks.
const ROUNDS: u64 = 50_000_000;
const IDLE_SECONDS: u64 = 6;

/// Does the work once for each sample.
pub fn perform(load: Load, settings: &Settings) -> Result<Measurement> {
    let (operations, work): (u64, fn() -> Result<()>) = match load {
        Load::Compute => (ROUNDS, compute),
        Load::Download => (TRANSFER_KIB, download),
        Load::Upload => (TRANSFER_KIB, upload),
        Load::Idle | Load::Silence => (IDLE_SECONDS, idle),
    };
    let measurement = settings.sample(|| work().map(|()| 0.0))?;
    Ok(Measurement { operations: Some(operations), ..measurement })
}

fn compute() -> Result<()> {
    let mix = |state: u64, round| black_box(state.rotate_left(7).wrapping_mul(31) ^ round);
    black_box((0..ROUNDS).fold(1, mix));
    Ok(())
}

fn download() -> Result<()> {
    let mut stream = TcpStream::connect(SOURCE)?;
    stream.write_all(b"GET /sample HTTP/1.0\r\n\r\n")?;
    let mut body = BufReader::with_capacity(BUFFER_SIZE, stream);
    while body.skip_until(b'\n')? > "\r\n".len() {}
    let mut size = 0;
    while let length @ 1.. = body.fill_buf()?.len() {
        body.consume(length);
        size += length as u64;
    }
    if size == TRANSFER_KIB << 10 { Ok(()) } else { Err(format!("{size} bytes arrived").into()) }
}

fn upload() -> Result<()> {
    /// That of 20 MiB of zeros.
    const CHECKSUM: &str = "cd52d81e25f372e6fa4db2c0dfceb59862c1969cab17096da352b34950c973cc";
    let mut stream = TcpStream::connect(SINK)?;
    let zeros = vec![0; BUFFER_SIZE];
    (0..(TRANSFER_KIB << 10) / BUFFER_SIZE as u64).try_for_each(|_| stream.write_all(&zeros))?;
    stream.shutdown(Shutdown::Write)?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    if reply.starts_with(CHECKSUM) { Ok(()) } else { Err("the checksum is wrong".into()) }
}

fn idle() -> Result<()> {
    std::thread::sleep(Duration::from_secs(IDLE_SECONDS));
    Ok(())
}
