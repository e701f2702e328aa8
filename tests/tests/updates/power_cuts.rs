//! The power fails while an update is installed, tried and confirmed.

use std::time::{Duration, Instant};

use lull::build::firmware::Firmware;
use lull_system_tests::{Machine, PATIENCE};

use crate::{Product, SIGN, status, versions};

const CUTS: usize = 50;

/// Starts `command`, and cuts the power after `delay`.
fn cut_during(mut linux: Machine, command: &str, delay: Duration) {
    linux.ok(&format!("{command} >/dev/null 2>&1 &"));
    std::thread::sleep(delay);
    linux.guest.kill();
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

#[test]
#[ignore = "needs --full"]
fn the_device_always_boots_with_its_keys() {
    const INSTALL: &str = "lullctl update /share/next";
    const CONFIRM: &str = "lullctl update confirm";
    let (product, mut linux) = Product::ship(Firmware::UBoot);
    let (key, mut random) = (linux.ok("lullctl public-key"), fastrand::Rng::with_seed(1));
    let release = |version| product.release(version, |it| it.trial.is_manual = true);
    let reboot = |linux: &mut Machine| linux.guest.reboot(PATIENCE).unwrap();

    // The cuts are spread over the time that each step takes on this host.
    release(2);
    let installing = timed(|| drop(linux.ok(INSTALL)));
    let trying = timed(|| reboot(&mut linux));
    let confirming = timed(|| drop(linux.ok(CONFIRM)));

    let (mut settled, mut outcomes) = (2, std::collections::BTreeMap::<_, u32>::new());
    for cut in 0..CUTS {
        release(settled + 1);
        let step = ["install", "try", "install", "confirm", "confirm"][cut % 5];
        if step != "install" && status(&mut linux)["update_state"] != "running" {
            linux.ok(INSTALL);
            if step == "confirm" {
                reboot(&mut linux);
            }
        }
        let (command, time) = match step {
            "install" => (INSTALL, installing),
            "try" => ("reboot -f", trying),
            _ => (CONFIRM, confirming),
        };
        // An installation first only reads.
        let phase = if step == "install" { 0.3 + 0.8 * random.f64() } else { 1.1 * random.f64() };
        cut_during(linux, command, time.mul_f64(phase));

        linux = Machine::boot(&product.device);
        assert_eq!(linux.ok(&format!("{SIGN} && lullctl public-key")), key, "cut {cut}");
        let [running, permanent, confirmed] = versions(&mut linux);
        let is_sound = confirmed <= permanent && permanent <= running && running <= settled + 1;
        assert!(is_sound && permanent >= settled, "cut {cut}: {}", status(&mut linux));
        *outcomes.entry((step, running - settled, permanent - settled)).or_default() += 1;
        settled = permanent;
    }
    println!("step, and by how much the running and the permanent version rose: {outcomes:?}");

    product.try_out(&mut linux, settled + 2, |_| ());
    assert_eq!(versions(&mut linux), [settled + 2; 3]);
    linux.ok("fsck.fat -n $(readlink /run/lull-boot-medium)");
}
