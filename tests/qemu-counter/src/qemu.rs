//! The part of QEMU's plugin interface that the counter uses. Debian ships no header for it.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

/// The interface's version in QEMU 9.2 and 10.0.
pub const VERSION: c_int = 4;
const READS_NO_REGISTERS: c_int = 0;
const READS_REGISTERS: c_int = 1;
const LOADS_AND_STORES: c_int = 3;

/// Names this plugin to QEMU.
pub type Id = u64;
/// Runs before an instruction, with the core's number and the value given at translation.
pub type Callback = extern "C" fn(c_uint, usize);
/// Runs after a load or a store, with the core's number, the kind of access and its address.
pub type AccessCallback = extern "C" fn(c_uint, u32, u64, Running);

/// The load or store that a callback is told of. Only QEMU makes one.
#[repr(transparent)]
pub struct Access(u32);

/// `qemu_plugin_mem_value`. Only as many bytes as the access has are set.
#[repr(C)]
struct Value {
    kind: c_int,
    bytes: std::mem::MaybeUninit<[u64; 2]>,
}

/// Both `GArray` and `GByteArray`.
#[repr(C)]
struct Array {
    data: *const u8,
    length: c_uint,
}

#[repr(C)]
struct RegisterDescription {
    handle: usize,
    name: *const c_char,
    feature: *const c_char,
}

unsafe extern "C" {
    pub safe fn qemu_plugin_register_vcpu_tb_trans_cb(id: Id, callback: extern "C" fn(Id, Block));
    fn qemu_plugin_tb_n_insns(block: *mut c_void) -> usize;
    fn qemu_plugin_tb_get_insn(block: *mut c_void, index: usize) -> *mut c_void;
    fn qemu_plugin_insn_vaddr(instruction: *mut c_void) -> u64;
    fn qemu_plugin_insn_data(instruction: *mut c_void, to: *mut u8, length: usize) -> usize;
    fn qemu_plugin_register_vcpu_insn_exec_cb(
        instruction: *mut c_void,
        callback: Callback,
        flags: c_int,
        value: usize,
    );
    fn qemu_plugin_register_vcpu_tb_exec_cb(
        block: *mut c_void,
        callback: Callback,
        flags: c_int,
        value: usize,
    );
    fn qemu_plugin_register_vcpu_mem_cb(
        instruction: *mut c_void,
        callback: AccessCallback,
        flags: c_int,
        accesses: c_int,
        value: usize,
    );
    safe fn qemu_plugin_mem_size_shift(access: u32) -> c_uint;
    safe fn qemu_plugin_mem_is_store(access: u32) -> bool;
    fn qemu_plugin_mem_get_value(access: u32) -> Value;
    fn qemu_plugin_get_registers() -> *mut Array;
    fn qemu_plugin_read_register(handle: usize, to: *mut Array) -> c_int;
    fn g_array_free(array: *mut Array, with_data: c_int) -> *mut c_char;
    fn g_byte_array_new() -> *mut Array;
    fn g_byte_array_unref(array: *mut Array);
}

/// The block that QEMU is translating. Only QEMU makes one.
#[repr(transparent)]
pub struct Block(*mut c_void);

/// An instruction of a [`Block`].
pub struct Instruction<'a>(*mut c_void, std::marker::PhantomData<&'a Block>);

/// The core that a callback has interrupted.
#[repr(transparent)]
pub struct Running(usize);

/// A register, which is named alike on every core.
#[derive(Clone, Copy)]
pub struct Register(usize);

impl Block {
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        // SAFETY: the block is being translated.
        let count = unsafe { qemu_plugin_tb_n_insns(self.0) };
        (0..count).map(|index| {
            // SAFETY: the block is being translated, and the index is within it.
            Instruction(unsafe { qemu_plugin_tb_get_insn(self.0, index) }, Default::default())
        })
    }

    /// Has `callback` run each time that a core enters the block.
    pub fn on_execution(&self, callback: Callback, value: usize) {
        // SAFETY: the block is being translated, and QEMU only passes `value` back.
        unsafe { qemu_plugin_register_vcpu_tb_exec_cb(self.0, callback, READS_NO_REGISTERS, value) }
    }

    /// Looks a register up by the name that QEMU gives it for debuggers.
    pub fn find_register(&self, name: &CStr) -> Option<Register> {
        // SAFETY: a core is current during translation. The array holds `length` descriptions with
        // valid names, and is ours to free.
        unsafe {
            let array = qemu_plugin_get_registers();
            let first = (*array).data.cast::<RegisterDescription>();
            let all = std::slice::from_raw_parts(first, (*array).length as usize);
            let found = all.iter().find(|register| CStr::from_ptr(register.name) == name);
            let register = found.map(|register| Register(register.handle));
            g_array_free(array, 1);
            register
        }
    }

    /// What `register` holds as the core enters this block.
    pub fn read(&self, register: Register) -> u64 {
        Running(0).read(register)
    }
}

impl Access {
    /// In bytes.
    pub fn size(&self) -> u64 {
        1 << qemu_plugin_mem_size_shift(self.0)
    }

    /// What it has stored, unless it is a load. The halves of 16 bytes are ORed.
    pub fn stored(&self) -> Option<u64> {
        let mut halves = [0_u64; 2];
        // SAFETY: the access has just been made, and only the bytes that it has are copied.
        qemu_plugin_mem_is_store(self.0).then(|| unsafe {
            let value = qemu_plugin_mem_get_value(self.0);
            let (from, to) = (value.bytes.as_ptr().cast::<u8>(), halves.as_mut_ptr().cast());
            std::ptr::copy_nonoverlapping(from, to, self.size().min(16) as usize);
            halves[0] | halves[1]
        })
    }
}

impl Running {
    /// The value that was given at translation.
    pub fn value(&self) -> usize {
        self.0
    }

    /// What `register` holds now.
    pub fn read(&self, register: Register) -> u64 {
        let mut value = [0; 8];
        // SAFETY: a core is current while this exists, and the handle is QEMU's own. The copy
        // stays within both buffers.
        unsafe {
            let bytes = g_byte_array_new();
            qemu_plugin_read_register(register.0, bytes);
            let length = value.len().min((*bytes).length as usize);
            std::ptr::copy_nonoverlapping((*bytes).data, value.as_mut_ptr(), length);
            g_byte_array_unref(bytes);
        }
        u64::from_le_bytes(value)
    }
}

impl Instruction<'_> {
    pub fn address(&self) -> u64 {
        // SAFETY: its block is being translated.
        unsafe { qemu_plugin_insn_vaddr(self.0) }
    }

    pub fn encoding(&self) -> u32 {
        let mut bytes = [0; 4];
        // SAFETY: its block is being translated, and QEMU writes no more than the length given.
        unsafe { qemu_plugin_insn_data(self.0, bytes.as_mut_ptr(), bytes.len()) };
        u32::from_le_bytes(bytes)
    }

    /// Has `callback` run each time that the instruction does. QEMU's inline counters would be
    /// quicker, but they crash QEMU 10.0 under `-icount` with two cores.
    pub fn on_execution(&self, callback: Callback, value: usize) {
        // SAFETY: its block is being translated, and QEMU only passes `value` back.
        unsafe {
            qemu_plugin_register_vcpu_insn_exec_cb(self.0, callback, READS_NO_REGISTERS, value);
        }
    }

    /// Has `callback` run for each load and store of the instruction.
    pub fn on_access(&self, callback: AccessCallback) {
        // SAFETY: its block is being translated, and a `Running` is passed as a `usize` is.
        unsafe {
            qemu_plugin_register_vcpu_mem_cb(self.0, callback, READS_REGISTERS, LOADS_AND_STORES, 0)
        }
    }

    /// Like [`Self::on_access`], for a callback that reads no register.
    pub fn on_plain_access(&self, callback: extern "C" fn(c_uint, Access, u64, usize)) {
        // SAFETY: its block is being translated, and the two types differ only by transparent wrappers.
        unsafe {
            let callback = std::mem::transmute::<
                extern "C" fn(c_uint, Access, u64, usize),
                AccessCallback,
            >(callback);
            qemu_plugin_register_vcpu_mem_cb(
                self.0,
                callback,
                READS_NO_REGISTERS,
                LOADS_AND_STORES,
                0,
            )
        }
    }

    /// Like [`Self::on_execution`], for a callback that reads registers.
    pub fn inspect_with(&self, callback: extern "C" fn(c_uint, Running), value: usize) {
        // SAFETY: its block is being translated, and a `Running` is passed as a `usize` is.
        unsafe {
            let callback =
                std::mem::transmute::<extern "C" fn(c_uint, Running), Callback>(callback);
            qemu_plugin_register_vcpu_insn_exec_cb(self.0, callback, READS_REGISTERS, value);
        }
    }
}
