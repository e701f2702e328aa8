//! For test guests, which try registers that the product has no name for.

/// Reads a system register.
#[macro_export]
macro_rules! mrs {
    ($register:tt) => {{
        let value: u64;
        // SAFETY: reading a system register touches no memory.
        unsafe {
            core::arch::asm!(
                concat!("mrs {}, ", stringify!($register)),
                out(reg) value,
                options(nomem, nostack, preserves_flags),
            )
        };
        value
    }};
}

/// Writes a system register. It needs an `unsafe` block that says why the value is harmless.
#[macro_export]
macro_rules! msr {
    ($register:tt, $value:expr) => {{
        let value: u64 = $value;
        core::arch::asm!(
            concat!("msr ", stringify!($register), ", {}"),
            in(reg) value,
            options(nomem, nostack, preserves_flags),
        )
    }};
}

/// A four-bit field of an ID register.
pub const fn id_field(register: u64, shift: u32) -> u64 {
    (register >> shift) & 0xf
}
