//! Passwords. Linux keeps an account's file: a salt and a hash, sealed, in hex.

use alloc::{format, string::String, string::ToString, vec::Vec};
use core::num::NonZeroU32;
use lull_ring::pbkdf2::{self, PBKDF2_HMAC_SHA256};
use lull_sdk::vault;
use lull_usb_channel::{NAME_RULE, is_name};
use lull_usb_drivers::{Class, Error, Keyboard, Task};

/// The hash's own defence, for the day that the device's secret leaks.
const ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();
const SALT: usize = 16;
const HASH: usize = 32;

/// Has a new password typed twice, and gives Linux the account's file.
pub fn enrol(account: &str) -> Result<Task, Error> {
    let label = label(account)?;
    Ok(Task::new(
        Class::Keyboard,
        format!("set a NEW password for {account}"),
        async move |device| {
            let mut keyboard = Keyboard::open(device.clone()).await?;
            device.tell("Type the new password, then Enter.");
            let password = keyboard.read_line().await?;
            device.tell("Type it again.");
            if keyboard.read_line().await? != password {
                device.tell("The two differ.");
                return Err(Error::Other("the two passwords differ".into()));
            }
            let mut record = [0; SALT + HASH];
            let (salt, hash) = record.split_at_mut(SALT);
            vault::random(salt).map_err(from_vault)?;
            pbkdf2::derive(PBKDF2_HMAC_SHA256, ROUNDS, salt, password.as_bytes(), hash);
            let sealed = vault::seal(&label, &record).map_err(from_vault)?;
            device.tell("The password is set.");
            Ok(format!("{}\n", hex::encode(sealed)).into())
        },
    ))
}

/// Has the password typed, and compares it with the one in the account's `file`.
pub fn check(account: &str, file: &[u8]) -> Result<Task, Error> {
    let label = label(account)?;
    let unusable = |cause: &str| {
        let help = format!("give --input what `enrol {account}` printed on this device");
        Error::Other(format!("cannot open the account's file: {cause}; {help}").into())
    };
    // Linux passes the file on as it is, with whatever an editor has put around the digits.
    let digits: Vec<u8> = file.iter().copied().filter(u8::is_ascii_graphic).collect();
    let sealed = hex::decode(digits).map_err(|_| unusable("it is not hex"))?;
    let record = vault::unseal(&label, &sealed).map_err(|error| unusable(error.message()))?;

    Ok(Task::new(
        Class::Keyboard,
        format!("check the password of {account}"),
        async move |device| {
            let mut keyboard = Keyboard::open(device.clone()).await?;
            device.tell("Type the password, then Enter.");
            let password = keyboard.read_line().await?;
            let (salt, hash) = record.split_at(SALT);
            if pbkdf2::verify(PBKDF2_HMAC_SHA256, ROUNDS, salt, password.as_bytes(), hash).is_err()
            {
                device.tell("The password is wrong.");
                return Err(Error::Other("the password is wrong".into()));
            }
            device.tell("The password is right.");
            Ok(b"the password is right\n".into())
        },
    ))
}

/// The user reads the account's name, and Linux chooses it. The number is the file's format.
fn label(account: &str) -> Result<String, Error> {
    let refusal = || Error::Other(format!("that is no account's name: {NAME_RULE}").into());
    is_name(account).then(|| format!("password 1 {account}")).ok_or_else(refusal)
}

fn from_vault(error: lull_sdk::Error) -> Error {
    Error::Other(error.to_string().into())
}
