//! Requests and restarts, against the model of `lull-vault`'s tests.

#[path = "../../crates/vault/tests/model/mod.rs"]
mod model;

pub use model::check;
