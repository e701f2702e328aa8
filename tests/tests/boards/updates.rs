//! Updates on a Pi's card. QEMU has no GPU firmware, so the tool heeds `tryboot.txt` in its place.

use crate::pi_images::{small_image, volume};
use crate::{Volume, log_in, succeeds};
use lull::build::image::rpi4::CARD;
use lull::emulate::qemu::{Guest, Options};
use lull_bundle::trial::{IMAGE, TICKET, ticket};
use lull_system_tests::{Machine, PATIENCE, assert_contains, fixture, tool};

/// The bundle on `volume` as far as its table, which is quick to load and enough for its loader to speak.
fn cut_short(volume: &Volume) -> Vec<u8> {
    let bundle = volume.read("lull.img");
    bundle[..lull_bundle::table_offset(&bundle).unwrap() as usize + (16 << 10)].into()
}

/// Leaves on `volume` what `lullctl update` would, with such a bundle.
pub fn offer_a_cut_one(volume: &Volume) {
    volume.write(IMAGE, &cut_short(volume));
    volume.write(TICKET, &ticket(true));
}

#[test]
#[ignore = "needs --full"]
fn u_boots_script_tries_an_update_once() {
    let images = small_image(&["--firmware", "u-boot", "--uart", "pl011"]);
    let card = volume(images.path());
    offer_a_cut_one(&card);
    card.write("lull.img", &cut_short(&card));
    let mut guest =
        Guest::start(&Options { card: Some(images.path().join(CARD)), ..Options::default() })
            .unwrap();
    guest.wait_for_console("lull: boot failed: the bundle is truncated", PATIENCE).unwrap();
    assert_eq!(
        guest.console().matches("lull: the update failed: the bundle is truncated").count(),
        1
    );
}

#[test]
#[ignore = "needs --full"]
fn tryboot_starts_an_update_that_then_confirms_itself() {
    let images = small_image(&[]);
    let release = images.path().join("release");
    let manifest = std::fs::read_to_string(fixture("systems/echo.toml")).unwrap();
    let file = images.path().join("next.toml");
    let login = "[boot]\nsecurity-version = 2\n[login]\npassword-file = 'password.txt'";
    std::fs::write(&file, format!("{manifest}\n{login}")).unwrap();
    succeeds(
        tool().args(["build", "--board", "rpi4", "--system"]).arg(file).arg("--out").arg(&release),
    );

    let device = Options { card: Some(images.path().join(CARD)), ..Options::default() };
    let mut linux = Machine::boot(&Options { add: vec![release.clone()], ..device.clone() });
    linux.ok("lullctl update /host/lull.img");
    assert_contains(&linux.ok("lullctl update status"), "the next boot tries it");
    drop(linux);

    let mut guest = Guest::start(&Options { tryboot: true, ..device }).unwrap();
    log_in(&mut guest, images.path(), "Password: ");
    for text in ["this boot is a trial", "Confirmed security version 2"] {
        assert_contains(&guest.console(), text);
    }
    drop(guest);
    assert!(
        volume(images.path()).read("lull.img") == std::fs::read(release.join("lull.img")).unwrap()
    );
}
