//! Builds, signs and checks TAs.

use std::path::{Path, PathBuf};

use elf::ElfBytes;
use elf::endian::LittleEndian;
use lull_manifest::Located;
use miette::{Report, Result, WrapErr, bail, miette};
use rsa::RsaPrivateKey;
use uuid::Uuid;

use super::Language;
use super::key::Key;
use super::os::{Kit, Os};
use super::signed::{self, Signed};
use crate::cache::Recipe;
use crate::cross::{Build, Target};
use crate::system::program;
use crate::{files, process, progress};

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
        let again = foreign.and_then(|ta| ta.sign_again(key.private.as_ref()).ok());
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
    pub scratch: &'a Path,
}

impl Builder<'_> {
    /// The `listed` TAs, and OP-TEE's PKCS#11 TA unless one of them replaces it.
    pub fn all(&self, listed: &[Located<PathBuf>]) -> Result<Vec<Ta>> {
        let mut tas: Vec<Ta> = Vec::new();
        for path in listed {
            let ta = self.one(path)?;
            if tas.iter().any(|other| other.uuid == ta.uuid) {
                let message = format!("two TAs have the UUID {}", ta.uuid);
                return Err(path.at.error(message, "remove one, or give it a new UUID").into());
            }
            tas.push(ta);
        }
        if let (Some(elf), Some(key)) = (&self.kit.pkcs11_elf, &self.key.private) {
            let pkcs11 = self.sign(elf, key)?;
            if tas.iter().all(|other| other.uuid != pkcs11.uuid) {
                tas.push(pkcs11);
            }
        }
        Ok(tas)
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
        if signed.is_signed_by(&self.key.public) {
            return self.keep(uuid, &bytes, elf);
        }
        let again = signed.sign_again(self.key.private.as_ref()).map_err(|reason| {
            let message = format!(
                "`{}` is not signed with this instance's key, and cannot be signed again: {reason}",
                path.display()
            );
            let help = "set `ta-signing-key` to the key that signed it; its public half will do, \
                        and OP-TEE's published one is \"development\"";
            path.at.error(message, help)
        })?;
        self.keep(uuid, &again, elf)
    }

    /// Two TAs of one UUID get two files, since only one of them is installed.
    fn keep(&self, uuid: Uuid, signed: &[u8], elf: Option<PathBuf>) -> Result<Ta> {
        let file = self.scratch.join(format!("{uuid}.{:08x}.ta", crc32fast::hash(signed)));
        files::write(&file, signed).map(|()| Ta { uuid, file, elf })
    }

    /// Builds it as `optee-utee` expects: for Linux's target, without that target's runtime.
    fn build_rust(&self, folder: &Path, key: &RsaPrivateKey) -> Result<Ta> {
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
        if signed.is_encrypted() && !self.os.is_users_own {
            bail!(
                help = "remove CFG_ENCRYPT_TA, or give the core your key in a `source` of your own",
                "it is encrypted, and OP-TEE decrypts TAs with a key that only the device has"
            );
        }
        // make's own signature differs each time.
        self.keep(uuid, signed.sign_again(Some(key)).as_ref().unwrap_or(&made), Some(elf))
    }
}

fn uuid_of_elf(bytes: &[u8]) -> Option<Uuid> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(bytes).ok()?;
    let section = file.section_header_by_name(".ta_head").ok()??;
    let (header, _) = file.section_data(&section).ok()?;
    Some(Uuid::from_bytes_le(*header.first_chunk()?))
}
