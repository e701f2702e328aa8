//! Commands to whichever TPM Linux has. They leave only PCR 16 changed, which is for debugging.

use std::fs::File;
use std::io::{Read, Write};

use lull_bench_results::Measurement;
use lull_bench_results::rows::TpmCommand;

use crate::{Result, Settings};

const CREATE_PRIMARY: u32 = 0x131;
const SIGN: u32 = 0x15d;
const UNSEAL: u32 = 0x15e;
const FLUSH_CONTEXT: u32 = 0x165;
const PCR_EXTEND: u32 = 0x182;

const DEBUG_PCR: u32 = 16;
const NO_HIERARCHY: u32 = 0x4000_0007;
const NO_PASSWORD: [u8; 13] = [0, 0, 0, 9, 0x40, 0, 0, 9, 0, 0, 0, 0, 0];
const VALUE: [u8; 32] = [7; 32];

/// The templates of a P-256 key for ECDSA with SHA-256, and of sealed data. Neither counts tries.
const KEY: [u16; 12] = [0x23, 0x0b, 0x0004, 0x0472, 0, 0x10, 0x18, 0x0b, 0x03, 0x10, 0, 0];
const SEALED: [u16; 7] = [0x08, 0x0b, 0x0000, 0x0452, 0, 0x10, 0];

pub struct Tpm(File);

pub fn open() -> Result<Tpm> {
    Ok(Tpm(File::options().read(true).write(true).open("/dev/tpm0")?))
}

pub fn measure(command: TpmCommand, settings: &Settings) -> Result<Measurement> {
    let mut tpm = open()?;
    match command {
        TpmCommand::Extend => {
            let digests = [words(&[0, 1, 0x0b]), VALUE.into()].concat();
            settings.time(10, || tpm.run(PCR_EXTEND, Some(DEBUG_PCR), &digests).map(drop))
        }
        TpmCommand::Sign => tpm.with_object(&KEY, &[], |tpm, key| {
            // The key's own scheme, and no ticket.
            let fields = [sized(&VALUE), words(&[0x10, 0x8024, 0x4000, 0x0007, 0])].concat();
            settings.time(1, || tpm.run(SIGN, Some(key), &fields).map(drop))
        }),
        TpmCommand::Unseal => tpm.with_object(&SEALED, &VALUE, |tpm, sealed| {
            settings.time(10, || match tpm.run(UNSEAL, Some(sealed), &[])?.get(6..38) {
                Some(data) if data == VALUE => Ok(()),
                _ => Err("the TPM unseals other data".into()),
            })
        }),
    }
}

impl Tpm {
    fn with_object<T>(
        &mut self,
        template: &[u16],
        data: &[u8],
        work: impl FnOnce(&mut Self, u32) -> Result<T>,
    ) -> Result<T> {
        let secrets = sized(&[sized(&[]), sized(data)].concat());
        let fields = [secrets, sized(&words(template)), vec![0; 6]].concat();
        let created = self.run(CREATE_PRIMARY, Some(NO_HIERARCHY), &fields)?;
        let handle = *created.first_chunk().ok_or("the TPM gives no handle")?;
        let outcome = work(self, u32::from_be_bytes(handle));
        self.run(FLUSH_CONTEXT, None, &handle).and(outcome)
    }

    /// Returns what follows the response's header.
    fn run(&mut self, code: u32, handle: Option<u32>, fields: &[u8]) -> Result<Vec<u8>> {
        let tag = words(&[if handle.is_some() { 0x8002 } else { 0x8001 }]);
        let access = handle.map(|handle| [&handle.to_be_bytes()[..], &NO_PASSWORD].concat());
        let rest = [&code.to_be_bytes()[..], &access.unwrap_or_default(), fields].concat();
        self.0.write_all(&[tag, (6 + rest.len() as u32).to_be_bytes().into(), rest].concat())?;
        let mut response = [0; 1024];
        let length = self.0.read(&mut response)?;
        match response[..length].split_at_checked(10) {
            Some(([.., 0, 0, 0, 0], rest)) => Ok(rest.into()),
            _ => Err(format!("the TPM refuses {code:#x} with {:02x?}", &response[6..10]).into()),
        }
    }
}

fn words(words: &[u16]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}
