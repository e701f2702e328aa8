//! The agent of a VM that brings none. It answers `lullctl wait` and `lullctl run`.

#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    lull_vm_agent::serve_plain()
}
