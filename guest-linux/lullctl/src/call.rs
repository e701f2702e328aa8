//! `lullctl call`.

use std::io::{self, Read, Write};

use lull_client::{Error, Lull, MAX_MESSAGE};
use serde_json::value::RawValue;

use crate::Failure;

pub fn run(lull: &Lull, name: &str, out: &mut impl Write) -> Result<(), Failure> {
    // A wrong name should not have to wait for the end of the input.
    let mut tee = lull.open(name)?;
    let request = read_request(name, io::stdin().lock())?;
    Ok(out.write_all(tee.call(&request)?)?)
}

pub fn run_method(
    lull: &Lull,
    name: &str,
    method: &str,
    json: &str,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let mut tee = lull.open(name)?;
    let json = match json {
        "-" => lull_text::decode(&read_request(name, io::stdin().lock())?).text,
        json => json.into(),
    };
    let reply = tee.call(&lull_service::json_request(method, json.as_bytes()))?;
    let untyped = || format!("`{name}` has no methods; leave `{method}` out to send it bytes");
    Ok(writeln!(out, "{}", printable_json(reply).ok_or_else(|| Failure::Vm(untyped()))?)?)
}

/// The same value, with every control character as an escape.
fn printable_json(reply: &[u8]) -> Option<String> {
    let json = serde_json::from_slice::<&RawValue>(reply).ok()?.get();
    let printable = |character: char| match character {
        // In JSON these can only stand between values.
        '\n' | '\r' | '\t' => " ".into(),
        _ if character.is_control() => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    Some(json.chars().map(printable).collect())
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
    fn a_reply_is_printed_only_if_it_is_json_and_never_with_controls() {
        assert_eq!(
            printable_json("[\"\u{9b}2Jé\",\n1]".as_bytes()).unwrap(),
            r#"["\u009b2Jé", 1]"#
        );
        for other in [&b""[..], b"\"\x1b\"", b"\xb2name\n{}"] {
            assert_eq!(printable_json(other), None);
        }
    }

    #[test]
    fn stops_reading_endless_input() {
        let failure = read_request("echo", io::repeat(0)).unwrap_err();
        assert!(failure.to_string().contains("1 MiB"));
    }
}
