//! Gives the prover in `tests/prover` the runtime of a machine that has booted, with what its
//! loader has made.

use crate::Verdict;
use crate::ownership::with_test_devices;
use crate::walk::{Mapping, RUNTIME, SYSTEM_TABLE, Tables};
use lull::Toolchain;
use lull::emulate::qemu::{Guest, Options};
use lull::host::{files, process, python};
use lull_system_tests::{PATIENCE, is_full};
use serde_json::{Value, json};

/// The others differ in their vectors, and in the registers that they have.
const CORES: [&str; 3] = ["cortex-a53", "cortex-a72", "with-firmware-workaround"];

pub fn release_binary() -> Vec<Verdict> {
    let mut guest = Guest::start(&with_test_devices(Options::default())).unwrap();
    guest.wait_for_console("Booting Linux", PATIENCE).unwrap();
    let tables = Tables::of(&mut guest, false);
    let elf = guest.system().bundle.as_ref().unwrap().runtime_elf.clone();
    let layout = guest.system().folder().join("layout.json");
    files::write(&layout, describe(&mut guest, &tables).to_string()).unwrap();
    guest.kill();

    crate::begin("release_binary");
    let mut covered = Vec::new();
    for core in &CORES[..if is_full() { CORES.len() } else { 1 }] {
        let mut prover = python::with_prover(&Toolchain::new().unwrap()).unwrap();
        let printed = process::run(prover.args(["-m", "prover"]).args([&elf, &layout]).arg(core));
        let verdict: Value = serde_json::from_str(&printed.unwrap()).unwrap();
        let [leak, failure, whole] =
            ["leak", "failure", "covered"].map(|it| verdict[it].as_str().map(String::from));
        let Some(whole) = whole else {
            let stopped = || "it rests on the other claim, which has failed".into();
            return vec![Err(leak.unwrap_or_else(stopped)), Err(failure.unwrap_or_else(stopped))];
        };
        covered.push(format!("{core}: {whole}"));
    }
    vec![Ok(covered.join("\n")), Ok("on the same paths".into())]
}

fn describe(guest: &mut Guest, tables: &Tables) -> Value {
    let seen = |it: &Mapping| [it.seen_at, it.seen_at + it.place.end - it.place.start];
    let physical = |is_device| {
        let below = tables.el2.iter().filter(|it| it.seen_at < RUNTIME && it.is_writable);
        Vec::from_iter(below.filter(|it| it.is_device == is_device).map(seen))
    };
    let above = SYSTEM_TABLE + (1 << 20);
    json!({
        "code": hex::encode(tables.el2_bytes(guest, RUNTIME..RUNTIME + 1)),
        "system_table": hex::encode(tables.el2_bytes(guest, SYSTEM_TABLE..above)),
        "stack": tables.el2.iter().find(|it| it.seen_at > above).map(seen),
        "devices": physical(true),
        "outside": physical(false),
    })
}
