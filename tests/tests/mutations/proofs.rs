//! Faults that the claims of `cargo xtask prove` must catch.

use super::table::{Boot, Mutation};

/// These are no tests of the `guards` suite. Their guard is a check of the `proofs` suite.
pub const PROOF: Boot = Boot { test: "proofs", seconds: 0 };
pub const FULL_PROOF: Boot = Boot { test: "proofs --full", seconds: 0 };

const fn mutant(
    name: &'static str,
    guard: &'static str,
    file: &'static str,
    from: &'static str,
    to: &'static str,
) -> Mutation {
    Mutation { name, file, from, to, boot: PROOF, guard }
}

pub const MUTANTS: &[Mutation] = &[
    mutant(
        "proof-early-release",
        "interleavings",
        "hyp/policy/src/tees/mod.rs",
        "if self.0[id.index()].cores_inside == 0 {",
        "if true {",
    ),
    mutant(
        "proof-scrub-under-a-core",
        "interleavings",
        "hyp/policy/src/tees/restart.rs",
        "if tee.cores_inside > 0 {",
        "if false {",
    ),
    mutant(
        "proof-stuck-restart",
        "interleavings",
        "hyp/policy/src/tees/restart.rs",
        "tee.cores_inside = 0;\n        if tee.phase != Phase::Off",
        "if tee.phase != Phase::Off",
    ),
    mutant(
        "proof-unswitched-register",
        "release_binary",
        "hyp/runtime/src/cpu/switch.S",
        "\\action\ttpidr_el0, tpidrro_el0",
        "\\action\ttpidr_el0, tpidr_el0",
    ),
    mutant(
        "proof-untrapped-register",
        "release_binary",
        "hyp/runtime/src/cpu/traps.rs",
        "TSC | TIDCP | TACR | RW",
        "TSC | TIDCP | RW",
    ),
    mutant(
        "proof-stale-address",
        "release_binary",
        "hyp/runtime/src/cpu/guest.rs",
        "if syndrome.is_abort() {\n            FAR_EL1",
        "if true {\n            FAR_EL1",
    ),
    mutant(
        "proof-zero-register",
        "release_binary",
        "hyp/runtime/src/cpu/guest.rs",
        "target.and_then(|index| self.x.get_mut(index))",
        "target.map(|index| &mut self.x[index])",
    ),
    mutant(
        "proof-endless-loop",
        "release_binary",
        "hyp/runtime/src/linux.rs",
        "if let Trap::HiddenRegister(target) = trap {",
        "if let Trap::HiddenRegister(target) = trap {\n        while trap == Trap::HiddenRegister(Some(9)) {\n            lull_arch::isb();\n        }",
    ),
    mutant(
        "proof-shared-page",
        "live_tables",
        "hyp/plan/src/stage2.rs",
        "Grant::at(layout::MEMORY, place.memory, Access::Ram),\n        ];",
        "Grant::at(layout::MEMORY, self.tees[0].memory, Access::Ram),\n        ];",
    ),
    mutant(
        "proof-reachable-table",
        "live_tables",
        "hyp/plan/src/stage2.rs",
        "let ram = self.linux.rounded_in(PAGE);",
        "let ram: RegionSet = self.linux.rounded_in(PAGE).iter().chain([self.hypervisor]).collect();",
    ),
    mutant(
        "proof-scrub-clean",
        "caches_and_tlbs",
        "hyp/runtime/src/restart.rs",
        "    cache::flush(target);\n",
        "",
    ),
    mutant(
        "proof-reset-clean",
        "caches_and_tlbs",
        "hyp/runtime/src/restart.rs",
        "        cache::flush(region);\n",
        "",
    ),
    mutant(
        "proof-restart-ic",
        "caches_and_tlbs",
        "hyp/runtime/src/restart.rs",
        "    cache::invalidate_instructions();\n",
        "",
    ),
    mutant(
        "proof-generation-tlbi",
        "caches_and_tlbs",
        "hyp/runtime/src/restart.rs",
        "    invalidate_guest_tlbs();\n    cache",
        "    cache",
    ),
    mutant(
        "proof-revocation-tlbi",
        "caches_and_tlbs",
        "hyp/runtime/src/restart.rs",
        "    invalidate_guest_tlbs();\n    erase(",
        "    erase(",
    ),
    mutant(
        "proof-start-tlbi",
        "caches_and_tlbs",
        "hyp/runtime/src/cpu/mod.rs",
        "\"tlbi alle1\", ",
        "",
    ),
    mutant(
        "proof-unset-control",
        "caches_and_tlbs",
        "hyp/runtime/src/cpu/features.rs",
        "        CNTVOFF_EL2.set(0);\n",
        "",
    ),
    mutant(
        "proof-stream-clean",
        "caches_and_tlbs",
        "hyp/runtime/src/dma.rs",
        "        cache::flush(entry);\n",
        "",
    ),
    mutant(
        "proof-image-clean",
        "caches_and_tlbs",
        "hyp/loader/src/memory.rs",
        "    cache::flush(Region::new(address, data.len() as u64));\n",
        "",
    ),
    mutant(
        "proof-tables-clean",
        "caches_and_tlbs",
        "hyp/loader/src/hypervisor.rs",
        "    cache::flush(places.tables);\n",
        "",
    ),
    mutant(
        "proof-loader-invalidate",
        "caches_and_tlbs",
        "hyp/loader/src/entry.S",
        "\tflush\tx1, x2\n\ttlbi",
        "\ttlbi",
    ),
    mutant(
        "proof-stub-clean",
        "caches_and_tlbs",
        "tee-vms/pal-stub/src/main.rs",
        "        cache::flush(window);\n",
        "",
    ),
    mutant(
        "proof-pal-clean",
        "caches_and_tlbs",
        "tee-vms/pal-stub/src/give_way.S",
        "\tdsb\tsy\n\tflush\n",
        "\tdsb\tsy\n",
    ),
    mutant(
        "proof-pal-ic",
        "caches_and_tlbs",
        "tee-vms/pal-stub/src/give_way.S",
        "\tic\tiallu\n",
        "",
    ),
    mutant(
        "proof-sdk-invalidate",
        "caches_and_tlbs",
        "crates/sdk/src/bare/start.rs",
        "    cache::flush(Region::new(tables as u64, size_of::<[Table; TABLE_COUNT]>() as u64));\n",
        "",
    ),
    mutant(
        "proof-window-clean",
        "caches_and_tlbs",
        "crates/sdk/src/window.rs",
        "        cache::flush(message);\n",
        "",
    ),
    mutant(
        "proof-dma-clean",
        "caches_and_tlbs",
        "crates/sdk/src/dma.rs",
        "        };\n        cache::flush(part);\n",
        "        };\n",
    ),
    Mutation {
        boot: FULL_PROOF,
        ..mutant(
            "proof-spin-table-clean",
            "caches_and_tlbs",
            "hyp/loader/src/spin_table.rs",
            "        lull_arch::cache::flush(Region::new(slot, size_of::<u64>() as u64));\n",
            "",
        )
    },
];
