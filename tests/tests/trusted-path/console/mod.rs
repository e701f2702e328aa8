//! The trusted console, beside a real Linux that uses the same screen and keyboard.

mod askers;
mod keys;
mod spying;
mod stops;
mod viewers;
mod waiting;

use lull::Toolchain;
use lull::build::cross::{Build, Target};
use lull::emulate::qemu::{Options, Output};
use lull::host::{files, process};
use lull_console::canvas::Font;
use lull_console::screen::{BANNER, CARD};
use lull_system_tests::screen::{Picture, type_keys};
use lull_system_tests::verifier::NONCE;
use lull_system_tests::{Machine, fixture, scenarios, system, tool, wait_until};
use tempfile::TempDir;

const PHRASE: &str = "purple walrus";
const APPROVE: &str = "\t\n";
const CANCEL: &str = "\x1b";
/// Shows two files that `lullctl` writes just before a power cut.
const OUTPUTS: &str = "sha256sum /var/lib/token /var/lib/key";

/// The folder for `/host`.
fn host_files() -> TempDir {
    let (folder, toolchain) = (tempfile::tempdir().unwrap(), Toolchain::new().unwrap());
    let grabber = toolchain.build(&Build::package("grabber", Target::Linux)).unwrap();
    files::copy(&grabber, &folder.path().join("grabber")).unwrap();
    let pal = folder.path().join("asker.pal");
    process::run(tool().arg("pal").arg(fixture("guests/asker")).arg("-o").arg(pal)).unwrap();
    folder
}

fn boot(options: &Options) -> Machine {
    let mut machine = Machine::boot(options);
    machine.ok("until [ -c /dev/fb0 ] && grep -qs Virtio /sys/class/input/event*/device/name; do sleep 0.1; done");
    machine
}

/// Starts `command`, waits for its prompt to show `text`, and returns that picture.
#[track_caller]
fn start(machine: &mut Machine, command: &str, text: &str) -> Picture {
    machine.ok(&format!(
        "rm -f /tmp/status; (({command}) >/tmp/out 2>/tmp/err; echo $? >/tmp/end; mv /tmp/end /tmp/status) >/dev/null 2>&1 &"
    ));
    await_prompt(machine, text)
}

/// Waits until a prompt of that command takes keys and shows `text`.
#[track_caller]
fn await_prompt(machine: &mut Machine, text: &str) -> Picture {
    let mut found = None;
    wait_until(&format!("a prompt that says {text:?}"), || {
        assert_eq!(machine.ok("[ ! -f /tmp/status ] || cat /tmp/status /tmp/err"), "", "{text}");
        let picture = Picture::take(&mut machine.guest);
        found = Some(picture)
            .filter(|picture| picture.is_ready() && picture.shows(CARD, Font::TEXT, text));
        found.is_some()
    });
    found.unwrap()
}

/// Whether a prompt takes keys now, and shows `text`.
fn shows(machine: &mut Machine, text: &str) -> bool {
    let picture = Picture::take(&mut machine.guest);
    picture.is_ready() && picture.shows(CARD, Font::TEXT, text)
}

/// Types `keys`, and returns the outcome of the command that [`start`] started.
#[track_caller]
fn finish(machine: &mut Machine, keys: &str) -> Output {
    type_keys(&mut machine.guest, keys);
    machine.run("until [ -f /tmp/status ]; do sleep 0.05; done; cat /tmp/out; cat /tmp/err >&2; exit $(cat /tmp/status)")
}

/// Runs a command that must succeed once its one prompt has had `keys`, and returns its output.
#[track_caller]
fn answer(machine: &mut Machine, command: &str, text: &str, keys: &str) -> Vec<u8> {
    start(machine, command, text);
    let output = finish(machine, keys);
    assert_eq!(output.status, 0, "{command}\n{output:?}");
    output.stdout
}

fn has_phrase(picture: &Picture) -> bool {
    picture.shows(BANNER, Font::LARGE, PHRASE)
}

fn await_phrase(machine: &mut Machine) {
    wait_until("the phrase to be loaded", || {
        machine.run("lullctl console status").text() == "a phrase is loaded\n"
    });
}

fn enrol(machine: &mut Machine) {
    assert_eq!(machine.ok("lullctl console status"), "no phrase is loaded");
    let picture = start(machine, "lullctl console enrol -t 600", "Choose a phrase");
    assert!(picture.shows(BANNER, Font::LARGE, "No phrase is enrolled") && !has_phrase(&picture));
    assert_eq!(finish(machine, &format!("{PHRASE}\n")).status, 0);
    machine.fails("grep -r walrus /var/lib/lull-console");
}

fn check_health(machine: &mut Machine) {
    assert_eq!(machine.ok("dmesg | grep -E 'WARNING:|BUG:|Oops|lent|loan|ERROR' || true"), "");
}

#[test]
fn prompts_serve_keys_tees_and_pals_and_show_linux_nothing() {
    let (state, host) = (tempfile::tempdir().unwrap(), host_files());
    let options = Options {
        state: Some(state.path().into()),
        add: vec![host.path().into(), fixture("scripts")],
        ..system("console")
    };
    let machine = &mut boot(&options);
    assert_eq!(machine.ok("lullctl log | grep denied; true"), "");
    let spies = spying::Spies::start(machine);
    scenarios!(machine, [
        enrol
            => spying::a_prompt_is_out_of_linuxs_reach
            => askers::a_token_says_what_the_user_saw
            => askers::tees_and_pals_are_named(host.path())
            => askers::bad_requests_show_nothing
            => keys::a_confirmed_key_signs_for_ssh
            => keys::a_pin_opens_its_key
            => waiting::a_prompt_holds_up_only_other_prompts
            => stops::a_prompt_ends_with_its_time_its_caller_or_its_console,
    ]);
    spies.check(machine);
    check_health(machine);

    keys::a_folder_in_ram_raises_no_counter(machine);
    keys::delete_one_key_and_lose_another(machine);
    keys::use_up_tries(machine);
    let written = machine.ok(&format!(
        "cd /var/lib; lullctl attest linux --nonce {NONCE} -o token && lullctl public-key >key && {OUTPUTS}"
    ));
    machine.guest.kill();
    let machine = &mut boot(&options);
    assert_eq!(machine.ok(OUTPUTS), written);
    keys::no_copy_of_those_keys_works(machine);
    keys::tries_and_the_phrase_outlast_a_power_cut(machine);

    waiting::a_prompt_ends_when_linux_suspends(machine);

    machine.ok("/etc/lull/supervise --stop phrase && /etc/lull/supervise --stop storage");
    machine.ok("until rmmod lull; do sleep 0.1; done; insmod /usr/lib/lull/lull.ko");
    answer(machine, "lullctl confirm Reloaded?", "Reloaded?", APPROVE);
    spying::type_ordinarily(machine);
    check_health(machine);
}

#[test]
#[ignore = "needs --full"]
fn phone_has_the_console_beside_its_sandboxes() {
    for gic in [2, 3] {
        let host = host_files();
        let add = vec![host.path().into()];
        let machine = &mut boot(&Options {
            system: Some("phone".into()),
            gic: Some(gic),
            add,
            ..Options::default()
        });
        machine.ok("for vm in wifi bluetooth usb; do lullctl wait $vm || exit; done");
        enrol(machine);
        askers::a_token_says_what_the_user_saw(machine);
        let secret = answer(
            machine,
            "printf 'secret Code?' | lullctl load /host/asker.pal",
            "Code?",
            "42\n",
        );
        assert_eq!(secret, b"42");
        spying::type_ordinarily(machine);
        check_health(machine);
    }
}
