//! The shelf, on a chip whose power fails.

mod chip;

use chip::{Chip, SECTOR};
use lull_counters::{Flash, MemoryFlash, Shelf, ShelfError};

#[test]
fn a_power_cut_leaves_each_file_old_or_new_and_what_was_read_stays() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut chip = Chip::filled_with([0, 0xff][seed as usize % 2]);
        (chip.random, chip.leaves_weak_bits) = (random.fork(), true);
        // What each file may turn out to be.
        let mut possible = [(); 3].map(|()| vec![None]);
        for _boot in 0..40 {
            chip.power_on(Some(random.usize(..14)));
            let mut shelf = Shelf::new(&mut chip);
            for _step in 0..30 {
                let index = random.usize(..possible.len());
                let (id, possible) = ([index as u8; 32], &mut possible[index]);
                let known = if random.bool() {
                    let Ok(found) = shelf.read(&id) else { break };
                    assert!(possible.contains(&found), "seed {seed}");
                    found
                } else {
                    let file: Vec<u8> = (0..random.usize(..900)).map(|_| random.u8(..)).collect();
                    possible.push(Some(file.clone()));
                    let Ok(()) = shelf.write(&id, &file, |_| false) else { break };
                    Some(file)
                };
                // Reading an empty shelf writes nothing, so a first file may yet turn out whole.
                if known.is_some() {
                    *possible = vec![known];
                }
            }
        }
    }
}

#[test]
fn a_file_that_does_not_fit_costs_no_other_unless_that_is_dead() {
    let mut shelf = Shelf::new(Chip::filled_with(0xff));
    let large = vec![7; SECTOR * 2 / 3];
    shelf.write(&[1; 32], &large, |_| false).unwrap();
    assert_eq!(shelf.write(&[2; 32], &large, |_| false), Err(ShelfError::Full));
    assert_eq!(shelf.read(&[1; 32]), Ok(Some(large.clone())));
    shelf.write(&[2; 32], &large, |id| *id == [1; 32]).unwrap();
    assert_eq!(shelf.read(&[1; 32]), Ok(None));
}

#[test]
fn a_later_format_is_left_alone() {
    let mut header = b"Lull shelf\0\x02\x01\0\0\0\0\0\0\0".to_vec();
    header.extend(crc32fast::hash(&header).to_le_bytes());
    let mut flash = MemoryFlash::default();
    flash.program(0, &header).unwrap();
    let before = flash.clone();
    assert_eq!(Shelf::new(&mut flash).write(&[1; 32], b"", |_| true), Err(ShelfError::Version(2)));
    assert!(flash == before);
}
