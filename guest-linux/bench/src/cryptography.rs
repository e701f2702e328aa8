//! Hashing, encrypting and signing, in Linux and in each kind of TEE. Each result is checked first.

use lull_bench_results::Measurement;
use lull_bench_results::rows::Cryptography as Work;
use lull_client::{Lull, MAX_MESSAGE};
use lull_keystore_protocol::{
    Algorithm, Approval, Created, Request, Signature, Stored, decode, encode,
};

use crate::teec::{Command, Session};
use crate::{Result, Settings, calls, openssl, pkcs11};

const SIGNED: &[u8] = b"a message of thirty-two letters.";

pub fn measure(work: Work, settings: &Settings) -> Result<Measurement> {
    let mut message = vec![0; MAX_MESSAGE];
    let digest = openssl::sha256(&message)?;
    let mut encrypted = message.clone();
    openssl::encrypt(&mut encrypted)?;
    match work {
        Work::HashInLinux => settings.time(1, || openssl::sha256(&message).map(drop)),
        Work::EncryptInLinux => settings.time(1, || openssl::encrypt(&mut message)),
        Work::HashInTee => {
            let mut tee = Lull::new().open("sha256")?;
            (0..calls::WARMING_CALLS).try_for_each(|_| check(tee.call(&message)?, &digest))?;
            settings.time(1, || Ok(tee.call(&message).map(drop)?))
        }
        Work::EncryptInTee => {
            let mut tee = Lull::new().open(calls::TEE_NAME)?;
            check(tee.call(b"clear")?, b"")?;
            check(tee.call(b"encrypt")?, &encrypted[MAX_MESSAGE - 32..])?;
            settings.time(1, || Ok(tee.call(b"encrypt").map(drop)?))
        }
        Work::HashInTa => in_ta(Command::Hash, &digest, settings),
        Work::EncryptInTa => in_ta(Command::Encrypt, &encrypted, settings),
        Work::SignInKeystore => in_keystore(settings),
        Work::SignInPkcs11 => {
            let mut key = pkcs11::Key::generate()?;
            settings.time(1, || key.sign(SIGNED))
        }
    }
}

/// What `command` adds to a call with the same buffer.
fn in_ta(command: Command, expected: &[u8], settings: &Settings) -> Result<Measurement> {
    let (mut session, mut message) = (Session::open()?, vec![0; MAX_MESSAGE]);
    session.work_on(command, &mut message)?;
    check(&message[..expected.len()], expected)?;
    let call = settings.time_unseen(|| session.work_on(Command::Nothing, &mut message))?;
    let mut whole = settings.time(1, || session.work_on(command, &mut message))?;
    whole.samples.iter_mut().for_each(|sample| *sample -= call);
    Ok(whole)
}

fn in_keystore(settings: &Settings) -> Result<Measurement> {
    let (mut keystore, name) = (Lull::new().open("keystore")?, "bench");
    let create = encode(&Request::CreateWith(name, Algorithm::P256, Approval::None));
    let Created { file, .. } = decode(keystore.call(&create)?).ok_or("the keystore made no key")?;
    settings.time(1, || {
        let request = encode(&Request::Sign(Stored { name, file: &file }, SIGNED));
        decode::<Signature>(keystore.call(&request)?).map(drop).ok_or("that is no signature".into())
    })
}

fn check(result: &[u8], expected: &[u8]) -> Result<()> {
    if result == expected { Ok(()) } else { Err("the result differs from OpenSSL's".into()) }
}
