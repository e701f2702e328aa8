//! PALs: their life and their micro-TPM, and guards 32 to 34.

use lull::Toolchain;
use lull::build::cross::{Build, Target};
use lull::host::{files, process};
use lull_abi::{BootInfo, PAGE, Region, VmId, layout};
use lull_system_tests::verifier::{NONCE, Verifier};
use lull_system_tests::{Machine, assert_contains, fixture, scenarios, tool, wait_until};
use lull_vault_protocol::{Refusal, Request};
use sha2::{Digest, Sha256};
use std::path::Path;
use tempfile::TempDir;

const CANARY: u64 = 0x5ec2_e75e_c2e7_5ec2;
const VAULT: VmId = VmId::new(1).unwrap();
/// Memory that a PAL has, and does not use.
const SPARE: u64 = layout::MEMORY + 0x50_0000;
/// `b .`, as the bytes that `printf` takes.
const ENDLESS_LOOP: &str = r"\000\000\000\024";

/// The folder for `/host`: `tpm.pal`, two more images of that program, `rogue.elf` and `pal-user`.
pub fn files() -> TempDir {
    let (folder, toolchain) = (tempfile::tempdir().unwrap(), Toolchain::new().unwrap());
    let path = |name| folder.path().join(name);
    let mut build = tool();
    let printed = process::run(
        build.arg("pal").arg(fixture("guests/tpm-user")).arg("-o").arg(path("tpm.pal")),
    );
    let mut image = files::read(&path("tpm.pal")).unwrap();
    assert!(printed.unwrap().starts_with(&hex::encode(Sha256::digest(&image))));

    // One more word, in the page under its stack, which it never touches.
    image.resize(image.len().next_multiple_of(PAGE as usize) + 8, 0);
    files::write(&path("longer.pal"), &image).unwrap();
    for (package, name) in [("tpm-user", "tpm.elf"), ("rogue-tee", "rogue.elf")] {
        let elf = toolchain.build(&Build::package(package, Target::BareMetal)).unwrap();
        files::copy(&elf, &path(name)).unwrap();
    }
    lull_system_tests::cipher::prepare(folder.path());
    lull_system_tests::compile("pal-user", folder.path());
    folder
}

pub fn check_pals(machine: &mut Machine, host: &Path) {
    scenarios!(machine, [
        a_pal_is_known_by_its_image(host)
            => a_pal_cannot_claim_another_identity
            => bad_ranges_are_refused
            => the_hash_is_that_of_the_copy_that_runs(host)
            => a_slot_is_clean_for_its_next_pal
            => pals_go_with_their_programs
            => bad_images_are_named
            => a_greedy_user_leaves_counters_for_others,
    ]);
}

/// The command that puts each of `requests` to one PAL.
fn load(file: &str, requests: &[&str]) -> String {
    format!("printf '{}\\n' | lullctl load --lines /host/{file}", requests.join("\\n"))
}

fn ask(machine: &mut Machine, file: &str, requests: &[&str]) -> Vec<String> {
    machine.run(&load(file, requests)).text().lines().map(String::from).collect()
}

/// PCR 0 of a PAL with this image.
fn first_pcr(image: &[u8]) -> String {
    hex::encode(Sha256::new().chain_update([0; 32]).chain_update(Sha256::digest(image)).finalize())
}

/// The first slot's memory and its windows to Linux and to the vault.
fn first_slot(machine: &mut Machine) -> [Region; 3] {
    let slot = VmId::new(machine.entry("list", "pal-0")["id"].as_u64().unwrap()).unwrap();
    let plan = machine.plan();
    let window =
        |ends| plan.windows.iter().find(|one| (one.caller, one.service) == ends).unwrap().memory;
    [plan.tees[slot.index() - 1].memory, window((VmId::LINUX, slot)), window((slot, VAULT))]
}

/// Reads physical memory through QEMU, past every guard.
fn dump(machine: &mut Machine, region: Region) -> Vec<u8> {
    let file = machine.guest.system().folder().join("dump");
    let arguments =
        serde_json::json!({ "val": region.start, "size": region.size, "filename": file });
    machine.guest.qmp("pmemsave", arguments).unwrap();
    files::read(&file).unwrap()
}

/// Starts a program that keeps a PAL and is in `/tmp/NAME.pid`. Returns the first line that it prints.
fn start(machine: &mut Machine, name: &str, command: &str) -> String {
    machine
        .ok(&format!("rm -f /tmp/{name}; {command} >/tmp/{name} 2>&1 & echo $! >/tmp/{name}.pid"));
    machine.ok(&format!("until [ -s /tmp/{name} ]; do sleep 0.1; done; head -n 1 /tmp/{name}"))
}

/// Starts `lullctl load` on a pipe to which more requests can be written later.
fn converse(machine: &mut Machine, name: &str, file: &str, request: &str) -> String {
    machine.ok(&format!(
        "cd /tmp; rm -f {name}.in; mkfifo {name}.in; : >{name}; \
         lullctl load --lines /host/{file} <>{name}.in >>{name} 2>&1 & echo $! >/tmp/{name}.pid"
    ));
    tell(machine, name, request)
}

fn tell(machine: &mut Machine, name: &str, request: &str) -> String {
    machine.ok(&format!(
        "n=$(wc -l </tmp/{name}); printf '{request}\\n' >/tmp/{name}.in; \
         until [ $(wc -l </tmp/{name}) -gt $n ]; do sleep 0.1; done; tail -n 1 /tmp/{name}"
    ))
}

fn kill(machine: &mut Machine, name: &str) {
    let is_alive = "grep -qs '^State:.[^Z]' /proc/$pid/task/*/status";
    machine.ok(&format!(
        "pid=$(cat /tmp/{name}.pid); kill -9 $pid; while {is_alive}; do sleep 0.1; done"
    ));
}

fn a_pal_is_known_by_its_image(machine: &mut Machine, host: &Path) {
    let expected = first_pcr(&files::read(&host.join("tpm.pal")).unwrap());
    assert_eq!(machine.ok("/host/pal-user call /host/tpm.pal pcrs")[..64], expected);
    let first = ask(
        machine,
        "tpm.elf",
        &["pcrs", "seal l secret 0 1", "increment", "random 16", "extend 1 x"],
    );
    assert_eq!((&first[0][..64], first[2].as_str()), (expected.as_str(), "1"));

    let unseal = format!("unseal l {}", first[1]);
    let again =
        ask(machine, "tpm.pal", &[&unseal, "counter", "random 16", "extend 1 x", &unseal, "key"]);
    assert_eq!(again[..2], ["secret", "1"]);
    assert!(again[2] != first[3] && again[3] == first[4], "{again:?}");
    assert!(again[4].contains("refused") && again[5].contains("refused"), "{again:?}");

    let other = ask(machine, "longer.pal", &[&unseal, "counter"]);
    assert!(other[0].contains("refused") && other[1] == "0", "{other:?}");
    assert_contains(&machine.call_fails("user", &unseal), "refused");

    let quote = hex::decode(&ask(machine, "tpm.pal", &[&format!("quote {NONCE}")])[0]).unwrap();
    let verifier = Verifier::of(machine);
    for (file, status) in [("tpm.pal", 0), ("tpm.elf", 0), ("longer.pal", 1)] {
        verifier.verify(&quote, NONCE, &["--pal", host.join(file).to_str().unwrap()], status);
    }
}

/// Not even once the vault has forgotten it.
fn a_pal_cannot_claim_another_identity(machine: &mut Machine) {
    let claim = format!("raw 0001{}", "ab".repeat(32));
    let pcrs = converse(machine, "a", "tpm.pal", "pcrs");
    assert_contains(&tell(machine, "a", &claim), "refused");
    assert_eq!(tell(machine, "a", "pcrs"), pcrs);
    machine.ok("lullctl restart vault");
    for request in [&claim, "pcrs", "counter"] {
        assert_contains(&tell(machine, "a", request), "refused");
    }
    machine.ok("lullctl restart pal-0");
    assert_contains(&tell(machine, "a", "pcrs"), "register the PAL again");
    assert_contains(&machine.call_fails("pal-0", "prefix"), "is a slot for PALs");
    kill(machine, "a");

    assert_eq!(ask(machine, "tpm.pal", &["pcrs"]), [pcrs]);
}

/// Guard 32.
fn bad_ranges_are_refused(machine: &mut Machine) {
    let vault = machine.plan().tees[VAULT.index() - 1].memory.start;
    assert_eq!(
        machine.ok(&format!("/host/pal-user ranges /host/tpm.pal {vault:#x}")),
        "partly unmapped: Bad address\nwrapping: Bad address\nendless: Bad address\n\
         kernel: Bad address\nprotected: Bad address\ntoo large: File too large\n\
         empty: Exec format error\nELF: Exec format error\ngood: registered"
    );
}

/// Guard 33. The last word changes all the while, in the program and in the window.
fn the_hash_is_that_of_the_copy_that_runs(machine: &mut Machine, host: &Path) {
    let [memory, window, _] = first_slot(machine);
    let pcrs = start(
        machine,
        "a",
        &format!("/host/pal-user race /host/longer.pal pcrs {:#x}", window.start),
    );
    let mut image = files::read(&host.join("longer.pal")).unwrap();
    let last = image.len() - 8;
    let word = dump(machine, Region::new(memory.start + last as u64, 8));
    assert_ne!(word, image[last..], "the image did not change");
    image[last..].copy_from_slice(&word);
    assert_eq!(pcrs[..64], first_pcr(&image));
    kill(machine, "a");
}

/// Guard 34.
fn a_slot_is_clean_for_its_next_pal(machine: &mut Machine) {
    let regions = first_slot(machine);
    let far = lull_abi::Login::OFFSET - 8;
    let places = [SPARE, layout::window_from(VmId::LINUX) + far, layout::window_to(VAULT) + far];
    let canaries = |machine: &mut Machine| {
        regions
            .map(|region| dump(machine, region).chunks(8).any(|word| word == CANARY.to_le_bytes()))
    };
    converse(machine, "a", "rogue.elf", "log an earlier user");
    for place in places {
        tell(machine, "a", &format!("write {place:x} {CANARY:x}"));
    }
    assert_eq!(canaries(machine), [true; 3]);
    kill(machine, "a");
    assert_eq!(canaries(machine), [false; 3]);

    let secrets = [
        std::mem::offset_of!(BootInfo, key),
        std::mem::offset_of!(BootInfo, seed),
        std::mem::offset_of!(BootInfo, vault_link),
    ];
    let addresses =
        places.into_iter().chain(secrets.map(|offset| layout::BOOT_INFO + offset as u64));
    let reads: Vec<String> = addresses.map(|address| format!("read {address:x}")).collect();
    let reads: Vec<&str> = reads.iter().map(String::as_str).collect();
    assert_eq!(ask(machine, "rogue.elf", &reads), ["value 0x0"; 6]);
    let log =
        machine.run("echo log the next user | lullctl load --log /host/rogue.elf").error_text();
    assert!(log.contains("the next user") && !log.contains("earlier"), "{log}");

    // Of the stub and of what Linux sent, only the image and the stub's last steps are left.
    machine.ok(&format!("printf '{ENDLESS_LOOP}' >/tmp/loop; lullctl load /tmp/loop >/tmp/a 2>&1 & echo $! >/tmp/a.pid"));
    let [memory, ..] = regions;
    let mut expected = vec![0; memory.size as usize - 256];
    expected[3] = 0x14;
    wait_until("nothing but the image", || dump(machine, memory).starts_with(&expected));
    kill(machine, "a");
}

fn pals_go_with_their_programs(machine: &mut Machine) {
    assert_eq!(converse(machine, "a", "tpm.pal", "name"), "pal-0");
    assert_eq!(converse(machine, "b", "rogue.elf", "work 1"), "0 registers changed");
    assert_contains(
        &machine.fails(&load("tpm.pal", &["name"])),
        "the pool for PALs is full: all 2 slots",
    );
    machine.ok("echo spin >/tmp/b.in");
    wait_until("the PAL to spin", || machine.state("pal-1") == "running");
    kill(machine, "b");
    assert_eq!(ask(machine, "tpm.pal", &["name"]), ["pal-1"]);
    kill(machine, "a");

    let crash = machine.fails(&load("rogue.elf", &["panic"]));
    assert!(crash.contains("the PAL has faulted") && crash.contains("as asked"), "{crash}");
    assert_eq!(ask(machine, "tpm.pal", &["name"]), ["pal-0"]);
}

fn bad_images_are_named(machine: &mut Machine) {
    for (make, cause) in [
        (": >/tmp/bad", "is empty"),
        ("cp /usr/bin/lullctl /tmp/bad", "is linked at"),
        ("head -c 5000 /host/tpm.elf >/tmp/bad", "cut short"),
        ("head -c 8000000 /dev/zero >/tmp/bad", "a slot has room for 7168 KiB"),
        ("echo text >/tmp/bad", "the PAL has faulted"),
        ("rm /tmp/bad", "cannot read /tmp/bad"),
    ] {
        assert_contains(&machine.fails(&format!("{make}; lullctl load /tmp/bad")), cause);
    }
}

fn a_greedy_user_leaves_counters_for_others(machine: &mut Machine) {
    // The shell puts 64 labels in place of this one.
    let raise = hex::encode(Request::Raise { label: "__", value: 1 }.encode());
    let (head, tail) = raise.split_once("5f5f").unwrap();
    machine.ok(&format!(
        "for n in $(seq 10 73); do echo \"raw {head}41${{n}}{tail}\"; done >/tmp/greed; \
         for n in 1 2 3 4 5; do (cat /host/longer.pal; echo $n) >/tmp/$n.pal; done; \
         chmod a+r /tmp/greed /tmp/?.pal; \
         printf 'a:x:1000:65534::/:\\nb:x:1001:65534::/:\\n' >>/etc/passwd"
    ));
    let mut take_64 = |user: u32, image: u8| {
        let command = format!("lullctl load --lines /tmp/{image}.pal </tmp/greed");
        let run = format!("start-stop-daemon -S -c {user} -n none -a /bin/sh -- -c '{command}'");
        machine.run(&run)
    };
    let refusal = (1..=4).map(|image| take_64(1000, image)).find(|output| output.status != 0);
    assert_contains(&refusal.unwrap().error_text(), &Refusal::ShareSpent.to_string());
    let next_user = take_64(1001, 5);
    assert_eq!(next_user.status, 0, "{next_user:?}");
}
