//! The tool takes files as people save them, and names what is wrong with the rest.

use std::fs::{self, File};
use std::path::Path;

use lull::Toolchain;
use lull_system_tests::verifier::NONCE;
use lull_system_tests::{assert_contains, tool};

const MANIFEST: &str = "version = 1\n[tee.echo]\nbuiltin = 'echo'\n";

/// Runs the tool in `folder`, and returns whether it succeeded and all that it printed.
fn run(folder: &Path, arguments: &str) -> (bool, String) {
    let output = tool().current_dir(folder).args(arguments.split(' ')).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn utf_16_is_read_a_huge_file_is_not_and_no_name_drives_the_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let public = run(folder, "keygen key.pem").1[..64].to_owned();
    let private = fs::read_to_string(folder.join("key.pem")).unwrap();
    for (name, text) in [("key.pem", &*private), ("public.txt", &public), ("lull.toml", MANIFEST)] {
        let saved = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
        fs::write(
            folder.join(name),
            saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        )
        .unwrap();
    }
    assert_contains(&run(folder, "check lull.toml --signing-key key.pem").1, &public);

    File::create(folder.join("huge")).unwrap().set_len(1 << 40).unwrap();
    File::create(folder.join("token")).unwrap();
    let verify = format!("verify token --key public.txt --nonce {NONCE} --bundle");
    for command in [&verify, "check", "check lull.toml --signing-key", "qemu --bundle", "symbolize"]
    {
        let (succeeded, said) = run(folder, &format!("{command} huge"));
        assert!(
            !succeeded && (said.contains("larger than") || said.contains("more than")),
            "{said}"
        );
    }

    let name = "a\x1b[2J\u{202e}";
    fs::write(folder.join(name), "text").unwrap();
    for command in
        [&verify, "check", "check --memory", "check --cpus", "qemu --bundle", "pal", "test"]
    {
        let (succeeded, said) = run(folder, &format!("{command} {name}"));
        assert!(!succeeded && !said.contains(['\x1b', '\u{202e}']), "{said:?}");
    }
}

#[test]
fn the_loader_refuses_a_kernel_whose_pages_the_core_lacks() {
    const FLAGS: usize = 24;
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut kernel = fs::read(Toolchain::new().unwrap().kernel().unwrap().image).unwrap();
    kernel[FLAGS] = kernel[FLAGS] & !0b110 | 0b100;
    fs::write(folder.join("Image"), kernel).unwrap();
    fs::write(folder.join("lull.toml"), "version = 1\nlinux.kernel = 'Image'\nmachine.cpu = 'max'")
        .unwrap();
    assert!(run(folder, "check lull.toml --save-bundle saved").0);
    let (_, said) = run(folder, "qemu --bundle saved --cpu cortex-a53 --fresh --timeout 300");
    assert_contains(&said, "uses 16 KiB pages, which this core lacks");
}
