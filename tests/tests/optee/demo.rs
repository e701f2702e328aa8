//! The shipped system with two instances. A boot is slow, so each serves several checks.

use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, assert_contains, scenarios};

use crate::{cores, counter, crashes, error, instances, ta_forms};

fn boot(options: Options) -> Machine {
    Machine::boot(&Options { system: Some("optee-demo".into()), ..options })
}

#[test]
fn two_instances_serve_stock_clients_from_above_4_gib() {
    let mut linux = boot(Options { memory: Some(instances::MEMORY), ..Options::default() });
    scenarios!(&mut linux, [
        the_examples_work
            => openssl_verifies_what_pkcs11_signs
            => ta_forms::a_token_holds_large_objects_and_many_keys
            => instances::each_has_its_own_tas_and_storage
            => instances::each_sees_only_its_own_window
            => instances::neither_can_read_the_others_storage,
    ]);
}

#[test]
fn instances_survive_hotplug_crashes_and_restarts() {
    let mut linux = boot(Options { gic: Some(2), cpus: Some(4), ..Options::default() });
    scenarios!(&mut linux, [
        cores::calls_run_on_all_cores_at_once
            => cores::calls_work_across_hotplug
            => cores::any_core_can_start_an_instance
            => cores::linux_has_no_exits_between_calls
            => crashes::a_ta_abort_is_logged_and_ends_only_that_ta
            => crashes::a_panic_fails_every_waiting_client_and_spares_the_other_instance
            => crashes::the_watchdog_stops_an_instance_that_will_not_yield
            => crashes::a_restart_fails_clients_in_mid_call
            => crashes::an_old_session_never_reaches_a_new_one
            => crashes::each_generation_has_its_own_random_numbers,
    ]);
}

fn the_examples_work(linux: &mut Machine) {
    assert_eq!(linux.ok("counter"), "1");
    assert_eq!(linux.ok(&counter("0 41")), "42");

    linux.ok("head -c 65536 /dev/urandom >/tmp/note && notebook put longest </tmp/note");
    linux.ok("notebook get longest | cmp - /tmp/note");
    assert_eq!(linux.ok("notebook put empty </dev/null && notebook get empty"), "");
    assert_contains(&linux.fails("notebook get absent"), error::NOT_FOUND);
    assert_contains(&linux.fails("notebook put endless </dev/zero"), "at most 65536 bytes");
}

fn openssl_verifies_what_pkcs11_signs(linux: &mut Machine) {
    let steps = [
        "--init-token --label demo --so-pin 12345678",
        "--init-pin --login --so-pin 12345678 --pin 2468",
        "--login --pin 2468 --keypairgen --key-type EC:prime256v1 --id 01",
        "--login --pin 2468 --sign --id 01 -m ECDSA-SHA256 -f openssl -i /etc/passwd -o /tmp/sig",
        "--read-object --type pubkey --id 01 -o /tmp/key.der",
    ];
    for step in steps {
        linux.ok(&format!("pkcs11-tool --module /usr/lib/aarch64-linux-gnu/libckteec.so.0 {step}"));
    }
    let verify = "openssl dgst -sha256 -keyform der -verify /tmp/key.der -signature /tmp/sig";
    assert_eq!(linux.ok(&format!("{verify} /etc/passwd")), "Verified OK");
    linux.fails(&format!("{verify} /etc/group"));
}
