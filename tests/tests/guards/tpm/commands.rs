//! Commands of TPM 2.0, in hex, from the stand-in for Linux.

use lull_system_tests::monitor::Monitor;

pub const VAULT: u64 = 1;
pub const TPM: u64 = 2;

pub const OWNER: u32 = 0x4000_0001;
pub const PLATFORM: u32 = 0x4000_000c;
/// Two counters. Only wrong passwords for the second count as tries.
pub const FREE: u32 = 0x0100_0001;
pub const GUARDED: u32 = 0x0100_0002;
pub const PASSWORD: &str = "right";

pub const WRONG_PASSWORD: u32 = 0x98e;
const RETRY: u32 = 0x922;

/// A command, with a password for the first of any `handles`.
pub fn command(code: u32, handles: &[u32], password: &str, fields: &str) -> String {
    let mut rest: String = handles.iter().map(|handle| format!("{handle:08x}")).collect();
    let size = password.len();
    if !handles.is_empty() {
        rest += &format!("{:08x}40000009000000{size:04x}{}", 9 + size, hex::encode(password));
    }
    let tag = if handles.is_empty() { 0x8001 } else { 0x8002 };
    format!("{tag:04x}{:08x}{code:08x}{rest}{fields}", 10 + (rest.len() + fields.len()) / 2)
}

pub fn increment(counter: u32, password: &str) -> String {
    command(0x134, &[counter, counter], password, "")
}

/// The order that sends `command`. Unless `is_served`, the TPM cannot reach the vault.
pub fn order(linux: &Monitor, command: &str, is_served: bool) -> String {
    format!("call-in-hex {} {} -- 00{command}", linux.address(TPM), u8::from(is_served))
}

/// The rest of the response, or its code.
#[track_caller]
pub fn send(linux: &mut Monitor, command: &str) -> Result<String, u32> {
    let outcome = linux.ask(&order(linux, command, true));
    let response = outcome.strip_prefix("reply ").expect(&outcome);
    match u32::from_str_radix(&response[12..20], 16).unwrap() {
        0 => Ok(response[20..].into()),
        RETRY => send(linux, command),
        code => Err(code),
    }
}

/// All 24.
pub fn pcrs(linux: &mut Monitor) -> Vec<String> {
    let read = |pcr: u32| {
        let selection = hex::encode(&(1_u32 << pcr).to_le_bytes()[..3]);
        let values = send(linux, &command(0x17e, &[], "", &format!("00000001000b03{selection}")));
        values.map(|values| values[values.len() - 64..].to_owned()).unwrap()
    };
    (0..24).map(read).collect()
}

pub fn extend(linux: &mut Monitor, pcr: u32) {
    send(linux, &command(0x182, &[pcr], "", &format!("00000001000b{}", "ab".repeat(32)))).unwrap();
}

/// Makes both counters, and raises each once.
pub fn define_counters(linux: &mut Monitor) {
    for (counter, attributes) in [(FREE, 0x0204_0014), (GUARDED, 0x0004_0014)] {
        let password = format!("{:04x}{}", PASSWORD.len(), hex::encode(PASSWORD));
        let public = format!("000e{counter:08x}000b{attributes:08x}00000008");
        send(linux, &command(0x12a, &[OWNER], "", &(password + &public))).unwrap();
        send(linux, &increment(counter, PASSWORD)).unwrap();
    }
}

pub fn count(linux: &mut Monitor) -> u64 {
    let read = send(linux, &command(0x14e, &[FREE, FREE], PASSWORD, "00080000")).unwrap();
    u64::from_str_radix(&read[12..28], 16).unwrap()
}

pub fn failed_tries(linux: &mut Monitor) -> u32 {
    let properties = send(linux, &command(0x17a, &[], "", "000000060000020e00000001")).unwrap();
    u32::from_str_radix(&properties[properties.len() - 8..], 16).unwrap()
}

/// The public part of a primary key, which depends on nothing but the owner's seed.
pub fn primary_key(linux: &mut Monitor) -> String {
    let template = "00180023000b00040472000000100018000b0003001000000000";
    let fields = format!("000400000000{template}000000000000");
    let created = send(linux, &command(0x131, &[OWNER], "", &fields)).unwrap();
    send(linux, &command(0x165, &[], "", &created[..8])).unwrap();
    created[16..][..180].into()
}
