//! Every decision that the runtime makes, as functions over plain data.
//!
//! Guests control nearly all of the inputs, so nothing here may panic or loop on any value.
//! It touches no hardware, and is tested on the host.

#![no_std]
#![forbid(unsafe_code)]

pub mod calls;
pub mod fault;
pub mod firmware;
pub mod inject;
pub mod isolated;
pub mod loan;
pub mod log;
pub mod optee;
pub mod parking;
pub mod pci;
pub mod tees;
pub mod trap;
pub mod watch;
