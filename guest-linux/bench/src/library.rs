//! C libraries that are loaded at run time, so that the other rows work on a system without them.

use std::ffi::CStr;

use crate::Result;

/// A library's file, and the Debian package that has it.
pub struct Library(pub &'static CStr, pub &'static str);

impl Library {
    /// # Safety
    ///
    /// `F` must be the type of a pointer to the function `name`.
    pub unsafe fn function<F>(&self, name: &CStr) -> Result<F> {
        let Self(file, package) = self;
        // SAFETY: the name is a C string, and loading these libraries has no side effects.
        let library = unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_NOW) };
        // SAFETY: the library is open, and is never closed.
        let address = (!library.is_null()).then(|| unsafe { libc::dlsym(library, name.as_ptr()) });
        let address = address.filter(|address| !address.is_null());
        let address = address.ok_or_else(|| format!("cannot load {file:?}; install {package}"))?;
        // SAFETY: the caller vouches for the type.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }
}
