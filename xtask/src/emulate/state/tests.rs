use std::fs;
use std::io::Read;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;

use miette::bail;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::host::{files, workspace};

const FILES: [&str; 4] = ["device-secret", "disk.img", "flash.img", "format"];

/// As much of a disk as the host reads. The system tests use real ones.
fn write_superblock(image: &Path, uuid: Uuid) -> Result<()> {
    let mut start = vec![0; 2048];
    start[disk::MAGIC_OFFSET..][..2].copy_from_slice(&disk::MAGIC);
    start[disk::UUID_OFFSET..][..16].copy_from_slice(uuid.as_bytes());
    files::write(image, start)
}

pub(super) fn open(path: &Path) -> Result<State> {
    State::open_with(path, write_superblock)
}

pub(super) fn complete_folder() -> TempDir {
    let folder = tempdir().unwrap();
    open(folder.path()).unwrap();
    folder
}

/// Each file's name, size and start.
pub(super) fn contents(folder: &Path) -> Vec<(String, (u64, Vec<u8>))> {
    let start = |path: &Path| -> std::io::Result<_> {
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(1 << 16).read_to_end(&mut bytes)?;
        Ok((path.metadata()?.len(), bytes))
    };
    let read = |path: PathBuf| (files::name(&path), start(&path).unwrap_or_default());
    files::list(folder).into_iter().map(read).collect()
}

fn names(folder: &Path) -> Vec<String> {
    contents(folder).into_iter().map(|(name, _)| name).collect()
}

#[track_caller]
fn assert_refused_untouched(folder: &Path, reason: &str) {
    let before = contents(folder);
    let error = open(folder).unwrap_err();
    assert!(error.to_string().contains(reason), "{error}");
    assert!(error.help().is_some(), "{error}");
    assert_eq!(contents(folder), before);
}

#[test]
fn a_new_folder_is_private_and_has_a_secret_of_its_own() {
    let parent = tempdir().unwrap();
    let [one, two] = ["one", "deep/two"].map(|name| parent.path().join(name));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    for folder in [&one, &two] {
        open(folder).unwrap();
        assert_eq!(names(folder), FILES);
        assert_eq!(mode(folder), 0o700);
        assert_eq!(mode(&folder.join(secret::NAME)), 0o600);
        assert_eq!(mode(&folder.join(disk::NAME)), 0o600);
    }
    let [one, two] = [one, two].map(|folder| fs::read(folder.join(secret::NAME)).unwrap());
    assert_eq!(one.len(), 32);
    assert_ne!(one, two);
}

pub(super) fn fixture(path: &str) -> PathBuf {
    workspace::root().join("xtask/src/emulate/state/fixtures").join(path)
}

pub(super) fn version_1_folder() -> TempDir {
    let folder = tempdir().unwrap();
    for name in ["format", "device-secret"] {
        files::copy(&fixture("v1").join(name), &folder.path().join(name)).unwrap();
    }
    let uuid = files::read_text(&fixture("v1/disk.img.uuid")).unwrap();
    write_superblock(&folder.path().join("disk.img"), uuid.trim().parse().unwrap()).unwrap();
    folder
}

fn flash_of(folder: &TempDir) -> fs::File {
    fs::File::options().read(true).write(true).open(folder.path().join(flash::NAME)).unwrap()
}

fn read_at<const N: usize>(file: &fs::File, offset: u64) -> [u8; N] {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).unwrap();
    bytes
}

#[test]
fn a_version_1_folder_keeps_its_files_and_gains_a_flash() {
    let folder = version_1_folder();
    let before = contents(folder.path());
    State::open_with(folder.path(), |_, _| bail!("the disk was made again")).unwrap();
    assert_eq!(names(folder.path()), FILES);
    assert_eq!(contents(folder.path())[..2], before[..2]);
    for (folder, marker) in [(folder, "v2/format"), (complete_folder(), "v3/format")] {
        let written = files::read(&folder.path().join(marker::NAME)).unwrap();
        assert_eq!(written, files::read(&fixture(marker)).unwrap());
        let flash = flash_of(&folder).metadata().unwrap();
        assert_eq!(flash.len(), FLASH_SIZE);
        assert!(flash.blocks() < 64, "it is not sparse");
    }
}

#[test]
fn a_version_1_folder_that_is_refused_stays_in_version_1() {
    let folder = version_1_folder();
    fs::write(folder.path().join(secret::NAME), [7; 32]).unwrap();
    assert_refused_untouched(folder.path(), "was not made with it");
}

#[test]
fn a_flash_beside_a_version_1_marker_is_kept() {
    let folder = complete_folder();
    flash_of(&folder).write_all_at(b"kept", FLASH_SIZE - 4).unwrap();
    files::copy(&fixture("v1/format"), &folder.path().join(marker::NAME)).unwrap();
    open(folder.path()).unwrap();
    assert_eq!(&read_at(&flash_of(&folder), FLASH_SIZE - 4), b"kept");
}

#[test]
fn a_missing_or_cut_flash_is_not_replaced() {
    let folder = complete_folder();
    flash_of(&folder).set_len(4096).unwrap();
    assert_refused_untouched(folder.path(), "it has 4096 bytes");
    fs::remove_file(folder.path().join(flash::NAME)).unwrap();
    assert_refused_untouched(folder.path(), "flash.img\" is missing");
}

#[test]
fn the_tool_knows_when_optee_will_miss_its_disk() {
    use lull_counters::{Class, Counters, MemoryFlash};

    let folder = complete_folder();
    let (state, mut chip) = (open(folder.path()).unwrap(), MemoryFlash::default());
    for (class, is_guarded) in [(Class::Boot, false), (Class::Optee, true)] {
        Counters::open(&mut chip).unwrap().raise(class, &[1; 32], 1).unwrap();
        flash_of(&folder).write_all_at(&chip.0, FLASH_SIZE - chip.0.len() as u64).unwrap();
        assert_eq!(flash::guards_secure_storage(&state.folder).unwrap(), is_guarded);
    }
}

#[test]
fn each_run_resets_the_firmwares_part_of_the_flash_and_no_other() {
    let folder = complete_folder();
    let (state, flash) = (open(folder.path()).unwrap(), flash_of(&folder));
    let counters = FLASH_SIZE - lull_boards::QEMU_VIRT.counter_flash.unwrap().size;
    for offset in [0, 0xb_fffc, counters] {
        flash.write_all_at(b"data", offset).unwrap();
    }
    state.flash_arguments(b"new").unwrap();
    let found = [0, 0xb_fffc, counters].map(|offset| read_at(&flash, offset));
    assert_eq!(found, [*b"new\0", [0; 4], *b"data"]);
}

#[test]
fn a_marker_saved_by_an_editor_still_counts() {
    let folder = complete_folder();
    for text in ["\u{feff}lull-state 1\r\n", "lull-state 1", "lull-state  1 \n\n"] {
        files::write(&folder.path().join(marker::NAME), text).unwrap();
        open(folder.path()).unwrap();
    }
}

#[test]
fn a_second_run_is_refused_until_the_first_lets_go() {
    let folder = tempdir().unwrap();
    let lock = open(folder.path()).unwrap().into_lock();
    assert_refused_untouched(folder.path(), "another run is using");
    drop(lock);
    open(folder.path()).unwrap();
}

#[test]
fn a_newer_damaged_or_missing_marker_is_refused() {
    let folder = complete_folder();
    let marker = folder.path().join(marker::NAME);
    files::write(&marker, "lull-state 4\nmore\n").unwrap();
    assert_refused_untouched(folder.path(), "has format 4, and this Lull reads format 3");
    for text in ["", "lull-state", "lull-state 0", "lull-state -1", "3.0 (quilt)"] {
        files::write(&marker, text).unwrap();
        assert_refused_untouched(folder.path(), "is not the marker");
    }
    fs::remove_file(marker).unwrap();
    assert_refused_untouched(folder.path(), "is not a state folder");
}

#[test]
fn a_disk_never_meets_another_secret() {
    let folder = complete_folder();
    let path = folder.path().join(secret::NAME);
    let right = fs::read(&path).unwrap();
    let mut flipped = right.clone();
    flipped[31] ^= 1;
    let cases = [
        (flipped, "was not made with it"),
        (Vec::new(), "it has 0 bytes"),
        (right[..31].to_vec(), "it has 31 bytes"),
        (right.repeat(2), "it has 64 bytes"),
    ];
    for (wrong, reason) in cases {
        fs::write(&path, wrong).unwrap();
        assert_refused_untouched(folder.path(), reason);
    }
    fs::remove_file(&path).unwrap();
    assert_refused_untouched(folder.path(), "is missing");
    fs::write(&path, right).unwrap();
    open(folder.path()).unwrap();
}

#[test]
fn a_damaged_disk_or_a_broken_link_to_one_is_not_replaced() {
    let folder = complete_folder();
    let disk = folder.path().join(disk::NAME);
    for length in [0, 4096] {
        fs::write(&disk, vec![0; length]).unwrap();
        assert_refused_untouched(folder.path(), "ext4");
    }
    fs::remove_file(&disk).unwrap();
    files::symlink("elsewhere/disk.img", &disk).unwrap();
    assert_refused_untouched(folder.path(), "is not a file");
}

#[test]
fn a_folder_of_other_things_or_a_file_is_refused() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("thesis.txt");
    files::write(&file, "years of work").unwrap();
    assert_refused_untouched(folder.path(), "it holds \"thesis.txt\"");
    assert_refused_untouched(&file, "is not a folder");
}

#[test]
fn creation_goes_on_from_wherever_it_stopped() {
    let order = [marker::NAME, secret::NAME, flash::NAME, disk::NAME];
    for done in 0..order.len() {
        let folder = complete_folder();
        for name in &order[done..] {
            fs::remove_file(folder.path().join(name)).unwrap();
        }
        let kept = contents(folder.path());
        files::write(&folder.path().join(format!("{}.partial", order[done])), "ha").unwrap();

        open(folder.path()).unwrap();
        assert_eq!(names(folder.path()), FILES);
        assert!(kept.iter().all(|file| contents(folder.path()).contains(file)));
    }
}

#[test]
fn a_disk_that_could_not_be_made_does_not_count() {
    let folder = tempdir().unwrap();
    State::open_with(folder.path(), |_, _| bail!("no space")).unwrap_err();
    assert!(!folder.path().join(disk::NAME).exists());
    open(folder.path()).unwrap();
}

#[test]
fn a_comma_in_a_path_starts_no_option() {
    assert_eq!(with_path("a=b,file=", Path::new("/x,y=z/,,")), "a=b,file=/x,,y=z/,,,,");
}
