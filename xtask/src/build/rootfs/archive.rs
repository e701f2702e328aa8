//! Writes cpio archives as Linux unpacks them, with every entry owned by root.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use cpio::newc::{self, Builder, ModeFileType};
use miette::{Result, bail};

use crate::host::files::{self, FileContext};

/// The most that an initramfs may hold. Linux keeps all of it in memory.
const SIZE_LIMIT: u64 = 2 << 30;
/// Links into `/usr`. A folder entry of the same name would replace the link.
const MERGED_FOLDERS: [&str; 3] = ["bin", "lib", "sbin"];

/// An initramfs being written.
pub(super) struct Archive {
    path: PathBuf,
    output: BufWriter<File>,
    size: u64,
    folders: HashSet<PathBuf>,
    pub keeps_dates: bool,
}

impl Archive {
    /// Starts an archive in the file `path`, after copies of the `earlier` ones.
    pub fn after(earlier: &[&Path], path: &Path) -> Result<Self> {
        let mut archive = Self {
            path: path.to_owned(),
            output: BufWriter::new(File::create(path).cannot("create", path)?),
            size: 0,
            folders: HashSet::new(),
            keeps_dates: true,
        };
        for layer in earlier {
            archive.reserve(layer, layer.metadata().cannot("read", layer)?.len())?;
            archive.append(layer).cannot("copy", layer)?;
        }
        Ok(archive)
    }

    /// The same, but what is added has no dates until `keeps_dates` is set. The tool writes
    /// some files afresh for each run, and their dates would change the VM's measurement.
    pub fn undated_after(earlier: &[&Path], path: &Path) -> Result<Self> {
        Ok(Self { keeps_dates: false, ..Self::after(earlier, path)? })
    }

    /// Adds the host's file or whole folder `source` as `destination`, with the folders above it.
    pub fn add(&mut self, destination: &str, source: &Path) -> Result<()> {
        let top = archive_path(destination)?;
        let metadata = source.metadata().cannot("read", source)?;
        if !metadata.is_dir() {
            self.reserve(source, metadata.len())?;
            self.add_folders(top.parent().unwrap_or(&top))?;
            return self.add_entry(&top, source, &metadata);
        }
        let mut entries = Vec::new();
        for entry in files::walk(source)? {
            let metadata = entry.metadata().cannot("read", entry.path())?;
            self.reserve(source, metadata.len())?;
            entries.push((entry.into_path(), metadata));
        }
        self.add_folders(&top)?;
        for (path, metadata) in entries {
            let name = top.join(path.strip_prefix(source).unwrap_or(&path));
            // The links themselves, where a tree has them, stay where they are.
            let is_top_link = metadata.is_symlink() && name.iter().count() == 1;
            let name = if is_top_link { name } else { merged(name) };
            self.add_folders(name.parent().unwrap_or(&name))?;
            self.add_entry(&name, &path, &metadata)?;
        }
        Ok(())
    }

    /// Ends the archive.
    pub fn finish(self) -> Result<()> {
        let flushed = newc::trailer(self.output).and_then(|mut output| output.flush());
        flushed.cannot("write", &self.path)
    }

    fn reserve(&mut self, source: &Path, size: u64) -> Result<()> {
        self.size = self.size.saturating_add(size);
        if self.size > SIZE_LIMIT {
            bail!(
                help =
                    "add less, or hand Linux a disk: `-- -drive file=IMAGE,format=raw,if=virtio`",
                "{source:?} takes the root file system past its limit of {} GiB",
                SIZE_LIMIT >> 30
            );
        }
        Ok(())
    }

    fn append(&mut self, layer: &Path) -> io::Result<()> {
        io::copy(&mut File::open(layer)?, &mut self.output)?;
        // Linux finds the next archive only at a multiple of four bytes.
        let length = self.output.stream_position()?;
        let padding = length.next_multiple_of(4) - length;
        self.output.write_all(&[0; 4][..padding as usize])
    }

    fn add_folders(&mut self, folder: &Path) -> Result<()> {
        let mut path = PathBuf::new();
        for component in folder {
            path.push(component);
            if self.folders.insert(path.clone()) {
                let header = header(&path, 0o755, ModeFileType::Directory)?;
                let written = self.write(header, 0, io::empty());
                written.cannot("write", &self.path)?;
            }
        }
        Ok(())
    }

    fn add_entry(&mut self, name: &Path, source: &Path, metadata: &Metadata) -> Result<()> {
        let modified = if self.keeps_dates { metadata.mtime().try_into().unwrap_or(0) } else { 0 };
        let header =
            |kind| -> Result<Builder> { Ok(header(name, metadata.mode(), kind)?.mtime(modified)) };
        let written = if metadata.is_dir() {
            self.folders.insert(name.to_owned());
            self.write(header(ModeFileType::Directory)?, 0, io::empty())
        } else if metadata.is_symlink() {
            let target = fs::read_link(source).cannot("read the link", source)?;
            let target = target.as_os_str().as_encoded_bytes();
            self.write(header(ModeFileType::Symlink)?, target.len() as u64, target)
        } else if metadata.is_file() {
            let file = File::open(source).cannot("read", source)?;
            self.write(header(ModeFileType::Regular)?, metadata.len(), file)
        } else {
            // Sockets, pipes and devices mean nothing on another machine.
            Ok(())
        };
        written.cannot("archive", source)
    }

    fn write(&mut self, header: Builder, size: u64, contents: impl Read) -> io::Result<()> {
        let length = size.try_into().map_err(io::Error::other)?;
        let mut entry = header.write(&mut self.output, length);
        if io::copy(&mut contents.take(size), &mut entry)? != size {
            return Err(io::Error::other("it shrank while it was being read"));
        }
        entry.finish().map(drop)
    }
}

fn header(name: &Path, mode: u32, kind: ModeFileType) -> Result<Builder> {
    let Some(name) = name.to_str() else {
        bail!(help = "rename it", "the name {name:?} is not valid UTF-8");
    };
    Ok(Builder::new(name).mode(mode).set_mode_file_type(kind))
}

/// Turns a path in Linux into the relative name that an archive stores.
fn archive_path(destination: &str) -> Result<PathBuf> {
    let mut path = PathBuf::new();
    for component in Path::new(destination).components() {
        match component {
            Component::Normal(name) => path.push(name),
            Component::RootDir | Component::CurDir => {}
            _ => bail!("{destination:?} cannot name a file in Linux: write it without `..`"),
        }
    }
    Ok(merged(path))
}

fn merged(path: PathBuf) -> PathBuf {
    let is_merged = MERGED_FOLDERS.iter().any(|folder| path.starts_with(folder));
    if is_merged { Path::new("usr").join(path) } else { path }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry as `MODE NAME CONTENTS`.
    fn listing(mut bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        loop {
            let mut reader = newc::Reader::new(bytes).unwrap();
            let entry = reader.entry().clone();
            if entry.is_trailer() {
                return lines;
            }
            assert_eq!((entry.uid(), entry.gid()), (0, 0));
            let contents = io::read_to_string(&mut reader).unwrap();
            lines.push(format!("{:o} {} {contents}", entry.mode(), entry.name()));
            bytes = reader.finish().unwrap();
        }
    }

    #[test]
    fn files_follow_an_earlier_archive_with_their_folders_and_modes() {
        let scratch = tempfile::tempdir().unwrap();
        let [earlier, tree, output] = ["earlier", "tree", "out"].map(|n| scratch.path().join(n));
        files::write(&earlier, "12345").unwrap();
        files::write_script(&tree.join("a tool"), "text").unwrap();
        files::symlink("a tool", &tree.join("link")).unwrap();

        let mut archive = Archive::after(&[&earlier], &output).unwrap();
        archive.add("/host", &tree).unwrap();
        archive.add("/bin/tool", &tree.join("link")).unwrap();
        archive.finish().unwrap();

        let bytes = files::read(&output).unwrap();
        assert_eq!(&bytes[..8], b"12345\0\0\0");
        let expected = [
            "40755 host ",
            "100755 host/a tool text",
            "120777 host/link a tool",
            "40755 usr ",
            "40755 usr/bin ",
            "100755 usr/bin/tool text",
        ];
        assert_eq!(listing(&bytes[8..]), expected);
    }

    #[test]
    fn a_trees_bin_goes_into_usr_unless_it_is_the_link() {
        let scratch = tempfile::tempdir().unwrap();
        let [tree, output] = ["tree", "out"].map(|name| scratch.path().join(name));
        files::write_script(&tree.join("bin/tool"), "text").unwrap();
        files::symlink("usr/lib", &tree.join("lib")).unwrap();

        let mut archive = Archive::after(&[], &output).unwrap();
        archive.add("/", &tree).unwrap();
        archive.finish().unwrap();
        let lines = listing(&files::read(&output).unwrap());
        let names: Vec<_> = lines.iter().filter_map(|line| line.split(' ').nth(1)).collect();
        assert_eq!(names, ["usr", "usr/bin", "usr/bin/tool", "lib"]);
    }

    #[test]
    fn too_much_is_refused_before_it_is_read() {
        let scratch = tempfile::tempdir().unwrap();
        let huge = scratch.path().join("huge");
        File::create(&huge).unwrap().set_len(3 << 30).unwrap();
        let mut archive = Archive::after(&[], &scratch.path().join("out")).unwrap();
        let error = archive.add("/host", scratch.path()).unwrap_err();
        assert!(error.to_string().contains("limit of 2 GiB"));
    }

    #[test]
    fn a_destination_cannot_climb() {
        assert!(archive_path("/host/../etc").is_err());
    }
}
