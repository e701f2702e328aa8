//! Stands in for Lull's plug-in of tee-supplicant, and does what the file `/tmp/relay` says.
//!
//! `drop` loses each raise, and `replay` answers with the reply to the last read.

use std::ffi::c_uint;
use std::fs;

use lull_client::Lull;

const COMMUNICATION: u32 = 0xffff_000e;
const LAST_READ: &str = "/tmp/relay-reply";

/// `struct plugin_method`: a name, a UUID, `init` and `invoke`.
#[repr(C)]
pub struct Method(&'static [u8; 6], u32, [u16; 2], [u8; 8], Option<extern "C" fn()>, Invoke);
type Invoke = extern "C" fn(c_uint, c_uint, &mut [u8; 64], usize, &mut usize) -> u32;

/// What the supplicant looks for.
#[unsafe(export_name = "plugin_method")]
pub static METHOD: Method = Method(
    b"relay\0",
    0x6c75_6c6c,
    [0x7661, 0x4c74],
    [0x9d, 0x3e, 0x52, 0xc1, 0x0b, 0x7a, 0xe4, 0x68],
    None,
    invoke,
);

extern "C" fn invoke(_: c_uint, _: c_uint, data: &mut [u8; 64], _: usize, size: &mut usize) -> u32 {
    let is_read = data[8..16] == [0; 8];
    let reply = match fs::read_to_string("/tmp/relay").unwrap_or_default().trim() {
        "drop" if !is_read => return COMMUNICATION,
        "replay" => fs::read(LAST_READ).unwrap(),
        _ => Lull::new().open("vault").unwrap().call(data).unwrap().to_vec(),
    };
    if is_read {
        fs::write(LAST_READ, &reply).unwrap();
    }
    data[..reply.len()].copy_from_slice(&reply);
    *size = reply.len();
    0
}
