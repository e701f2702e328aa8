//! Clients, the supplicant and OP-TEE end in the middle of their work, and everything comes back.

use lull_system_tests::{Machine, system, wait_until};

use crate::storage::{LEDGER, entries};

/// Has the TA in `tests/tas/courier` take a value to the supplicant's plug-in, which doubles it.
const COURIER: &str = "ta-call 4c0a7e31-96d2-4b58-a3f7-0e5d8c21b947 0";
const SUPPLICANT: &str = "pidof tee-supplicant";
const HAS_BUFFERS: &str = "ls -l /proc/$(pidof lull-teed)/fd | grep -q tee_shm";
/// Ends once the courier's file is in shared memory.
const AWAIT_LOAD: &str = "until grep -q '^Size: *1... kB' /tmp/maps; do \
    grep -A 1 tee_shm /proc/$supplicant/smaps >/tmp/maps; done";

#[test]
fn nothing_stays_down_and_nothing_stays_allocated() {
    let linux = &mut Machine::boot(&system("recovery"));
    assert_eq!(linux.ok(&format!("{COURIER} 21")), "42");
    let (supplicant, mut random) = (linux.ok(SUPPLICANT), fastrand::Rng::with_seed(1));
    let mut next = 4;
    for _ in 0..5 {
        interrupt_writes(linux, &mut next, random.u32(..300), "kill $writer");
    }
    interrupt_a_load(linux, "kill $loader");
    assert_eq!(linux.ok(SUPPLICANT), supplicant);

    for event in
        ["kill -KILL $supplicant", "kill -KILL $(pidof lull-teed)", "lullctl restart optee"]
    {
        for _ in 0..2 {
            interrupt_writes(linux, &mut next, random.u32(..300), event);
        }
        interrupt_a_load(linux, event);
    }
    an_open_object_outlives_the_supplicant(linux);
    assert_eq!(linux.ok("dmesg | grep -E 'WARNING:|BUG:|Oops|refcount' || true"), "");
}

/// Each object then holds its last acknowledged entry, or the one that was being written.
fn interrupt_writes(linux: &mut Machine, next: &mut u32, delay_ms: u32, event: &str) {
    let mut expected = entries(linux);
    let acknowledged = linux.ok(&format!(
        "supplicant=$({SUPPLICANT}); : >/tmp/acks; seq {next} {} | sed 's/^/0 /' >/tmp/orders
         {LEDGER} </tmp/orders >/tmp/acks 2>/dev/null & writer=$!
         until [ -s /tmp/acks ]; do sleep 0.05; done; usleep {delay_ms}000
         {event}; sleep 1; kill $writer; wait; cat /tmp/acks",
        *next + 9999
    ));
    for entry in acknowledged.lines().map(|line| line.parse::<u32>().unwrap()) {
        (expected[entry as usize % 4], *next) = (entry, entry + 1);
    }
    let found = entries(linux);
    if found != expected {
        expected[*next as usize % 4] = *next;
    }
    assert_eq!(found, expected, "{event}");
    *next += 1;
    wait_until("the buffers to be freed", || linux.run(HAS_BUFFERS).status != 0);
}

/// The TA loads again only if the memory of the first attempt has come back.
fn interrupt_a_load(linux: &mut Machine, event: &str) {
    linux.ok(&format!(
        "supplicant=$({SUPPLICANT}); : >/tmp/maps; {COURIER} 1 >/dev/null 2>&1 & loader=$!
         {AWAIT_LOAD}; {event}; wait"
    ));
    wait_until("the buffers to be freed", || linux.run(HAS_BUFFERS).status != 0);
    assert_eq!(linux.ok(&format!("{COURIER} 4")), "8", "{event}");
}

fn an_open_object_outlives_the_supplicant(linux: &mut Machine) {
    let entry = entries(linux)[1];
    let old: u32 = linux.ok(SUPPLICANT).parse().expect("one supplicant runs");
    let peeks = linux.ok(&format!(
        ": >/tmp/peeks; old={old}
         (echo 6 1; until [ -s /tmp/peeks ]; do sleep 0.1; done; kill -KILL $old
          until {SUPPLICANT} | grep -qvx $old; do sleep 0.1; done; echo 6 1) | {LEDGER} >/tmp/peeks 2>&1
         cat /tmp/peeks"
    ));
    assert_eq!(peeks, format!("{entry}\n{entry}"));
}
