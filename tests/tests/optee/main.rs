//! Real OP-TEE, driven by stock Linux software.

mod cores;
mod crashes;
mod demo;
mod instances;
mod keeping;
mod own_build;
mod recovery;
mod rollback;
mod source;
mod storage;
mod symbolise;
mod ta_forms;
mod xtest;

/// Makes the example TA in C run `command`; see its source.
fn counter(command: &str) -> String {
    format!("ta-call 2b9e47c1-8a60-4f5d-b713-6e0c95d8a4f2 {command}")
}

/// Makes the platform's fault service run `command`; see `fault_pta.c`.
fn fault(command: &str) -> String {
    format!("ta-call 8f1c6a52-3d07-4be9-a46e-510bc2977d38 {command}")
}

/// GlobalPlatform's error codes, as clients print them.
mod error {
    pub const CORRUPT_OBJECT: &str = "0xf0100001";
    pub const STORAGE_NOT_AVAILABLE: &str = "0xf0100003";
    pub const BAD_PARAMETERS: &str = "0xffff0006";
    pub const NOT_FOUND: &str = "0xffff0008";
    pub const OUT_OF_MEMORY: &str = "0xffff000c";
    pub const COMMUNICATION: &str = "0xffff000e";
    pub const SECURITY: &str = "0xffff000f";
    pub const TARGET_DEAD: &str = "0xffff3024";
}
