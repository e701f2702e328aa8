//! Debian's OpenSSL, the peer of the TEEs' cryptography.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use crate::Result;
use crate::library::Library;

const LIBRARY: Library = Library(c"libcrypto.so.3", "libssl3t64");

type Object = *mut c_void;
type New = unsafe extern "C" fn() -> Object;
type Free = unsafe extern "C" fn(Object);
type Hash = unsafe extern "C" fn(*const u8, usize, *mut u8) -> *mut u8;
type Start = unsafe extern "C" fn(Object, Object, Object, *const u8, *const u8) -> c_int;
type Update = unsafe extern "C" fn(Object, *mut u8, *mut c_int, *const u8, c_int) -> c_int;
type Finish = unsafe extern "C" fn(Object, *mut u8, *mut c_int) -> c_int;

pub fn sha256(message: &[u8]) -> Result<[u8; 32]> {
    let mut digest = [0; 32];
    // SAFETY: that is its type, and it writes 32 bytes.
    let done = unsafe {
        LIBRARY.function::<Hash>(c"SHA256")?(message.as_ptr(), message.len(), digest.as_mut_ptr())
    };
    if done.is_null() { Err("OpenSSL cannot hash".into()) } else { Ok(digest) }
}

/// Encrypts `message` in place with AES-256-GCM, under a key and a nonce of zeros.
pub fn encrypt(message: &mut [u8]) -> Result<()> {
    let (zeros, mut written, length) = ([0; 32], 0, message.len().try_into()?);
    let bytes = message.as_mut_ptr();
    // SAFETY: each type is the one in OpenSSL's manual. GCM writes as much as it reads, and nothing at the end.
    let is_done = unsafe {
        let (context, cipher) = (
            LIBRARY.function::<New>(c"EVP_CIPHER_CTX_new")?(),
            LIBRARY.function::<New>(c"EVP_aes_256_gcm")?(),
        );
        let is_done = !context.is_null()
            && LIBRARY.function::<Start>(c"EVP_EncryptInit_ex")?(
                context,
                cipher,
                null_mut(),
                zeros.as_ptr(),
                zeros.as_ptr(),
            ) == 1
            && LIBRARY.function::<Update>(c"EVP_EncryptUpdate")?(
                context,
                bytes,
                &mut written,
                bytes,
                length,
            ) == 1
            && LIBRARY.function::<Finish>(c"EVP_EncryptFinal_ex")?(context, bytes, &mut written)
                == 1;
        LIBRARY.function::<Free>(c"EVP_CIPHER_CTX_free")?(context);
        is_done
    };
    is_done.then_some(()).ok_or("OpenSSL cannot encrypt".into())
}
