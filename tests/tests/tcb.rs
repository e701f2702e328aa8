//! The code that must be trusted stays small enough to audit.

use lull::Toolchain;
use lull::commands::tcb::{Program, RUNTIME_LIMIT};

#[test]
fn the_runtime_is_within_its_limit() {
    let runtime = Program::runtime(&Toolchain::new().unwrap()).unwrap();
    // A count that missed a crate would pass too easily.
    for (name, is_ours) in [("lull-runtime", true), ("lull-policy", true), ("spin", false)] {
        let found = runtime.crates.iter().find(|one| one.name == name).expect(name);
        assert!(found.is_ours == is_ours && found.count.lines > 200, "{found:?}");
    }
    let lines = runtime.ours().lines;
    assert!(lines <= RUNTIME_LIMIT, "the runtime holds {lines} lines; see `cargo xtask tcb`");
}
