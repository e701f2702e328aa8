//! Plumbing on the host: files, programs, the cache and Debian's archive. It knows no system.

pub mod cache;
pub mod debian;
pub mod files;
pub mod prebuilt;
pub mod process;
pub mod progress;
pub mod python;
pub mod source;
pub(crate) mod table;
pub mod text;
pub mod toolchain;
pub mod workspace;
