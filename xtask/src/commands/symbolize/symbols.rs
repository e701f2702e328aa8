//! Finds the ELF file that each address belongs to, and words what it says.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use lull_abi::PAGE;
use lull_manifest::TeeSpec;
use miette::Result;
use uuid::Uuid;

use super::dump::{Place, Reference};
use crate::Toolchain;
use crate::build::boards::Model;
use crate::build::program;
use crate::build::system;
use crate::host::files::{self, FileContext};

/// The programs that run in one TEE.
pub(super) struct Symbols {
    pub tee: Elf,
    pub is_optee: bool,
    pub tas: BTreeMap<Uuid, Elf>,
}

/// A file with symbols.
pub(super) struct Elf {
    pub path: PathBuf,
    /// The addresses that it is linked for.
    pub span: Range<u64>,
}

impl Elf {
    fn read(path: &Path) -> Result<Self> {
        let span = program::span(&files::read(path)?).ok_or("it is not an ELF file");
        Ok(Self { path: path.to_owned(), span: span.cannot("take symbols from", path)? })
    }
}

impl Symbols {
    /// Builds `tee` as a boot would. The TAs in `folders` replace its own.
    pub fn build(
        toolchain: &Toolchain,
        tee: &TeeSpec,
        model: Model,
        folders: &[PathBuf],
        scratch: &Path,
    ) -> Result<Self> {
        let (elf, optee) = system::build_tee(toolchain, tee, model, scratch)?;
        let listed =
            optee.iter().flat_map(|instance| instance.tas.iter().chain(&instance.early_tas));
        let listed = listed.filter_map(|ta| Some((ta.uuid, ta.elf.clone()?)));
        let given = folders.iter().flat_map(|folder| files::list(folder)).filter_map(|path| {
            Some((files::name(&path).strip_suffix(".elf")?.parse().ok()?, path))
        });
        let mut tas = BTreeMap::new();
        for (uuid, path) in listed.chain(given) {
            match Elf::read(&path) {
                Ok(elf) => drop(tas.insert(uuid, elf)),
                Err(problem) => lull_text::complain(format!("warning: {problem}")),
            }
        }
        Ok(Self { tee: Elf::read(&elf)?, is_optee: optee.is_some(), tas })
    }

    /// The lines of a note for each reference. `look_up` is called once for each file.
    pub fn describe(
        &self,
        references: &[Reference],
        look_up: impl Fn(&Path, &[u64]) -> Result<Vec<Vec<String>>>,
    ) -> Result<Vec<Vec<String>>> {
        let located: Vec<_> = references.iter().map(|found| self.locate(found.place)).collect();
        let mut wanted: BTreeMap<&Path, BTreeSet<u64>> = BTreeMap::new();
        for &(path, address) in located.iter().flatten() {
            wanted.entry(path).or_default().insert(address);
        }
        let mut answers = BTreeMap::new();
        for (path, addresses) in wanted {
            let addresses = Vec::from_iter(addresses);
            let keys = addresses.iter().map(|&address| (path, address));
            answers.extend(keys.zip(look_up(path, &addresses)?));
        }
        let note = |located: Result<(&Path, u64), String>| match located {
            Ok(key @ (path, address)) => match answers.get(&key) {
                Some(frames) if !frames.is_empty() => frames.clone(),
                _ => vec![format!("no symbol for {address:#x} in {}", files::name(path))],
            },
            Err(reason) => vec![reason],
        };
        Ok(located.into_iter().map(note).collect())
    }

    /// The file and the address in it, or why there is none.
    fn locate(&self, place: Place) -> Result<(&Path, u64), String> {
        match place {
            Place::Tee { address, load_address } => self.locate_in_tee(address, load_address),
            Place::Ta { uuid, offset, size } => self.locate_in_ta(uuid, offset, size),
            Place::Unknown => Err("not in any program that this dump lists".into()),
        }
    }

    fn locate_in_tee(&self, address: u64, loaded: Option<u64>) -> Result<(&Path, u64), String> {
        let Elf { path, span } = &self.tee;
        let linked = address.wrapping_sub(loaded.unwrap_or(span.start)).wrapping_add(span.start);
        if span.contains(&linked) {
            Ok((path, linked))
        } else if self.is_optee && loaded.is_none() {
            Err("OP-TEE did not log its random load address; set the option CFG_CORE_ASLR = \"n\""
                .into())
        } else {
            Err("outside the TEE's program".into())
        }
    }

    fn locate_in_ta(
        &self,
        uuid: Uuid,
        offset: u64,
        size: Option<u64>,
    ) -> Result<(&Path, u64), String> {
        let Some(Elf { path, span }) = self.tas.get(&uuid) else {
            return Err(format!("offset {offset:#x}: give --symbols the folder of {uuid}.elf"));
        };
        if size.is_some_and(|size| size.div_ceil(PAGE) != span.end.div_ceil(PAGE)) {
            return Err(format!(
                "offset {offset:#x}: another build of {uuid} ran; give --symbols its folder"
            ));
        }
        Ok((path, offset))
    }
}
