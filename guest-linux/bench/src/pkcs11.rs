//! A P-256 key in OP-TEE's PKCS#11 TA. It lasts as long as the session, so no token is changed.

use std::ffi::{c_ulong, c_void};
use std::ptr::{null, null_mut};

use crate::Result;
use crate::library::Library;

const LIBRARY: Library = Library(c"libckteec.so.0", "libckteec0t64");
const SERIAL_READ_WRITE: Word = 6;
const GENERATE_EC: Entry = Entry(0x1040, null(), 0);
const ECDSA_SHA256: Entry = Entry(0x1044, null(), 0);
const PRIVATE: Word = 0x2;
const SIGN: Word = 0x108;
const EC_PARAMS: Word = 0x180;
const P256: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";

type Word = c_ulong;
/// Both a `CK_ATTRIBUTE` and a `CK_MECHANISM`.
#[repr(C)]
struct Entry(Word, *const u8, Word);

type Global = unsafe extern "C" fn(*mut c_void) -> Word;
type Open = unsafe extern "C" fn(Word, Word, *mut c_void, *mut c_void, &mut Word) -> Word;
type Generate = unsafe extern "C" fn(
    Word,
    &Entry,
    *const Entry,
    Word,
    *const Entry,
    Word,
    &mut Word,
    &mut Word,
) -> Word;
type Start = unsafe extern "C" fn(Word, &Entry, Word) -> Word;
type Sign = unsafe extern "C" fn(Word, *const u8, Word, *mut u8, &mut Word) -> Word;

pub struct Key {
    session: Word,
    key: Word,
    start: Start,
    sign: Sign,
    finalize: Global,
}

impl Key {
    pub fn generate() -> Result<Self> {
        let entry = |kind, value: &'static [u8]| Entry(kind, value.as_ptr(), value.len() as Word);
        let (public, private) =
            ([entry(EC_PARAMS, P256)], [entry(SIGN, &[1]), entry(PRIVATE, &[0])]);
        // SAFETY: each type is the one in the standard, and each template has that many entries.
        unsafe {
            let (start, sign) = (LIBRARY.function(c"C_SignInit")?, LIBRARY.function(c"C_Sign")?);
            let finalize = LIBRARY.function(c"C_Finalize")?;
            check(LIBRARY.function::<Global>(c"C_Initialize")?(null_mut()))?;
            let mut own = Self { session: 0, key: 0, start, sign, finalize };
            let open = LIBRARY.function::<Open>(c"C_OpenSession")?;
            check(open(0, SERIAL_READ_WRITE, null_mut(), null_mut(), &mut own.session))?;
            let generate = LIBRARY.function::<Generate>(c"C_GenerateKeyPair")?;
            check(generate(
                own.session,
                &GENERATE_EC,
                public.as_ptr(),
                1,
                private.as_ptr(),
                2,
                &mut 0,
                &mut own.key,
            ))?;
            Ok(own)
        }
    }

    pub fn sign(&mut self, message: &[u8]) -> Result<()> {
        let mut signature = [0; 64];
        let (length, mut room) = (message.len() as Word, signature.len() as Word);
        // SAFETY: the session is open, and both buffers have the lengths given.
        unsafe {
            check((self.start)(self.session, &ECDSA_SHA256, self.key))?;
            check((self.sign)(
                self.session,
                message.as_ptr(),
                length,
                signature.as_mut_ptr(),
                &mut room,
            ))
        }
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        // SAFETY: the library has been initialised, and is not used again.
        unsafe { (self.finalize)(null_mut()) };
    }
}

fn check(status: Word) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("the PKCS#11 TA returned {status:#x}").into()) }
}
