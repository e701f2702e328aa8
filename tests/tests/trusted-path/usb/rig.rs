//! The main machine, and a user at the proxy.

use std::path::Path;

use lull::Toolchain;
use lull::build::cross::{Build, Target};
use lull::commands::usb::{Desk, QUESTION};
use lull::emulate::peers::usb_proxy::{self, READY};
use lull::emulate::qemu::{Options, Output};
use lull_system_tests::{Machine, PATIENCE, tool};

pub struct Rig {
    pub linux: Machine,
    pub desk: Desk,
}

impl Rig {
    /// Linux also gets `meddler`, and a proxy with credentials from a verifier of its own.
    pub fn boot(mut options: Options) -> Self {
        let host = tempfile::tempdir().unwrap();
        install(host.path(), &["meddler", "lull-usb-proxy"]);
        let run = |line: &str| run_tool(host.path(), line);
        run("keygen own-signer.pem");
        run("usb init own-verifier --signing-key own-signer.pem");
        let key = run("keygen own-proxy.pem");
        let certificate = run(&format!("usb certify own-verifier emulated --key {key}"));
        std::fs::write(host.path().join("own-certificate.pem"), certificate).unwrap();
        options.add.push(host.path().into());

        let mut linux = Machine::boot(&options);
        let proxy = linux.guest.peer(usb_proxy::NAME).unwrap().id();
        let mut rig =
            Self { linux, desk: Desk::open(format!("/proc/{proxy}/cwd").as_ref()).unwrap() };
        rig.see(READY);
        rig
    }

    /// Starts `lullctl relay` with these `arguments`.
    pub fn start(&mut self, arguments: &str) {
        self.linux.ok(&format!(
            "rm -f /tmp/status; (lullctl relay {arguments} >/tmp/out 2>/tmp/error; \
             echo $? >/tmp/ended; mv /tmp/ended /tmp/status) >/dev/null 2>&1 &"
        ));
    }

    /// The same, through the meddler.
    pub fn start_meddled(&mut self, arguments: &str, direction: &str, action: &str) {
        self.linux.ok(&format!(
            "while pidof meddler; do sleep 0.05; done; rm -f /tmp/meddle /tmp/meddler.log; \
             /host/meddler 4000 {direction} {action} >/tmp/meddler.log 2>&1 & \
             until grep -qs listening /tmp/meddler.log; do sleep 0.05; done"
        ));
        self.start(&format!("{arguments} --proxy localhost:4000"));
    }

    /// Waits for the proxy to print `text`, and returns what it has printed since the last wait.
    #[track_caller]
    pub fn see(&mut self, text: &str) -> String {
        self.desk.read_until(text, PATIENCE / 5).unwrap_or_else(|error| {
            panic!("{error:?}\nThe relay said: {}", self.linux.run("cat /tmp/error").text())
        })
    }

    /// Answers the proxy's question, and returns it.
    #[track_caller]
    pub fn answer(&mut self, line: &str) -> String {
        let question = self.see(QUESTION);
        self.desk.answer(line).unwrap();
        question
    }

    /// Types `line` once the TEE has asked for it with `request`.
    #[track_caller]
    pub fn enter(&mut self, request: &str, line: &str) {
        self.see(&format!("The TEE says: {request}"));
        self.desk.type_text(&format!("{line}\n")).unwrap();
    }

    /// Waits for the relay to end.
    pub fn outcome(&mut self) -> Output {
        self.linux.run(
            "until [ -e /tmp/status ]; do sleep 0.05; done; \
             cat /tmp/out; cat /tmp/error >&2; read -r status </tmp/status; exit $status",
        )
    }

    /// Waits for the relay to succeed, and returns its output.
    #[track_caller]
    pub fn output(&mut self) -> String {
        let outcome = self.outcome();
        assert_eq!(outcome.status, 0, "{outcome:?}");
        outcome.text().trim_end().to_owned()
    }

    /// Waits for the relay to fail with exactly this `message`, and no output.
    #[track_caller]
    pub fn expect_error(&mut self, message: &str) {
        let outcome = self.outcome();
        let expected = (1, String::new(), format!("error: {message}\n"));
        assert_eq!((outcome.status, outcome.text(), outcome.error_text()), expected);
    }

    /// All that the meddler passed on in `direction`.
    pub fn relayed(&mut self, direction: &str) -> Vec<u8> {
        let wait = "while pidof meddler >/dev/null; do sleep 0.05; done";
        self.linux.run(&format!("{wait}; cat /tmp/{direction}")).stdout
    }
}

/// Builds Linux programs into `folder`.
pub fn install(folder: &Path, programs: &[&str]) {
    let toolchain = Toolchain::new().unwrap();
    for program in programs {
        let build = Build::package(program, Target::Linux);
        toolchain.build_stripped(&build, &folder.join(program)).unwrap();
    }
}

/// Runs the host tool in `folder`, and returns what it printed.
#[track_caller]
pub fn run_tool(folder: &Path, line: &str) -> String {
    let output = tool().current_dir(folder).args(line.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
