//! The rules of the tree. CONTRIBUTING.md and each folder's README give them in words.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lull::host::{files, process, workspace};
use serde_json::Value;

/// Each folder, and where the crates that its own are built from may lie.
const RULES: [(&str, &[&str]); 6] = [
    ("crates", &["crates"]),
    ("hyp", &["crates", "hyp"]),
    ("tee-vms", &["crates", "tee-vms", "hyp/boards"]),
    ("guest-linux", &["crates", "guest-linux"]),
    ("xtask", &["crates", "hyp", "tee-vms", "guest-linux", "xtask"]),
    ("tests", &[""]),
];
/// The tool's groups of modules. Each may use those before it.
const GROUPS: [&str; 4] = ["host", "build", "emulate", "commands"];

fn packages() -> Vec<(PathBuf, Value)> {
    let listing = ["metadata", "--no-deps", "--format-version=1"];
    let metadata: Value =
        serde_json::from_str(&process::run(workspace::cargo().args(listing)).unwrap()).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages.map(|package| (in_tree(&package["manifest_path"]), package.clone())).collect()
}

fn in_tree(path: &Value) -> PathBuf {
    Path::new(path.as_str().unwrap()).strip_prefix(workspace::root()).unwrap().into()
}

#[test]
fn each_crate_is_built_only_from_what_its_folder_allows() {
    for (file, package) in packages() {
        let (folder, allowed) = RULES.iter().find(|(folder, _)| file.starts_with(folder)).unwrap();
        assert!(workspace::root().join(folder).join("README.md").is_file(), "{folder}");
        for dependency in package["dependencies"].as_array().unwrap() {
            // Tests of a crate may use any other, but those of crates/ go wherever a user copies it.
            let is_free = dependency["kind"] == "dev" && *folder != "crates";
            if !dependency["path"].is_null() && !is_free {
                let used = in_tree(&dependency["path"]);
                assert!(allowed.iter().any(|it| used.starts_with(it)), "{file:?} uses {used:?}");
            }
        }
    }
}

#[test]
fn only_the_workspace_names_a_dependencys_version_or_path() {
    for (file, _) in packages() {
        let text = files::read_text(&workspace::root().join(&file)).unwrap();
        for table in text
            .split("\n[")
            .filter(|table| table.lines().next().unwrap().ends_with("dependencies]"))
        {
            for line in
                table.lines().skip(1).filter(|line| line.contains(" = ") && !line.starts_with('#'))
            {
                assert!(line.contains("workspace = true"), "{file:?}: {line}");
            }
        }
    }
}

/// The modules `depth` levels below `source`, and which of the others each one's code names.
fn imports(source: &Path, depth: usize) -> BTreeMap<String, BTreeSet<String>> {
    let mut texts = BTreeMap::<String, String>::new();
    for entry in files::walk(source).unwrap() {
        let path = entry.path().strip_prefix(source).unwrap();
        if path.extension().is_some_and(|it| it == "rs") && !files::name(path).ends_with("tests.rs")
        {
            let parts: Vec<_> =
                path.with_extension("").iter().map(|it| it.display().to_string()).collect();
            let text = files::read_text(entry.path()).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: String = code.filter(|line| !line.trim_start().starts_with("//")).collect();
            *texts.entry(parts[..depth.min(parts.len())].join("::")).or_default() += &code;
        }
    }
    let names = |text: &str, module: &str| {
        let (group, name) = module
            .rsplit_once("::")
            .map_or((String::new(), module), |(group, name)| (format!("{group}::"), name));
        text.split(&format!("crate::{group}")).skip(1).any(|rest| {
            let listed = rest.strip_prefix('{').map_or(rest.split(',').take(1), |list| {
                list.split(';').next().unwrap().split(',').take(usize::MAX)
            });
            let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
            listed.into_iter().any(|item| item.trim().split(|it| !is_word(it)).next() == Some(name))
        })
    };
    let used = |(user, text): (&String, &String)| {
        let others = texts.keys().filter(|other| *other != user && names(text, other));
        (user.clone(), others.cloned().collect())
    };
    texts.iter().map(used).collect()
}

#[test]
fn the_tools_groups_form_a_line() {
    let imports = imports(&workspace::root().join("xtask/src"), 1);
    assert!(imports["commands"].contains("emulate"));
    for (place, group) in GROUPS.into_iter().enumerate() {
        assert!(GROUPS[place..].iter().all(|later| !imports[group].contains(*later)), "{group}");
    }
    assert_eq!(imports.len(), GROUPS.len() + ["lib", "main"].len());
}

#[test]
fn no_modules_of_the_tool_or_the_manifest_import_each_other_in_a_circle() {
    for (source, depth) in [("xtask/src", 2), ("xtask/manifest/src", 1)] {
        let mut left = imports(&workspace::root().join(source), depth);
        assert!(left.values().any(|used| used.len() > 3));
        while let Some(leaf) =
            left.keys().find(|it| left[*it].iter().all(|used| !left.contains_key(used)))
        {
            left.remove(&leaf.clone());
        }
        assert!(left.is_empty(), "these lead into a circle: {left:#?}");
    }
}
