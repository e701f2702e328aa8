//! Keeps the table of `cargo xtask test mutations` in step with the source.

#[expect(dead_code, reason = "only that suite boots anything")]
#[path = "../mutations/table.rs"]
mod table;

#[path = "../mutations/proofs.rs"]
mod proofs;

use lull::host::{files, workspace};
use lull_system_tests::fixture;

#[test]
fn each_applies_to_one_place_and_names_a_guard() {
    let entries =
        ["tests/guards", "tests/proofs"].map(|it| files::walk(&fixture(it)).unwrap()).concat();
    let guards: String = entries.iter().flat_map(|entry| files::read_text(entry.path())).collect();
    for table::Mutation { name, file, from, guard, .. } in
        table::MUTATIONS.iter().chain(proofs::MUTANTS)
    {
        let source = files::read_text(&workspace::root().join(file)).unwrap();
        assert_eq!(source.matches(from).count(), 1, "{name}: places with {from:?} in {file}");
        let mut parts = guard.split(':');
        let function = format!("fn {}(", parts.next().unwrap());
        let mut wanted = parts.map(|run| format!("{run:?}")).chain([function]);
        assert!(wanted.all(|it| guards.contains(&it)), "{name}: there is no guard {guard}");
    }
}
