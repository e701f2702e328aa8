//! The three files, as Debian's own tools see them.

use lull::Toolchain;
use lull::host::debian::Tools;
use lull::host::{files, process};
use lull_system_tests::assert_contains;
use std::process::Command;

#[test]
#[ignore = "needs --full"]
fn the_packages_follow_debians_policy_and_are_reproducible() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [debs, again] = folders.each_ref().map(|folder| {
        crate::package(folder.path(), &[]);
        files::list(folder.path())
    });
    assert_eq!(debs.len(), 3);
    for (one, other) in debs.iter().zip(&again) {
        assert!(files::read(one).unwrap() == files::read(other).unwrap(), "{one:?}");
    }

    let list = |deb| process::run(Command::new("dpkg-deb").arg("--contents").arg(deb)).unwrap();
    let listing: String = debs.iter().map(list).collect();
    for path in [
        "usr/include/lull.h",
        "usr/include/lull_pal.h",
        "usr/share/man/man1/lullctl-key-create.1.gz",
        "usr/share/bash-completion/completions/lullctl",
        "usr/lib/lull/lull.efi",
    ] {
        assert_contains(&listing, path);
    }

    // Lintian runs `file` with no environment, and skips its checks of programs if that knows none.
    let wrap_file = |tools: &Tools| {
        let (root, program) = (tools.root().display(), tools.program("file"));
        files::rename(&program, &tools.program("real-file"))?;
        let script = format!(
            "#!/bin/sh\nexec {root}/usr/bin/real-file -m {root}/usr/lib/file/magic.mgc \"$@\"\n"
        );
        files::write_script(&program, &script)
    };
    let tools = Toolchain::new()
        .unwrap()
        .debian()
        .tools_with("lintian-and-file", &["lintian"], wrap_file)
        .unwrap();
    let usr = tools.root().join("usr");
    let own = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let versioned = ["share/perl".into(), format!("{own}/perl"), format!("{own}/perl5")];
    let modules = versioned.iter().flat_map(|folder| files::list(&usr.join(folder)));
    let modules = modules.chain([usr.join("share/perl5"), usr.join(own).join("perl-base")]);
    let mut lintian = tools.command("perl");
    lintian.env("PERL5LIB", std::env::join_paths(modules).unwrap());
    lintian.env("LC_ALL", "C.UTF-8");
    lintian.arg(tools.program("lintian")).args(["--no-cfg", "--profile=debian", "--fail-on=error"]);
    // `man` does not run from the cache.
    let findings = process::run(lintian.arg("--suppress-tags=groff-message").args(&debs)).unwrap();
    println!("{findings}");
    assert!(!findings.contains("executable-not-elf"), "{findings}");
}
