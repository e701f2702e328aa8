//! Builds, signs and checks TAs.

use std::path::{Path, PathBuf};

use elf::ElfBytes;
use elf::endian::LittleEndian;
use lull_abi::MIB;
use lull_manifest::{Located, Size};
use miette::{Report, Result, WrapErr, bail, miette};
use rsa::RsaPrivateKey;
use uuid::Uuid;

use super::encryption::EncryptionKey;
use super::key::Key;
use super::os::{Kit, Os};
use super::signed::{self, Signed};
use crate::build::clients::Language;
use crate::build::cross::{Build, Target};
use crate::build::program;
use crate::host::cache::Recipe;
use crate::host::{files, process, progress};

/// The shared memory that the call which loads a TA needs beside the TA's file.
const SHARED_BESIDE: u64 = 16 << 10;
/// No core takes less private memory.
const LEAST_CORE: u64 = MIB;
const NAME_THE_KEY: &str = "set `ta-encryption-key` to a file with the 64 hex digits of TA_ENC_KEY, \
    or to \"development\" for the dev kit's published one";

/// A signed TA.
#[derive(Clone, Debug)]
pub struct Ta {
    /// Its identity.
    pub uuid: Uuid,
    /// The file that OP-TEE loads.
    pub file: PathBuf,
    /// Its symbols. A TA that came signed has them only if `UUID.elf` lies beside it.
    pub elf: Option<PathBuf>,
}

/// Refuses an entry of the manifest's `tas` that is neither a TA's source nor a signed TA.
pub(super) fn check(path: &Located<PathBuf>) -> Result<()> {
    if path.is_dir() {
        return Language::of(path, "TA").map(drop);
    }
    parse(path, &read(path)?).map(drop)
}

fn read(path: &Located<PathBuf>) -> Result<Vec<u8>> {
    program::read(path).map_err(|problem| not_a_ta(path, &problem))
}

fn parse<'a>(path: &Located<PathBuf>, bytes: &'a [u8]) -> Result<Signed<'a>> {
    Signed::parse(bytes).ok_or_else(|| not_a_ta(path, "is not a signed TA, or is damaged"))
}

fn not_a_ta(path: &Located<PathBuf>, problem: &str) -> Report {
    let help = "name the UUID.ta file of its build, or its source folder";
    path.at.error(format!("`{}` {problem}", path.display()), help).into()
}

/// Copies the TAs below `tree` to the same places below `out`, and returns the copies. Each that
/// can be is signed with `key`. The others stay as they are, and load only under their own key.
pub(super) fn adopt_all(tree: &Path, key: &Key, out: &Path) -> Result<Vec<PathBuf>> {
    let mut copies = Vec::new();
    for entry in files::walk(tree)?.iter().filter(|entry| entry.file_type().is_file()) {
        let bytes = files::read(entry.path())?;
        let foreign = Signed::parse(&bytes).filter(|ta| !ta.is_signed_by(&key.public));
        let again = foreign
            .and_then(|ta| Some(ta.sign_again(&ta.image(None)?, key.private.as_ref()?, None)));
        let copy = out.join(entry.path().strip_prefix(tree).expect("it is below the tree"));
        files::write(&copy, again.unwrap_or(bytes))?;
        copies.push(copy);
    }
    Ok(copies)
}

/// Provides the TAs of one instance.
pub(super) struct Builder<'a> {
    pub os: &'a Os<'a>,
    pub kit: &'a Kit,
    pub key: &'a Key,
    pub encryption: Option<&'a EncryptionKey>,
    /// The instance's private and shared memory.
    pub memory: [u64; 2],
    pub scratch: &'a Path,
}

impl Builder<'_> {
    /// The `listed` TAs, and OP-TEE's PKCS#11 TA unless one of them replaces it. Then the `early` ones.
    pub fn all(
        &self,
        listed: &[Located<PathBuf>],
        early: &[Located<PathBuf>],
    ) -> Result<[Vec<Ta>; 2]> {
        let mut tas: Vec<Ta> = Vec::new();
        for path in listed.iter().chain(early) {
            let ta = self.one(path)?;
            if tas.iter().any(|other| other.uuid == ta.uuid) {
                let message = format!("two TAs have the UUID {}", ta.uuid);
                return Err(path.at.error(message, "remove one, or give it a new UUID").into());
            }
            self.check_fits(path, &ta, tas.len() >= listed.len())?;
            tas.push(ta);
        }
        let early = tas.split_off(listed.len());
        if let (Some(elf), Some(key)) = (&self.kit.pkcs11_elf, &self.key.private) {
            let pkcs11 = self.sign(elf, key)?;
            if tas.iter().chain(&early).all(|other| other.uuid != pkcs11.uuid) {
                tas.push(pkcs11);
            }
        }
        Ok([tas, early])
    }

    /// The ELF file in `ta`, unless only the user's own core could decrypt that.
    pub fn image(&self, ta: &Ta) -> Result<Option<Vec<u8>>> {
        Ok(Signed::parse(&files::read(&ta.file)?).and_then(|signed| signed.image(self.encryption)))
    }

    fn check_fits(&self, path: &Located<PathBuf>, ta: &Ta, is_early: bool) -> Result<()> {
        let image = self.image(ta)?;
        if is_early && image.is_none() {
            let message = format!("cannot build in `{}`, which is encrypted", path.display());
            return Err(path.at.error(message, NAME_THE_KEY).into());
        }
        // Its heap is part of its image.
        let loaded =
            image.as_deref().and_then(program::span).map_or(0, |span| span.end - span.start);
        let passed = if is_early { 0 } else { files::size(&ta.file)? };
        let needs = [
            ("private", loaded, LEAST_CORE, "to run"),
            ("shared", passed, SHARED_BESIDE, "to load"),
        ];
        for ((kind, size, beside, purpose), room) in needs.into_iter().zip(self.memory) {
            if size.saturating_add(beside) > room {
                let message = format!(
                    "`{}` needs {} KiB of {kind} memory {purpose}, and OP-TEE has {} for that and all else",
                    path.display(),
                    size.div_ceil(1024),
                    Size(room)
                );
                let enough = Size((size / (2 * MIB)).saturating_add(2).saturating_mul(2 * MIB));
                let help = format!("give this TEE `memory = {{ {kind} = \"{enough}\" }}`, or more");
                return Err(path.at.error(message, help).into());
            }
        }
        Ok(())
    }

    fn one(&self, path: &Located<PathBuf>) -> Result<Ta> {
        if !path.is_dir() {
            return self.adopt(path);
        }
        let Some(key) = &self.key.private else {
            let message = format!("cannot sign `{}` with a public key", path.display());
            let help = "list the signed .ta file, or make `ta-signing-key` the private key";
            return Err(path.at.error(message, help).into());
        };
        let built = match Language::of(path, "TA")? {
            Language::Rust => self.build_rust(path, key),
            Language::C => self.build_c(path, key),
        };
        built.wrap_err_with(|| format!("cannot build a TA ({})", path.at))
    }

    /// Takes a signed file, and signs it again if another key signed it. At run time, a wrong
    /// signature would show only as an error code.
    fn adopt(&self, path: &Located<PathBuf>) -> Result<Ta> {
        let bytes = read(path)?;
        let signed = parse(path, &bytes)?;
        let uuid = signed.uuid();
        let elf = Some(path.with_file_name(format!("{uuid}.elf"))).filter(|elf| elf.is_file());
        let image = signed.image(self.encryption);
        let refuse = |problem: &str, help: &str| {
            path.at.error(format!("`{}` {problem}", path.display()), help)
        };
        if image.is_none() && self.encryption.is_some() {
            return Err(refuse("is encrypted with another key, or is damaged", NAME_THE_KEY).into());
        }
        // A user's own core may have a key of its own.
        if signed.is_signed_by(&self.key.public) && (image.is_some() || self.os.is_users_own) {
            return self.keep(uuid, &bytes, elf);
        }
        let image = image.ok_or_else(|| refuse("is encrypted", NAME_THE_KEY))?;
        let key = self.key.private.as_ref().ok_or_else(|| {
            refuse(
                "is not signed with this instance's key, and cannot be signed again with a public key",
                "set `ta-signing-key` to the key that signed it; its public half will do, \
                 and OP-TEE's published one is \"development\"",
            )
        })?;
        self.keep(uuid, &signed.sign_again(&image, key, self.encryption), elf)
    }

    /// Two TAs of one UUID get two files, since only one of them is installed.
    fn keep(&self, uuid: Uuid, signed: &[u8], elf: Option<PathBuf>) -> Result<Ta> {
        let file = self.scratch.join(format!("{uuid}.{:08x}.ta", crc32fast::hash(signed)));
        files::write(&file, signed).map(|()| Ta { uuid, file, elf })
    }

    /// Builds it as `optee-utee` expects: for Linux's target, without that target's runtime.
    fn build_rust(&self, folder: &Path, key: &RsaPrivateKey) -> Result<Ta> {
        if self.os.has_32_bit_tas() {
            bail!(
                help = "build it yourself, and list its .ta file",
                "the tool builds no 32-bit TAs in Rust"
            );
        }
        let build = Build::folder(folder, Target::Linux)
            .env("TA_DEV_KIT_DIR", &self.kit.dev_kit)
            .rustc_args(["-Cpanic=abort", "-Clink-arg=-nostartfiles"]);
        // Two instances may build one crate against different kits, into the same file.
        let _alone = self.os.toolchain.cache().lock("optee-rust-ta")?;
        self.sign(&self.os.toolchain.build(&build)?, key)
    }

    fn sign(&self, elf: &Path, key: &RsaPrivateKey) -> Result<Ta> {
        let bytes = files::read(elf)?;
        let uuid = uuid_of_elf(&bytes).ok_or_else(|| {
            miette!(help = "build it with optee-utee-build", "{elf:?} has no TA header")
        })?;
        let names = ["whole.elf", "stripped.elf"];
        let recipe = Recipe::new("optee-ta", 2).with(&bytes);
        let entry = self.os.toolchain.cache().entry(&recipe, "Stripping a TA", |entry| {
            let [whole, stripped] = names.map(|name| entry.join(name));
            files::write(&whole, &bytes)?;
            let mut strip = self.os.tool("aarch64-linux-gnu-objcopy");
            process::run(strip.arg("--strip-unneeded").args([whole, stripped])).map(drop)
        })?;
        let [whole, stripped] = names.map(|name| entry.join(name));
        self.keep(uuid, &signed::sign(key, uuid, &files::read(&stripped)?), Some(whole))
    }

    /// make knows best what is out of date, so it runs each time, on an output folder that lasts.
    fn build_c(&self, folder: &Path, key: &RsaPrivateKey) -> Result<Ta> {
        let cache = self.os.toolchain.cache();
        let recipe = Recipe::new("optee-c-ta", 1).with_path(folder).with_path(&self.kit.dev_kit);
        let label = format!("Building {}", files::name(folder));
        let out = cache.entry(&recipe, &label, |_| Ok(()))?;
        let _step = progress::step(label);
        let _alone = cache.lock(&files::name(&out))?;

        // A TA whose UUID has changed must not leave its old self to be found.
        let signed_files = || {
            let products = files::list(&out).into_iter();
            products.filter(|path| path.extension().is_some_and(|end| end == "ta"))
        };
        signed_files().for_each(|file| files::discard(&file));
        process::run(
            self.os
                .make(folder)
                .arg(format!("O={}", out.display()))
                .arg(format!("TA_DEV_KIT_DIR={}", self.kit.dev_kit.display()))
                .arg(format!("TA_SIGN_KEY={}", self.key.link_in(&out)?.display())),
        )?;
        let uuids = signed_files().filter_map(|file| file.file_stem()?.to_str()?.parse().ok());
        let [uuid] = uuids.collect::<Vec<Uuid>>()[..] else {
            bail!(
                help = "name the folder whose Makefile includes the dev kit's ta_dev_kit.mk",
                "make in {folder:?} did not build exactly one UUID.ta"
            );
        };
        let elf = self.scratch.join(format!("{uuid}.elf"));
        files::copy(&out.join(files::name(&elf)), &elf)?;
        let made = files::read(&out.join(format!("{uuid}.ta")))?;
        let signed = Signed::parse(&made).ok_or_else(|| miette!("make wrote no signed TA"))?;
        let file = match (signed.is_encrypted(), self.encryption) {
            (true, None) if self.os.is_users_own => made.clone(),
            (true, None) => bail!(
                help = NAME_THE_KEY,
                "it is to be encrypted, and the instance has no key for that"
            ),
            // make's own signature differs each time, and it does not get the key.
            _ => {
                let image = files::read(&out.join(format!("{uuid}.stripped.elf")))?;
                signed.sign_again(&image, key, self.encryption)
            }
        };
        self.keep(uuid, &file, Some(elf))
    }
}

fn uuid_of_elf(bytes: &[u8]) -> Option<Uuid> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(bytes).ok()?;
    let section = file.section_header_by_name(".ta_head").ok()??;
    let (header, _) = file.section_data(&section).ok()?;
    Some(Uuid::from_bytes_le(*header.first_chunk()?))
}
