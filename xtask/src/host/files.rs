//! File operations whose errors name the file.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use lull_program::MAX_SIZE;
use miette::{Result, miette};
use walkdir::{DirEntry, WalkDir};

/// Adds the action and the file to an I/O error.
pub trait FileContext<T> {
    /// Words the error as "cannot `action` `path`: cause".
    fn cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T, E: std::fmt::Display> FileContext<T> for Result<T, E> {
    fn cannot(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| miette!("cannot {action} {path:?}: {cause}"))
    }
}

/// Reads a whole file, of at most [`MAX_SIZE`] bytes.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    lull_text::read(path, MAX_SIZE).cannot("read", path)
}

/// Reads a whole text file.
pub fn read_text(path: &Path) -> Result<String> {
    lull_text::read_text(path, MAX_SIZE).cannot("read", path)
}

/// The length of a file, in bytes.
pub fn size(path: &Path) -> Result<u64> {
    Ok(fs::metadata(path).cannot("read", path)?.len())
}

/// Creates a folder and its parents.
pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).cannot("create", path)
}

/// Writes a file, creating its folder.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map_or(Ok(()), create_folder)?;
    fs::write(path, contents).cannot("write", path)
}

/// Has `fill` write a file beside `path`, which takes its place only when it is complete.
pub fn replace(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut builder = tempfile::Builder::new();
    builder.prefix(".unfinished-").permissions(fs::Permissions::from_mode(0o666));
    let unfinished = builder.tempfile_in(folder).cannot("write in", folder)?;
    fill(unfinished.path())?;
    unfinished.as_file().sync_all().cannot("write", path)?;
    unfinished.persist(path).cannot("write", path)?;
    sync(folder)
}

/// Writes a file that only its owner can read, whole and durably. Returns false, and changes
/// nothing, if the name is taken.
pub fn create_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<bool> {
    let folder = path.parent().filter(|folder| folder != &Path::new("")).unwrap_or(".".as_ref());
    let mut builder = tempfile::Builder::new();
    builder.prefix(".unfinished-").permissions(fs::Permissions::from_mode(0o600));
    let mut file = builder.tempfile_in(folder).cannot("write in", folder)?;
    let written = file.write_all(contents.as_ref());
    written.and_then(|()| file.as_file().sync_all()).cannot("write", path)?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        outcome => outcome.cannot("write", path).and_then(|_| sync(folder)).map(|()| true),
    }
}

/// Creates a folder and its parents durably, for their owner alone.
pub fn create_private_folder(path: &Path) -> Result<()> {
    lull_durable::create_private_folder(path).cannot("create", path)
}

/// Makes a folder's entries outlast a power cut.
fn sync(folder: &Path) -> Result<()> {
    lull_durable::sync_folder(folder).cannot("write", folder)
}

/// Writes an executable file, creating its folder.
pub fn write_script(path: &Path, contents: &str) -> Result<()> {
    write(path, contents)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).cannot("set the mode of", path)
}

/// Copies a file, creating the destination's folder.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), create_folder)?;
    fs::copy(from, to).map(drop).cannot("copy", from)
}

/// Copies all that a folder holds into another, with modes and links as they are.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    create_folder(to)?;
    let mut copy = std::process::Command::new("cp");
    copy.args(["--recursive", "--no-dereference", "--"]).arg(from.join(".")).arg(to);
    super::process::run(&mut copy).map(drop)
}

/// Moves a file or folder within one file system.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).cannot("move", from)
}

/// Creates a symbolic link.
pub fn symlink(target: impl AsRef<Path>, link: &Path) -> Result<()> {
    std::os::unix::fs::symlink(target, link).cannot("create the link", link)
}

/// The paths in a folder, sorted. A folder that cannot be read has none.
pub fn list(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Everything below a folder, sorted, parents first. Links are not followed.
pub fn walk(folder: &Path) -> Result<Vec<DirEntry>> {
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name();
    let entries: Result<_, _> = entries.into_iter().collect();
    entries.cannot("read", folder)
}

/// The last component of a path, as text.
pub fn name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// Notes that a file or folder was used just now. Failing only makes it expire sooner.
pub(crate) fn touch(path: &Path) {
    let _ = File::open(path).and_then(|file| file.set_modified(std::time::SystemTime::now()));
}

/// Removes a file or folder if it can. What stays is tried again by the next sweep.
pub(crate) fn discard(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}
