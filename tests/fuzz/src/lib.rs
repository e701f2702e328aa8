//! The fuzz targets. Each module's `check` takes any bytes, and panics if a promise is broken.

#![forbid(unsafe_code)]

pub mod bundle;
pub mod calls;
pub mod channel;
pub mod devicetree;
pub mod manifest;
mod ownership;
pub mod seeds;
pub mod tees;
pub mod token;
pub mod vault;

// The model in `tees` looks for it here.
#[path = "../../../hyp/policy/tests/common/mod.rs"]
mod common;
