//! The shipped system with two instances. A boot is slow, so each serves several checks.

use lull::qemu::Options;
use lull_system_tests::{Machine, assert_contains};

use crate::{cores, counter, crashes, error, instances, ta_forms};

fn boot(options: Options) -> Machine {
    Machine::boot(&Options { system: Some("optee-demo".into()), ..options })
}

#[test]
fn two_instances_serve_stock_clients_from_above_4_gib() {
    let mut linux = boot(Options { memory: Some(instances::MEMORY), ..Options::default() });
    the_examples_work(&mut linux);
    openssl_verifies_what_pkcs11_signs(&mut linux);
    ta_forms::a_token_holds_large_objects_and_many_keys(&mut linux);
    instances::each_has_its_own_tas_and_storage(&mut linux);
    instances::each_sees_only_its_own_window(&mut linux);
    instances::neither_can_read_the_others_storage(&mut linux);
}

#[test]
fn instances_survive_hotplug_crashes_and_restarts() {
    let mut linux = boot(Options { gic: Some(2), cpus: Some(4), ..Options::default() });
    cores::calls_run_on_all_cores_at_once(&mut linux);
    cores::calls_work_across_hotplug(&mut linux);
    cores::any_core_can_start_an_instance(&mut linux);
    cores::linux_has_no_exits_between_calls(&mut linux);
    crashes::a_ta_abort_is_logged_and_ends_only_that_ta(&mut linux);
    crashes::a_panic_fails_every_waiting_client_and_spares_the_other_instance(&mut linux);
    crashes::the_watchdog_stops_an_instance_that_will_not_yield(&mut linux);
    crashes::a_restart_fails_clients_in_mid_call(&mut linux);
    crashes::an_old_session_never_reaches_a_new_one(&mut linux);
    crashes::each_generation_has_its_own_random_numbers(&mut linux);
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
