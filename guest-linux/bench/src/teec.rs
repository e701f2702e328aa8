//! A session with the benchmark's TA, through GlobalPlatform's client interface.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

use crate::Result;
use crate::library::Library;

const LIBRARY: Library = Library(c"libteec.so.2", "libteec2");
const TA: Uuid =
    Uuid(0x7d1c_52e8, 0x3b0f, 0x4a96, [0x8c, 0x47, 0xd5, 0xe0, 0xa9, 0xb6, 0xf2, 0x13]);
const LOGIN_PUBLIC: u32 = 0;
const NONE: u32 = 0;
const VALUE_INPUT: u32 = 1;
const MEMREF_TEMP_INOUT: u32 = 7;

#[repr(C)]
struct Uuid(u32, u16, u16, [u8; 8]);

/// More than enough room for a `TEEC_Context` or a `TEEC_Session`, whose fields are private.
type Opaque = [u64; 16];

#[repr(C)]
#[derive(Default)]
struct Operation {
    started: u32,
    types: u32,
    parameters: [[usize; 3]; 4],
    session: usize,
}

type Initialize = unsafe extern "C" fn(*const c_char, *mut Opaque) -> u32;
type Open = unsafe extern "C" fn(
    *mut Opaque,
    *mut Opaque,
    *const Uuid,
    u32,
    *const c_void,
    *mut Operation,
    *mut u32,
) -> u32;
type Invoke = unsafe extern "C" fn(*mut Opaque, u32, *mut Operation, *mut u32) -> u32;
type Close = unsafe extern "C" fn(*mut Opaque);

/// What the TA does to a buffer.
#[derive(Clone, Copy)]
pub enum Command {
    Nothing,
    Hash,
    Encrypt,
}

pub struct Session {
    /// Leaked, because the session points at its context.
    context: *mut Opaque,
    session: Box<Opaque>,
    invoke: Invoke,
    close: Close,
    finalize: Close,
}

impl Session {
    pub fn open() -> Result<Self> {
        // SAFETY: each type is the one that the specification gives the function of that name.
        let (initialize, open, invoke, close, finalize): (Initialize, Open, _, _, _) = unsafe {
            (
                LIBRARY.function(c"TEEC_InitializeContext")?,
                LIBRARY.function(c"TEEC_OpenSession")?,
                LIBRARY.function(c"TEEC_InvokeCommand")?,
                LIBRARY.function(c"TEEC_CloseSession")?,
                LIBRARY.function(c"TEEC_FinalizeContext")?,
            )
        };
        let context = Box::into_raw(Box::default());
        let mut session = Box::<Opaque>::default();
        // SAFETY: the context has room, and a null name means the default TEE.
        check(unsafe { initialize(null(), context) }, "open OP-TEE")?;
        // SAFETY: the context is open, the session has room, and the last three may be null.
        let status = unsafe {
            open(context, &mut *session, &TA, LOGIN_PUBLIC, null(), null_mut(), null_mut())
        };
        check(status, "open the benchmark's TA, which tee-supplicant must be able to find")?;
        Ok(Self { context, session, invoke, close, finalize })
    }

    /// Passes `message` in and out as a temporary buffer, or nothing if it is empty.
    pub fn work_on(&mut self, command: Command, message: &mut [u8]) -> Result<()> {
        let kind = if message.is_empty() { NONE } else { MEMREF_TEMP_INOUT };
        let buffer = [message.as_mut_ptr().expose_provenance(), message.len(), 0];
        // SAFETY: the parameter names a buffer that we have borrowed.
        unsafe { self.call(command, kind, buffer) }
    }

    pub fn spin(&mut self, turns: u32) -> Result<()> {
        // SAFETY: a value names no memory.
        unsafe { self.call(Command::Nothing, VALUE_INPUT, [turns as usize, 0, 0]) }
    }

    /// # Safety
    ///
    /// Any memory that `parameter` names must be ours to read and write.
    unsafe fn call(&mut self, command: Command, kind: u32, parameter: [usize; 3]) -> Result<()> {
        let mut operation = Operation { types: kind, ..Operation::default() };
        operation.parameters[0] = parameter;
        // SAFETY: the session is open, and the caller vouches for the parameter.
        let status = unsafe {
            (self.invoke)(&mut *self.session, command as u32, &mut operation, null_mut())
        };
        check(status, "call the TA")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: both are open, and neither is used again.
        unsafe {
            (self.close)(&mut *self.session);
            (self.finalize)(self.context);
        }
    }
}

fn check(status: u32, action: &str) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(format!("cannot {action}: libteec returned {status:#x}").into()),
    }
}
