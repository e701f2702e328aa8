use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use super::*;

/// Holds `a network`.
const VERSION_1: &[u8] = b"LULLDATA\x01\0\0\0\xdd\xbb\x8f\xa9a network";

/// A store whose VM has read a file of `bytes`, and that file's path.
fn holding(bytes: &[u8]) -> (Store, PathBuf, TempDir) {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("lull/vm/data");
    let mut store = Store::new(path.parent().unwrap().into());
    if !bytes.is_empty() {
        fs::create_dir_all(&store.folder).unwrap();
        fs::write(&path, bytes).unwrap();
    }
    assert_eq!(store.read().unwrap(), bytes);
    (store, path, root)
}

fn save(store: &mut Store, bytes: &[u8], now: Instant) -> Option<Result<(), String>> {
    store.replace(bytes.into());
    store.save(now)
}

#[track_caller]
fn refusal(store: &mut Store) -> String {
    save(store, b"mine", Instant::now()).unwrap().unwrap_err()
}

#[test]
fn a_burst_of_users_changes_is_written_at_once_for_root_alone() {
    let ((mut store, path, _root), now) = (holding(b""), Instant::now());
    for number in 1..=40 {
        store.expect_a_users_change();
        assert_eq!(save(&mut store, &[number], now), Some(Ok(())));
        assert_eq!(fs::read(&path).unwrap(), [number]);
    }
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_flood_is_cut_to_a_few_writes_and_only_those_are_confirmed() {
    let ((mut store, path, _root), now) = (holding(b""), Instant::now());
    let confirmed = (1..=200).filter(|&number| save(&mut store, &[number], now).is_some());
    assert_eq!((confirmed.last(), fs::read(&path).unwrap()), (Some(16), vec![16]));
    assert_eq!(store.save(store.deadline(now).unwrap()), Some(Ok(())));
    assert_eq!((store.deadline(now), fs::read(&path).unwrap()), (None, vec![200]));
}

#[test]
fn a_failed_write_is_reported_and_the_old_file_stays() {
    let (mut store, path, _root) = holding(VERSION_1);
    let obstacle = store.folder.join(lull_durable::UNFINISHED);
    fs::create_dir(&obstacle).unwrap();
    assert!(refusal(&mut store).contains("cannot write"));
    fs::remove_dir(obstacle).unwrap();
    assert_eq!(fs::read(&path).unwrap(), VERSION_1);
    assert_eq!(store.deadline(Instant::now()), None);
    assert_eq!(save(&mut store, b"later", Instant::now()), Some(Ok(())));
}

#[test]
fn a_file_that_the_vm_has_not_seen_is_never_replaced() {
    let (mut store, path, _root) = holding(b"old");
    fs::write(&path, b"a backup").unwrap();
    assert!(refusal(&mut store).contains("has changed since the VM read it"));
    assert_eq!(fs::read(&path).unwrap(), b"a backup");

    fs::write(&path, [1; MAX_FILE + 1]).unwrap();
    assert_eq!(store.read(), Err("file too large".into()));
    assert!(refusal(&mut store).contains("too large"));
    fs::write(&path, b"old").unwrap();
    assert!(refusal(&mut store).contains("has changed"));
}

#[test]
fn nothing_is_written_to_what_lay_under_an_unmounted_disk() {
    let (mut store, path, _root) = holding(b"");
    store.known.as_mut().unwrap().file_system = Some(fs::metadata("/proc").unwrap().dev());
    assert!(refusal(&mut store).contains("its disk has changed"));
    assert!(!path.exists());
}

#[test]
fn no_plain_copy_outlasts_the_first_write_but_a_users_backup() {
    let (mut store, path, _root) = holding(VERSION_1);
    fs::write(path.with_extension("new"), VERSION_1).unwrap();
    let blocks = File::open(&path).unwrap();
    assert_eq!(save(&mut store, b"sealed", Instant::now()), Some(Ok(())));
    assert_eq!(io::read_to_string(blocks).unwrap(), "\0".repeat(VERSION_1.len()));
    assert_eq!(fs::read_dir(&store.folder).unwrap().count(), 1);

    let (mut store, path, root) = holding(VERSION_1);
    fs::hard_link(path, root.path().join("backup")).unwrap();
    assert_eq!(save(&mut store, b"sealed", Instant::now()), Some(Ok(())));
    assert_eq!(fs::read(root.path().join("backup")).unwrap(), VERSION_1);
}
