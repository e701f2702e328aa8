//! The host tool, run as a user runs it.

use lull::emulate::qemu::{Guest, Options};
use lull_system_tests::{PATIENCE, assert_contains, fixture, system, tool};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Output, Stdio};

const LIMIT: [&str; 2] = ["--timeout", "900"];

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn qemu() -> Command {
    let mut command = tool();
    command.arg("qemu").args(LIMIT);
    command
}

fn rogue_system() -> Command {
    let mut command = qemu();
    command.arg("--system").arg(fixture("systems/rogue.toml"));
    command
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}\n{}", text(&stderr));
    text(&stdout)
}

#[test]
fn run_passes_on_exactly_the_output_and_the_status() {
    let command =
        r"printf 'a\r\n\0\377' | lullctl call echo; echo noise >/dev/kmsg; echo oops >&2; exit 7";
    let output = rogue_system().args(["--run", command]).output().unwrap();
    assert_eq!(output.stdout, b"a\r\n\0\xff");
    assert_contains(&text(&output.stderr), "oops");
    assert_eq!(output.status.code(), Some(7));
}

#[test]
fn a_native_boot_has_no_hypervisor() {
    let output =
        rogue_system().args(["--native", "--run", "uname -m; lullctl list"]).output().unwrap();
    assert_eq!(text(&output.stdout), "aarch64\n");
    assert_contains(&text(&output.stderr), "Lull");
    assert_eq!(output.status.code(), Some(1));
}

#[test]
#[ignore = "needs --full"]
fn a_new_tee_outside_the_checkout_answers_beside_a_debian_package() {
    let folder = tempfile::Builder::new().prefix("my tees").tempdir().unwrap();
    succeeds(tool().args(["new-tee", "greeter"]).current_dir(&folder));
    let manifest = folder.path().join("greeter/lull.toml");
    let mut file = std::fs::File::options().append(true).open(&manifest).unwrap();
    writeln!(file, "[linux]\npackages = [\"hello\"]").unwrap();

    assert_contains(&succeeds(tool().arg("check").arg(&manifest)), "greeter");
    let reply = succeeds(
        qemu().arg("--system").arg(&manifest).args(["--run", "hello | lullctl call greeter"]),
    );
    assert_eq!(reply, "hello, Hello, world!\n");
}

#[test]
fn the_loader_names_why_it_cannot_boot() {
    let cases = [
        (["-m", "192M"], "boot failed: Linux is left with"),
        (["-smp", "17"], "boot failed: the machine has 17 cores"),
        (["-machine", "virtualization=off"], "boot failed: the firmware did not start Lull at EL2"),
    ];
    for (arguments, reason) in cases {
        let output = rogue_system().args(["--run", "true", "--"]).args(arguments).output().unwrap();
        assert!(!output.status.success());
        assert_contains(&text(&output.stderr), reason);
    }
}

#[test]
fn a_run_that_outlasts_its_timeout_is_stopped() {
    let mut qemu = tool();
    qemu.args(["qemu", "--timeout", "0.5", "--run", "sleep 1000", "--system"]);
    let output = qemu.arg(fixture("systems/rogue.toml")).output().unwrap();
    assert_eq!(output.status.code(), Some(124), "{}", text(&output.stderr));
}

#[test]
fn a_debugger_starts_the_machine_and_qemu_dies_with_the_tool() {
    let mut qemu = rogue_system();
    qemu.arg("--gdb").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = qemu.spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let hint = notes.find(|line| line.contains("target remote")).unwrap();
    let address = hint.split_once("target remote ").unwrap().1.split('\'').next().unwrap();
    let mut debugger = TcpStream::connect(address).unwrap();
    debugger.set_read_timeout(Some(PATIENCE)).unwrap();

    // GDB's request for the registers. The PC follows x0-x30 and SP, and is still at reset.
    debugger.write_all(b"$g#67").unwrap();
    let mut reply = Vec::new();
    BufReader::new(&debugger).read_until(b'#', &mut reply).unwrap();
    let registers = text(&reply).split_once('$').unwrap().1.to_owned();
    let pc = u64::from_str_radix(&registers[32 * 16..][..16], 16).unwrap().swap_bytes();
    assert_eq!(pc, 0x4000_0000);

    debugger.write_all(b"+$c#63").unwrap();
    let mut screen = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(screen.any(|line| line.contains("for the hypervisor")));

    child.kill().unwrap();
    child.wait().unwrap();
    // Only QEMU's end closes this socket.
    let end = debugger.read_to_end(&mut reply).map_err(|error| error.kind());
    assert!(matches!(end, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
}

#[test]
#[ignore = "needs --full"]
fn a_users_own_kernel_and_initrd_reach_a_tee() {
    let folder = tempfile::tempdir().unwrap();
    let stock = Guest::start(&system("rogue")).unwrap();
    std::fs::copy(&stock.system().kernel, folder.path().join("Image")).unwrap();
    std::fs::copy(&stock.system().initrd, folder.path().join("initrd")).unwrap();
    drop(stock);
    let manifest = folder.path().join("lull.toml");
    let linux = "[linux]\nkernel = 'Image'\ninitrd = 'initrd'";
    std::fs::write(&manifest, format!("version = 1\n{linux}\n[tee.own]\nbuiltin = 'echo'"))
        .unwrap();

    let mut guest =
        Guest::start(&Options { system: Some(manifest), ..Options::default() }).unwrap();
    guest.wait_for_console("root@", PATIENCE).unwrap();
    guest.type_text("echo answer-$((6 * 7)) | lullctl call own\n").unwrap();
    guest.wait_for_console("answer-42", PATIENCE).unwrap();
}
