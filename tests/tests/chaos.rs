//! Every client, daemon and VM is killed or restarted in turn, at random moments.

use std::collections::BTreeSet;

use lull::emulate::peers::wifi::{ACCESS_POINT, READY};
use lull::emulate::qemu::Options;
use lull::host::process;
use lull_system_tests::{Machine, PATIENCE, fixture, system, tool, wait_until};

const ROUNDS: usize = 200;
const LEDGER: &str = "ta-call 91c3d5a8-4e27-4b06-8f1d-7a52e0b9c364";

/// A program's victims are those whose command line starts so.
#[derive(Clone, Copy, Debug)]
enum Victim {
    Program(&'static str),
    Vm(&'static str),
}

const VICTIMS: [Victim; 18] = [
    Victim::Program("ta-call"),
    Victim::Program("ssh-keygen"),
    Victim::Program("lullctl key create"),
    Victim::Program("lullctl load"),
    Victim::Program("lullctl ping"),
    Victim::Program("lullctl wifi"),
    Victim::Program("tee-supplicant"),
    Victim::Program("lull-teed"),
    Victim::Program("lull-vmd"),
    Victim::Program("lullctl key agent"),
    Victim::Program("lullctl console load"),
    Victim::Vm("echo"),
    Victim::Vm("vault"),
    Victim::Vm("keystore"),
    Victim::Vm("console"),
    Victim::Vm("optee"),
    Victim::Vm("pal-0"),
    Victim::Vm("wifi"),
];

#[test]
#[ignore = "needs --full"]
fn every_service_answers_again_and_nothing_acknowledged_is_lost() {
    let (state, host) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let pal = host.path().join("tpm.pal");
    process::run(tool().arg("pal").arg(fixture("guests/tpm-user")).arg("-o").arg(pal)).unwrap();
    let add = vec![host.path().into(), fixture("scripts")];
    let machine =
        &mut Machine::boot(&Options { state: Some(state.path().into()), add, ..system("chaos") });
    machine.guest.peer(ACCESS_POINT).unwrap().wait_for_log(READY, PATIENCE).unwrap();
    machine.ok("mkdir /tmp/acked && cd /tmp/acked && touch entries keys counts");
    machine.ok("lullctl key create me >/tmp/me.pub && lullctl wifi connect lull-demo lullaby-demo");
    machine.ok("udhcpc -i wifi -n -q -t 30");

    let seed = std::env::var("LULL_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let mut victims: Vec<_> = VICTIMS.into_iter().cycle().take(ROUNDS).collect();
    random.shuffle(&mut victims);
    for (round, victim) in (1..).zip(victims) {
        let (delay_ms, signal) = (random.u32(..600), random.choice(["TERM", "KILL"]).unwrap());
        println!("round {round}: {victim:?} after {delay_ms} ms");
        let blow = match victim {
            Victim::Program(line) => format!("kill -{signal} $({})", processes(line)),
            Victim::Vm(name) => format!("lullctl restart {name}"),
        };
        // The clients hold the pipe open until the last has ended.
        machine.ok(&format!(
            "(sh /host/clients.sh {round} 3>&1 >/dev/null; usleep {delay_ms}000; {blow}) | cat"
        ));
        check_services(machine, round);
    }
    assert_eq!(machine.ok("dmesg | grep -E 'WARNING:|BUG:|Oops|refcount' || true"), "");
}

fn processes(line: &str) -> String {
    format!("ps -o pid,args | sed -n 's/^ *\\([0-9]*\\) {line}.*/\\1/p'")
}

fn check_services(machine: &mut Machine, round: usize) {
    // One command, since each costs time. What was acknowledged is read first.
    let printed = machine.ok(&format!(
        "set -e; cd /tmp/acked; cat entries | xargs; grep -x '[0-9]*' counts | tail -n 1 | xargs
         seq 0 1 | sed 's/^/1 /' | {LEDGER} | xargs
         echo counter | lullctl load --lines /host/tpm.pal
         printf {round} | lullctl call echo; echo; lullctl console status"
    ));
    let [acked_entries, acked_count, entries, count, echo, _] =
        printed.split('\n').collect::<Vec<_>>()[..]
    else {
        panic!("{printed}");
    };
    let numbers = |line: &str| {
        line.split_whitespace().map(|word| word.parse().unwrap()).collect::<Vec<u64>>()
    };
    let entries = numbers(entries);
    assert_eq!(entries.len(), 2, "{printed}");
    assert!(
        numbers(acked_entries).iter().all(|&acked| entries[acked as usize % 4] >= acked),
        "{printed}"
    );
    assert!(numbers(acked_count) <= numbers(count), "{printed}");
    assert_eq!(echo, round.to_string());

    wait_until("the key agent", || machine.run("ssh-add -T /tmp/me.pub").status == 0);
    let offered = machine.ok("ssh-add -L | cut -d ' ' -f 3");
    let offered: BTreeSet<_> = offered.lines().collect();
    assert!(machine.ok("cat /tmp/acked/keys").lines().all(|name| offered.contains(name)));
    let watcher = format!("[ -n \"$({})\" ]", processes("lullctl console load"));
    let rest = format!("{watcher} && lullctl wait wifi && ping -c 1 -W 1 192.0.2.1");
    wait_until("the other daemons, and the link", || machine.run(&rest).status == 0);
}
