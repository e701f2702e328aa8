//! Requests and restarts, against the model of `lull-vault`'s tests.

#[path = "../../../tee-vms/vault/logic/tests/model/mod.rs"]
mod model;

pub use model::check;
