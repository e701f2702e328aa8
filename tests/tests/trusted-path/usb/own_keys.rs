//! A signer, a verifier and a proxy that the user has set up, as the manual says.

use std::fs;

use lull::emulate::qemu::{DeviceSecret, Options};
use lull_system_tests::{Machine, assert_contains, system};

use super::rig::{install, run_tool};

/// The proxy and the verifier run in the main Linux, which has no USB device to lend.
#[test]
#[ignore = "needs --full"]
fn usb_channel_follows_the_signer_and_the_verifiers_list() {
    let [host, programs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let run = |line: &str| run_tool(host.path(), line);
    install(programs.path(), &["lull-usb-proxy", "lull-usb-verifier"]);
    run("keygen signer.pem");
    let mut linux = Machine::boot(&Options {
        device_secret: Some(DeviceSecret::Development),
        signing_key: Some(host.path().join("signer.pem")),
        save_bundle: Some(host.path().join("system.bin")),
        add: vec![programs.path().into()],
        ..system("usb-channel")
    });
    fs::write(host.path().join("device.pem"), linux.ok("lullctl public-key")).unwrap();
    let send = |linux: &mut Machine, name: &str| {
        let text = fs::read_to_string(host.path().join(name)).unwrap();
        linux.ok(&format!("mkdir -p /tmp/verifier; cat >/tmp/{name} <<'END'\n{text}END"));
    };

    let key = run("keygen proxy.pem");
    run("usb init development --signing-key development");
    run("usb init verifier --signing-key signer.pem");
    send(&mut linux, "proxy.pem");
    for (folder, port) in [("development", 4000), ("verifier", 4001)] {
        let certificate = run(&format!("usb certify {folder} desk --key {key}"));
        fs::write(host.path().join(format!("{folder}.pem")), certificate).unwrap();
        send(&mut linux, &format!("{folder}.pem"));
        let files = format!("--key /tmp/proxy.pem --certificate /tmp/{folder}.pem");
        start(&mut linux, &format!("lull-usb-proxy {files}"), port);
    }
    send(&mut linux, "verifier/key.pem");
    send(&mut linux, "verifier/allowed.txt");
    start(&mut linux, "lull-usb-verifier /tmp/verifier", 4002);

    let relay = "lullctl relay usb-login sector 0 --verifier localhost:4002 --proxy localhost";
    assert_contains(&linux.fails(&format!("{relay}:4000")), "uncertified proxy");
    let device = "usb allow-device verifier mine --key device.pem";
    for (change, outcome) in [
        ("usb allow-tee verifier stranger --bundle system.bin", "unknown device"),
        (device, "unknown TEE"),
        ("usb allow-tee verifier usb-login --bundle system.bin", "weak device"),
        // The proxy says this in a record, so the handshake has succeeded.
        (&format!("{device} --tolerate development-secret"), "no such device"),
        ("usb revoke verifier proxy desk", "revoked proxy"),
    ] {
        run(change);
        send(&mut linux, "verifier/allowed.txt");
        assert_contains(&linux.fails(&format!("{relay}:4001")), outcome);
    }
}

fn start(linux: &mut Machine, command: &str, port: u16) {
    linux.ok(&format!(
        "/host/{command} --listen 127.0.0.1:{port} >/tmp/{port}.log 2>&1 & \
         until grep -qs listening /tmp/{port}.log; do kill -0 $! || exit; sleep 0.05; done"
    ));
}
