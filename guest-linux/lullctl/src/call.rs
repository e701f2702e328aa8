//! `lullctl call`.

use std::io::{self, Read, Write};

use lull_client::{Error, Lull, MAX_MESSAGE};

use crate::Failure;

pub fn run(lull: &Lull, name: &str, out: &mut impl Write) -> Result<(), Failure> {
    // A wrong name should not have to wait for the end of the input.
    let mut tee = lull.open(name)?;
    let request = read_request(name, io::stdin().lock())?;
    Ok(out.write_all(tee.call(&request)?)?)
}

pub fn read_request(name: &str, input: impl Read) -> Result<Vec<u8>, Failure> {
    let mut request = Vec::new();
    input.take(MAX_MESSAGE as u64 + 1).read_to_end(&mut request).map_err(Failure::Input)?;
    if request.len() > MAX_MESSAGE {
        return Err(Error::TooLarge { name: name.to_owned() }.into());
    }
    Ok(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_any_bytes_up_to_the_limit() {
        for length in [0, 1, MAX_MESSAGE] {
            let bytes: Vec<u8> = (0..=255).cycle().take(length).collect();
            assert_eq!(read_request("echo", bytes.as_slice()).unwrap(), bytes);
        }
    }

    #[test]
    fn stops_reading_endless_input() {
        let failure = read_request("echo", io::repeat(0)).unwrap_err();
        assert!(failure.to_string().contains("1 MiB"));
    }
}
