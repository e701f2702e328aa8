//! Keeps the table of `cargo xtask test mutations` in step with the source.

#[expect(dead_code, reason = "only that suite boots anything")]
#[path = "../mutations/table.rs"]
mod table;

use lull::host::{files, workspace};
use lull_system_tests::fixture;

#[test]
fn each_applies_to_one_place_and_names_a_guard() {
    let entries = files::walk(&fixture("tests/guards")).unwrap();
    let guards: String = entries.iter().flat_map(|entry| files::read_text(entry.path())).collect();
    for table::Mutation { name, file, from, guard, .. } in table::MUTATIONS {
        let source = files::read_text(&workspace::root().join(file)).unwrap();
        assert_eq!(source.matches(from).count(), 1, "{name}: places with {from:?} in {file}");
        assert!(guards.contains(&format!("fn {guard}(")), "{name}: there is no guard {guard}");
    }
}
