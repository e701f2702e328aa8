//! The layout of a Pi's card, in an image or on the card itself.
//!
//! | Place | Holds |
//! |---|---|
//! | Sector 0 | The partition table |
//! | Sector 1 | The label: the layout's version, and whose keys the data is under |
//! | Sectors 2 and 3 | A copy of the secret's file, while the boot partition is being replaced |
//! | Partition 1 | FAT: what the firmware loads, with the secret's file |
//! | Partition 2 | ext4: `/var/lib`, or all of a Debian |

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use fatfs::{FileSystem, FsOptions};
use fscommon::StreamSlice;
use lull_abi::Region;
use lull_bundle::{DEVELOPMENT_IDENTITY, Hex, PublicKey};
use lull_keys::device_file::{self, DeviceFile};
use lull_keys::sources::{PUBLISHED_SECRET, has_word};
use mbrman::{BOOT_ACTIVE, BOOT_INACTIVE, CHS, MBR, MBRPartitionEntry};
use miette::{Result, bail, miette};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::fat::SECTOR;
use crate::build::ext4;
use crate::host::files::FileContext;

/// Where the copy of the secret's file goes.
pub const SPARE_COPY: u64 = 2 * SECTOR;

const KIND: &str = "lull-card ";
const VERSION: u64 = 1;
const FAT32_WITH_LBA: u8 = 0x0c;
/// The type of a partition with a file system of Linux's.
pub const LINUX: u8 = 0x83;

/// What, beside the device, decides the TEEs' keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// The bundle's signer.
    pub signer: PublicKey,
    /// Whether the bundle asks for the published secret.
    pub has_published_secret: bool,
}

impl Owner {
    /// That of the bundle in the file `path`.
    pub fn of(path: &Path) -> Result<Self> {
        let bytes = crate::host::files::read(path)?;
        let found = lull_bundle::verify(&bytes).cannot("use", path)?;
        let has_published_secret = has_word(found.bundle.contents.cmdline, PUBLISHED_SECRET);
        Ok(Self { signer: found.measurements.signer, has_published_secret })
    }

    fn signer_name(&self) -> String {
        match &self.signer {
            &DEVELOPMENT_IDENTITY => "development".into(),
            signer => Hex(signer).to_string(),
        }
    }
}

/// A card's first two sectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The FAT partition.
    pub boot: Region,
    /// The ext4 partition.
    pub data: Region,
    /// Whose the data is.
    pub owner: Owner,
}

impl Layout {
    /// The partition table and the label.
    pub fn to_bytes(&self) -> Vec<u8> {
        let secret = if self.owner.has_published_secret { "development" } else { "own" };
        let signer = Hex(&self.owner.signer);
        let mut bytes = partition_table([(FAT32_WITH_LBA, self.boot), (LINUX, self.data)]);
        bytes.extend(format!("{KIND}{VERSION}\nsigner {signer}\nsecret {secret}\n").bytes());
        bytes.resize(SPARE_COPY as usize, 0);
        bytes
    }

    /// `None` for a card without Lull's label. An error continues the sentence "the card ...".
    fn parse(start: &[u8]) -> Result<Option<Self>, String> {
        let label = String::from_utf8_lossy(start.get(SECTOR as usize..).unwrap_or_default());
        let Some(label) = label.strip_prefix(KIND) else { return Ok(None) };
        let lines: Vec<_> = label.lines().collect();
        if let Some(newer) = lines.first().and_then(|line| line.parse::<u64>().ok())
            && newer > VERSION
        {
            return Err(format!("has layout {newer}, and this Lull reads layout {VERSION}"));
        }
        let layout = || {
            let ["1", signer, secret @ ("secret own" | "secret development"), ..] = lines[..]
            else {
                return None;
            };
            let signer = hex::decode(signer.strip_prefix("signer ")?).ok()?.try_into().ok()?;
            let owner = Owner { signer, has_published_secret: secret != "secret own" };
            let table = mbrman::MBRHeader::read_from(&mut io::Cursor::new(start)).ok()?;
            let place = |number, kind| {
                let entry = table.get(number).filter(|e| e.sys == kind && e.sectors > 0)?;
                let [start, size] = [entry.starting_lba, entry.sectors].map(u64::from);
                Some(Region::new(start * SECTOR, size * SECTOR))
            };
            let (boot, data) = (place(1, FAT32_WITH_LBA)?, place(2, LINUX)?);
            (!boot.overlaps(data)).then_some(Self { boot, data, owner })
        };
        layout().map(Some).ok_or("has a damaged label or partition table".into())
    }

    /// The least that a card with this layout holds.
    pub fn size(&self) -> u64 {
        self.boot.end().max(self.data.end())
    }
}

/// The first sector of a disk, given the type and the place of its boot partition and of one more.
pub fn partition_table(partitions: [(u8, Region); 2]) -> Vec<u8> {
    let mut start = io::Cursor::new(vec![0; SECTOR as usize]);
    let mut table = MBR::new_from(&mut start, SECTOR as u32, *b"LULL").expect("it is memory");
    for (number, (sys, place)) in (1..).zip(partitions) {
        table[number] = MBRPartitionEntry {
            boot: if number == 1 { BOOT_ACTIVE } else { BOOT_INACTIVE },
            sys,
            first_chs: CHS::empty(),
            last_chs: CHS::empty(),
            starting_lba: (place.start / SECTOR) as u32,
            sectors: (place.size / SECTOR) as u32,
        };
    }
    table.write_into(&mut start).expect("it is memory");
    start.into_inner()
}

/// A card or an image that has Lull's layout.
#[derive(Debug)]
pub struct Card {
    /// Its name, for messages.
    pub path: PathBuf,
    /// The open card.
    pub file: File,
    /// Where its parts are.
    pub layout: Layout,
}

impl Card {
    /// `None` if `file` is anything else. `way_out` is for one that cannot be understood.
    pub fn read(file: &File, path: &Path, way_out: &str) -> Result<Option<Self>> {
        let mut start = [0; SPARE_COPY as usize];
        match file.read_exact_at(&mut start, 0) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            read => read.cannot("read", path)?,
        }
        let refusal = |problem| miette!(help = way_out.to_owned(), "{path:?} {problem}");
        let Some(layout) = Layout::parse(&start).map_err(refusal)? else { return Ok(None) };
        Ok(Some(Self { path: path.into(), file: file.try_clone().cannot("read", path)?, layout }))
    }

    /// Copies a file of the boot partition into `output`.
    pub fn copy_out(&self, name: &str, output: &mut impl Write) -> io::Result<()> {
        let volume = volume(&self.file, self.layout.boot)?;
        io::copy(&mut volume.root_dir().open_file(name)?, output).map(drop)
    }

    /// Its secret; `None` until it has become a device.
    pub fn device(&self, way_out: &str) -> Result<Option<DeviceFile>> {
        let mut spare = [0; device_file::SIZE];
        self.file.read_exact_at(&mut spare, SPARE_COPY).cannot("read", &self.path)?;
        if let Ok(Some(device)) = DeviceFile::parse(&spare) {
            return Ok(Some(device));
        }
        let read = || {
            let (volume, mut bytes) = (volume(&self.file, self.layout.boot)?, Vec::new());
            let file = volume.root_dir().open_file(device_file::NAME)?;
            file.take(device_file::SIZE as u64).read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = read().map_err(|cause| format!("cannot be read: {cause}"));
        let device = bytes.and_then(|bytes| DeviceFile::parse(&bytes).map_err(|e| e.to_string()));
        device.map_err(|problem| {
            let (name, path) = (device_file::NAME, &self.path);
            let help = format!("put back a copy of {name}, or {way_out}");
            miette!(help = help, "the secret's file on {path:?} {problem}")
        })
    }

    /// Whether its second partition is a whole Debian.
    pub fn has_debian(&self) -> bool {
        ext4::is_root(&self.file, self.layout.data.start)
    }

    /// Refuses to replace this device's boot partition with one that does not go with its second.
    pub fn check_kind(&self, new_is_debian: bool, way_out: &str) -> Result<()> {
        let path = &self.path;
        if self.has_debian() {
            bail!(
                help = format!("update it with apt and the packages of `package`; or {way_out}"),
                "{path:?} holds a Debian, and its keys with it"
            );
        }
        if new_is_debian {
            bail!(help = way_out.to_owned(), "Debian would overwrite the data on {path:?}");
        }
        Ok(())
    }

    /// Refuses a bundle of `other`'s, under which the card's data would not open.
    pub fn check_owner(&self, other: Owner, way_out: &str) -> Result<()> {
        let (own, path) = (self.layout.owner, &self.path);
        if own.signer != other.signer {
            let (own, other) = (own.signer_name(), other.signer_name());
            bail!(
                help = format!("sign with the card's key, by --signing-key; or {way_out}"),
                "the data on {path:?} would no longer open: its signer is {own}, not {other}"
            );
        }
        if own != other {
            let verb = if own.has_published_secret { "give" } else { "leave out" };
            bail!(
                help = format!("{verb} `--device-secret development`; or {way_out}"),
                "the data on {path:?} would no longer open: it is under another secret"
            );
        }
        Ok(())
    }
}

/// A new secret and seed, from the host's entropy.
pub fn new_device(is_for_qemu: bool) -> Result<DeviceFile> {
    let mut random = [[0; 32]; 2];
    let filled = getrandom::fill(random.as_flattened_mut());
    filled.map_err(|cause| miette!("cannot get random bytes for the device's secret: {cause}"))?;
    let [secret, seed] = random;
    Ok(DeviceFile { secret, seed, is_for_qemu })
}

/// Overwrites the secret's file in the FAT volume at `place`.
pub fn store_device(file: &File, place: Region, device: &DeviceFile) -> io::Result<()> {
    let volume = volume(file, place)?;
    volume.root_dir().open_file(device_file::NAME)?.write_all(&device.to_bytes())?;
    volume.unmount()?;
    file.sync_all()
}

/// Keeps the tool's other runs from a card, for as long as any process has `file` open.
pub fn lock(file: &File, path: &Path) -> Result<()> {
    match flock(file, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::WOULDBLOCK) => {
            bail!(help = "power that machine off first", "another run is using {path:?}")
        }
        outcome => outcome.cannot("lock", path),
    }
}

fn volume(file: &File, place: Region) -> io::Result<FileSystem<StreamSlice<&File>>> {
    FileSystem::new(StreamSlice::new(file, place.start, place.end())?, FsOptions::new())
}

#[cfg(test)]
mod tests {
    use lull_abi::MIB;

    use super::*;

    const VERSION_1: &[u8] = include_bytes!("fixtures/card-1.bin");

    #[test]
    fn layout_1_opens() {
        let layout = Layout {
            boot: Region::new(MIB, 255 * MIB),
            data: Region::new(256 * MIB, 256 * MIB),
            owner: Owner { signer: [7; 32], has_published_secret: false },
        };
        assert_eq!(Layout::parse(VERSION_1), Ok(Some(layout)));
        assert_eq!(layout.to_bytes(), VERSION_1);
    }

    #[test]
    fn a_card_with_a_label_never_passes_for_an_empty_one() {
        let changed = |offset: usize, value| {
            let mut start = VERSION_1.to_vec();
            start[offset] = value;
            Layout::parse(&start)
        };
        assert!(changed(522, b'2').unwrap_err().contains("has layout 2"));
        // The table's mark, each partition's type, the version and the signer.
        for offset in [510, 450, 466, 522, 540] {
            assert!(changed(offset, 0).unwrap_err().contains("damaged"), "{offset}");
        }
        assert_eq!(Layout::parse(&[0xff; 1024]), Ok(None));
    }
}
