//! Reading back what was written.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// How much is compared at once.
const CHUNK: u64 = 1 << 20;

/// The offset of the first byte in `copy` that is not as in `image`, which was put at `place`.
pub fn first_difference(image: &File, copy: &File, place: u64) -> io::Result<Option<u64>> {
    let size = image.metadata()?.len();
    for start in (0..size).step_by(CHUNK as usize) {
        let mut wanted = vec![0; CHUNK.min(size - start) as usize];
        let mut found = wanted.clone();
        image.read_exact_at(&mut wanted, start)?;
        copy.read_exact_at(&mut found, place + start)?;
        if wanted != found {
            let same = wanted.iter().zip(found).take_while(|&(&a, b)| a == b).count();
            return Ok(Some(place + start + same as u64));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_bit_or_a_short_copy_is_noticed() {
        let [image, copy] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let compare = || first_difference(image.as_file(), copy.as_file(), 0);
        image.as_file().set_len(CHUNK + 10).unwrap();
        copy.as_file().set_len(CHUNK + 9).unwrap();
        assert!(compare().is_err());
        copy.as_file().write_all_at(&[0, 1], CHUNK + 9).unwrap();
        assert_eq!(compare().unwrap(), None);
        copy.as_file().write_all_at(&[1], CHUNK + 9).unwrap();
        assert_eq!(compare().unwrap(), Some(CHUNK + 9));
    }
}
