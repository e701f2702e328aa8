//! Gets a key's passphrase, or a token's PIN. An error continues the sentence "the key ...".

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

/// It names a file, since every program that a build starts could read the variable itself.
const VARIABLE: &str = "LULL_PASSPHRASE_FILE";
const LONGEST_FILE: u64 = 4096;

/// That of `what`, which the user is asked for once in a run.
pub(super) fn of(what: &str) -> Result<String, String> {
    static KNOWN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().expect("nothing panics under it");
    if !known.contains_key(what) {
        known.insert(what.into(), get(&format!("Passphrase or PIN of {what}: "))?);
    }
    Ok(known[what].clone())
}

/// One for a new key.
pub fn new() -> Result<String, String> {
    match [get("New passphrase: ")?, get("The same again: ")?] {
        [first, _] if first.is_empty() => Err("needs a passphrase that is not empty".into()),
        [first, second] if first == second => Ok(first),
        _ => Err("was given two passphrases that differ".into()),
    }
}

fn get(prompt: &str) -> Result<String, String> {
    let Some(file) = std::env::var_os(VARIABLE) else {
        let typed = crate::host::progress::suspend(|| rpassword::prompt_password(prompt));
        return typed.map_err(|_| {
            format!("needs a passphrase or a PIN: use a terminal, or name its file in {VARIABLE}")
        });
    };
    let text = lull_text::read_text(Path::new(&file), LONGEST_FILE);
    let text = text.map_err(|cause| format!("needs {file:?}, which cannot be read: {cause}"))?;
    Ok(text.lines().next().unwrap_or_default().into())
}
