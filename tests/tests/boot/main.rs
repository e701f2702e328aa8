//! Stock Linux on Lull beside Rust TEEs: machines, calls, faults and the host tool.

mod calls;
mod faults;
mod first_use;
mod inputs;
mod machines;
mod reproducible;
mod signing;
mod soak;
mod tool;
