//! Updates of cards that are as small as FAT allows.

use std::io::Write;

use super::*;
use crate::build::image::card::{Layout, Owner};

const DATA: &[u8] = b"what the device stored";

/// An image whose boot partition has `size` bytes and says `version`.
fn image(size: u64, version: &str) -> Card {
    let file = tempfile::tempfile().unwrap();
    let boot = Region::new(PARTITION_START, size);
    let owner = Owner { signer: [7; 32], has_published_secret: false };
    let layout = Layout { boot, data: Region::new(boot.end(), MIB), owner };
    file.set_len(layout.size()).unwrap();
    file.write_all_at(&layout.to_bytes(), 0).unwrap();
    let slice = || fscommon::StreamSlice::new(&file, boot.start, boot.end()).unwrap();
    fatfs::format_volume(slice(), fatfs::FormatVolumeOptions::new()).unwrap();
    let volume = fatfs::FileSystem::new(slice(), fatfs::FsOptions::new()).unwrap();
    for (name, bytes) in
        [("version", version.as_bytes()), (device_file::NAME, &device_file::blank())]
    {
        volume.root_dir().create_file(name).unwrap().write_all(bytes).unwrap();
    }
    volume.unmount().unwrap();
    open(&file)
}

fn open(file: &File) -> Card {
    Card::read(file, "card".as_ref(), "").unwrap().unwrap()
}

fn new_card(image: &Card) -> Card {
    let (file, data) = (tempfile::tempfile().unwrap(), piece(DATA).unwrap());
    Writes::new_device(image, data).unwrap().apply(&file, "card".as_ref()).unwrap();
    open(&file)
}

fn secret(card: &Card) -> DeviceFile {
    card.device("").unwrap().unwrap()
}

#[test]
fn no_two_cards_share_a_secret_even_from_an_image_that_has_one() {
    let image = image(MIB, "1");
    assert_eq!(image.device("").unwrap(), None);
    card::store_device(&image.file, image.layout.boot, &card::new_device(true).unwrap()).unwrap();
    let [one, other] = [(); 2].map(|()| secret(&new_card(&image)));
    assert!(one.secret != other.secret && one.seed != other.seed && !one.is_for_qemu);
    assert!(![one.secret, other.secret].contains(&secret(&image).secret));
}

#[test]
fn an_update_that_is_cut_off_anywhere_keeps_the_secret_and_the_data() {
    // The second no longer fits before the data.
    for next in [image(MIB, "2"), image(2 * MIB, "2")] {
        for finished in 0..=4 {
            let card = new_card(&image(MIB, "1"));
            let device = secret(&card);
            let mut writes = Writes::update(&next, &card, &device).unwrap();
            let unfinished = writes.0.split_off(finished);
            writes.apply(&card.file, &card.path).unwrap();
            // A sector is written whole or not at all, and anything larger may be torn.
            if let Some((piece, start)) = unfinished.first()
                && piece.metadata().unwrap().len() > SECTOR
            {
                let torn = vec![0xa5; piece.metadata().unwrap().len() as usize];
                card.file.write_all_at(&torn, *start).unwrap();
            }

            let card = open(&card.file);
            let again = Writes::update(&next, &card, &secret(&card)).unwrap();
            again.apply(&card.file, &card.path).unwrap();
            let (card, mut version, mut data) = (open(&card.file), Vec::new(), DATA.to_vec());
            card.copy_out("version", &mut version).unwrap();
            card.file.read_exact_at(&mut data, card.layout.data.start).unwrap();
            assert_eq!((secret(&card), &version[..], &data[..]), (device, &b"2"[..], DATA));
        }
    }
}

#[test]
fn a_lost_secret_or_another_owner_is_refused() {
    let card = new_card(&image(MIB, "1"));
    let own = card.layout.owner;
    card.check_owner(own, "").unwrap();
    for other in [Owner { signer: [8; 32], ..own }, Owner { has_published_secret: true, ..own }] {
        assert!(card.check_owner(other, "").unwrap_err().to_string().contains("no longer open"));
    }
    card.file.write_all_at(&[0; 512], PARTITION_START).unwrap();
    assert!(card.device("").unwrap_err().to_string().contains("cannot be read"));
}
