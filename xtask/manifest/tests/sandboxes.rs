//! A sandbox's folder.

use std::fs;

use lull_boards::{HIKEY, RPI4};
use lull_manifest::{Emulated, Error, Manifest, Sandbox};
use lull_sandbox_protocol::Passed;

const VERSION_1: &str = include_str!("fixtures/sandbox-1/sandbox.toml");

fn load(name: &str, declaration: &[u8]) -> Result<Sandbox, Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join(name)).unwrap();
    fs::write(folder.path().join(name).join("sandbox.toml"), declaration).unwrap();
    let vm = format!("kind = 'linux'\nsandbox = './{name}'\ndevices = ['uart1']");
    fs::write(folder.path().join("lull.toml"), format!("version = 1\n[tee.a]\n{vm}")).unwrap();
    let manifest = Manifest::load(&folder.path().join("lull.toml"))?;
    Ok(manifest.tees[0].linux_vm().unwrap().sandbox.clone().unwrap())
}

#[test]
fn version_1_reads_however_it_is_saved() {
    for text in [VERSION_1.into(), format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"))] {
        let sandbox = load("modem", text.as_bytes()).unwrap();
        assert_eq!((&*sandbox.name, &sandbox.passes[..]), ("modem", &[Passed::Network][..]));
        assert_eq!(sandbox.emulate, Some(Emulated::AccessPoint));
        assert_eq!(sandbox.parts(&HIKEY).modules, ["cdc_mbim"]);
        assert_eq!(sandbox.parts(&RPI4).modules, ["cdc_mbim", "dwc2"]);
        assert_eq!(sandbox.parts(&RPI4).keep, ["/usr/bin/mbimcli"]);
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (text, place, message) in [
        ("", "1:1", "sandbox.toml has no `version`"),
        ("version = 2\nnew = 1", "1:11", "has version 2"),
        ("version = 1\npasses = ['disk']", "2:11", "unknown thing to pass `disk`"),
        ("version = 1\nkeep = ['/usr/../../etc']", "2:9", "needs a path in the packages"),
        ("version = 1\n[board.rpi6]", "2:8", "unknown key `rpi6`"),
    ] {
        let error = load("modem", text.as_bytes()).unwrap_err();
        assert!(error.place().unwrap().ends_with(&format!("sandbox.toml:{place}")), "{error}");
        assert!(error.message().contains(message), "{error}");
    }
    assert!(load("wifi", b"version = 1").unwrap_err().message().contains("cannot be called"));
}

#[test]
fn each_shipped_one_passes_something() {
    assert_eq!(Sandbox::shipped().filter(|sandbox| !sandbox.passes.is_empty()).count(), 3);
}
