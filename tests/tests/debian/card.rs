//! Debian as a Pi's card, on QEMU's `raspi4b`.

use crate::LONG;
use lull::build::image::login::PASSWORD_FILE;
use lull::emulate::qemu::{Guest, Options};
use lull::host::{files, process};
use lull_system_tests::{assert_contains, tool};
use std::fs::File;

#[test]
#[ignore = "needs --full"]
fn a_pis_card_boots_debian_on_lull_and_its_root_grows() {
    let folder = tempfile::tempdir().unwrap();
    let mut image = tool();
    process::run(
        image.args(["image", "--board", "rpi4", "--system", "debian", "--out"]).arg(folder.path()),
    )
    .unwrap();
    let card = folder.path().join("card");
    File::create(&card).unwrap().set_len(4 << 30).unwrap();
    let mut flash = tool();
    flash.arg("flash").arg(folder.path()).arg("--yes").arg("--device").arg(&card);
    process::run(&mut flash).unwrap();
    assert_contains(&format!("{:?}", process::run(&mut flash).unwrap_err()), "holds a Debian");

    let mut guest = Guest::start(&Options { card: Some(card), ..Options::default() }).unwrap();
    let password = files::read_text(&folder.path().join(PASSWORD_FILE)).unwrap();
    for (prompt, answer) in [
        ("debian login: ", "root\n"),
        ("Password: ", &password),
        (
            "root@debian:",
            "systemctl is-system-running --wait; systemctl --failed; echo answered | lullctl call echo\n",
        ),
        (
            "\nanswered\n",
            "lullctl key create mine && echo kept | notebook put note && notebook get note\n",
        ),
        (
            "\nkept\n",
            "echo GiB $(($(findmnt -nbo SIZE /) >> 30)) $(findmnt -no FSTYPE -T /var/lib/optee) && poweroff\n",
        ),
    ] {
        guest.wait_for_console(prompt, LONG).unwrap_or_else(|error| panic!("{error:?}"));
        guest.type_text(answer).unwrap();
    }
    guest.wait_for_exit(LONG).unwrap();
    for text in ["U-Boot 20", "on its boot medium", "running\n", "GiB 3 ext4"] {
        assert_contains(&guest.console(), text);
    }
}
