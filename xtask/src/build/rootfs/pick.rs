//! Copies chosen files out of unpacked packages, with all that they need to run.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use elf::ElfBytes;
use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH, ELFMAGIC, PT_INTERP};
use elf::endian::LittleEndian;
use miette::{Result, bail, miette};

use crate::host::files::{self, FileContext};

const LIBRARY_FOLDERS: [&str; 2] = ["/usr/lib/aarch64-linux-gnu", "/usr/lib"];
/// As in Linux. More means a loop.
const MAX_LINKS: usize = 40;

/// Copies from one tree to another. Paths and links are read as if the tree were `/`.
pub(super) struct Picker<'a> {
    from: &'a Path,
    to: &'a Path,
    copied: HashSet<PathBuf>,
}

impl<'a> Picker<'a> {
    pub fn new(from: &'a Path, to: &'a Path) -> Self {
        Self { from, to, copied: HashSet::new() }
    }

    /// Copies a file or a whole folder, the links that lead to it, and the libraries it loads.
    pub fn keep(&mut self, path: &Path) -> Result<()> {
        let missing = || miette!("the packages have no file {path:?}");
        let real = self.follow(path, &mut 0)?.ok_or_else(missing)?;
        self.copy(&real)
    }

    fn copy(&mut self, real: &Path) -> Result<()> {
        if !self.copied.insert(real.to_owned()) {
            return Ok(());
        }
        let source = self.from.join(real);
        if source.is_dir() {
            files::create_folder(&self.to.join(real))?;
            for entry in files::list(&source) {
                // A link may lead to what only a package's scripts would make.
                if let Some(real) = self.follow(&real.join(files::name(&entry)), &mut 0)? {
                    self.copy(&real)?;
                }
            }
            return Ok(());
        }
        files::copy(&source, &self.to.join(real))?;
        let needs = Needs::of(&files::read(&source)?).cannot("read the program", &source)?;
        needs.libraries.iter().try_for_each(|name| self.keep_library(name, &needs.folders, real))
    }

    fn keep_library(&mut self, name: &str, own_folders: &[String], user: &Path) -> Result<()> {
        let origin = Path::new("/").join(user.parent().unwrap_or(user));
        let own = own_folders.iter().map(|f| f.replace("$ORIGIN", &origin.to_string_lossy()));
        for folder in own.chain(LIBRARY_FOLDERS.map(String::from)) {
            if let Some(real) = self.follow(&Path::new(&folder).join(name), &mut 0)? {
                return self.copy(&real);
            }
        }
        bail!("{user:?} needs {name}, which the packages do not have")
    }

    /// Where `path` leads, from the top of the tree, if it exists. Copies each link on the way.
    fn follow(&self, path: &Path, links: &mut usize) -> Result<Option<PathBuf>> {
        let mut real = PathBuf::new();
        for component in path.components() {
            match component {
                Component::Normal(name) => real.push(name),
                Component::ParentDir => drop(real.pop()),
                _ => continue,
            }
            let source = self.from.join(&real);
            let Ok(target) = fs::read_link(&source) else {
                if source.exists() {
                    continue;
                }
                return Ok(None);
            };
            *links += 1;
            if *links > MAX_LINKS {
                bail!("the links at {path:?} form a loop");
            }
            let copy = self.to.join(&real);
            if copy.symlink_metadata().is_err() {
                files::create_folder(copy.parent().unwrap_or(self.to))?;
                files::symlink(&target, &copy)?;
            }
            real.pop();
            match self.follow(&real.join(target), links)? {
                Some(followed) => real = followed,
                None => return Ok(None),
            }
        }
        Ok(Some(real))
    }
}

/// What a dynamically linked file loads.
#[derive(Default)]
struct Needs {
    /// Its interpreter's path and its libraries' names.
    libraries: Vec<String>,
    /// Where it looks before the usual folders.
    folders: Vec<String>,
}

impl Needs {
    fn of(bytes: &[u8]) -> Result<Self, elf::ParseError> {
        let mut needs = Self::default();
        // Firmware can be an ELF file too, for another machine.
        let file = Some(bytes).filter(|bytes| bytes.starts_with(&ELFMAGIC));
        let Some(Ok(file)) = file.map(ElfBytes::<LittleEndian>::minimal_parse) else {
            return Ok(needs);
        };
        let Some((_, strings)) = file.dynamic_symbol_table()? else { return Ok(needs) };
        for header in file.segments().into_iter().flatten().filter(|s| s.p_type == PT_INTERP) {
            let path = String::from_utf8_lossy(file.segment_data(&header)?);
            needs.libraries.push(path.trim_end_matches('\0').to_owned());
        }
        for entry in file.dynamic()?.into_iter().flatten() {
            let (tag, offset) = (entry.d_tag, entry.d_val() as usize);
            if tag == DT_NEEDED {
                needs.libraries.push(strings.get(offset)?.to_owned());
            } else if tag == DT_RUNPATH || tag == DT_RPATH {
                needs.folders.extend(strings.get(offset)?.split(':').map(String::from));
            }
        }
        Ok(needs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(tree: &Path) -> Vec<String> {
        let entries = files::walk(tree).unwrap().into_iter().filter(|e| !e.file_type().is_dir());
        entries.map(|e| e.path().strip_prefix(tree).unwrap().display().to_string()).collect()
    }

    #[test]
    fn links_are_kept_and_never_lead_out_of_the_tree() {
        let scratch = tempfile::tempdir().unwrap();
        let [from, to] = ["from", "to"].map(|name| scratch.path().join(name));
        for file in ["etc/passwd", "usr/bin/wanted", "usr/bin/other", "usr/share/data/a"] {
            files::write(&from.join(file), "packaged").unwrap();
        }
        let links = [
            ("bin", "usr/bin"),
            ("usr/bin/alias", "../../../../bin/wanted"),
            ("usr/share/data/users", "/etc/passwd"),
            ("usr/share/data/dangling", "/etc/hosts"),
            ("loop", "loop"),
        ];
        for (link, target) in links {
            files::symlink(target, &from.join(link)).unwrap();
        }

        let mut picker = Picker::new(&from, &to);
        picker.keep("/bin/alias".as_ref()).unwrap();
        picker.keep("/usr/share/data".as_ref()).unwrap();
        let data = ["a", "dangling", "users"].map(|name| format!("usr/share/data/{name}"));
        let others = ["bin", "etc/passwd", "usr/bin/alias", "usr/bin/wanted"].map(String::from);
        assert_eq!(listing(&to), [&others[..], &data].concat());
        assert_eq!(files::read_text(&to.join("etc/passwd")).unwrap(), "packaged");

        let mut refusal = |path: &str| picker.keep(path.as_ref()).unwrap_err().to_string();
        assert_eq!(refusal("/bin/sh"), "the packages have no file \"/bin/sh\"");
        assert!(refusal("/loop").contains("form a loop"));
    }

    #[test]
    fn a_program_needs_its_interpreter_and_libraries() {
        let program = files::read(&std::env::current_exe().unwrap()).unwrap();
        let libraries = Needs::of(&program).unwrap().libraries;
        assert!(libraries[0].contains("/ld-linux"), "{libraries:?}");
        assert!(libraries.contains(&"libc.so.6".into()), "{libraries:?}");

        let scratch = tempfile::tempdir().unwrap();
        let [from, to] = ["from", "to"].map(|name| scratch.path().join(name));
        files::write(&from.join("program"), program).unwrap();
        let error = Picker::new(&from, &to).keep("program".as_ref()).unwrap_err();
        assert!(error.to_string().contains(&format!("needs {}", libraries[0])), "{error}");
    }
}
