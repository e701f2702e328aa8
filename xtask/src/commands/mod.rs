//! One module for each command. Only these read arguments, but for the flags that `qemu` shares with tests.

pub mod bench;
pub mod build;
pub mod certify;
pub mod check;
pub mod dist;
pub mod doctor;
pub mod flash;
pub mod fuzz;
pub mod image;
pub mod keygen;
pub mod new_tee;
pub mod package;
pub mod pal;
pub mod qemu;
pub mod refresh;
pub mod sign;
pub mod suites;
pub mod symbolize;
pub mod tcb;
pub mod usb;
pub mod verify;
