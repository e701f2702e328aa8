//! Sizes and times, as people write them.

use std::fmt;

const SIZE_UNITS: [(&str, u64); 4] =
    [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

/// Shows a number of bytes exactly, in the largest unit that can.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits = |(_, unit): &(&str, u64)| self.0 >= *unit && self.0.is_multiple_of(*unit);
        match SIZE_UNITS.into_iter().find(fits) {
            Some((name, unit)) => f.pad(&format!("{} {name}", self.0 / unit)),
            None if self.0 == 1 => f.pad("1 byte"),
            None => f.pad(&format!("{} bytes", self.0)),
        }
    }
}

/// Reads `64M`, `64 mib`, `64MB`, `1.5 GiB`, `0x400000` or `4194304` as bytes. Units are binary.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    }
    let (number, unit) = split_unit(&text);
    let shift = match unit {
        "" | "b" | "byte" | "bytes" => 0,
        "k" | "kb" | "ki" | "kib" => 10,
        "m" | "mb" | "mi" | "mib" => 20,
        "g" | "gb" | "gi" | "gib" => 30,
        "t" | "tb" | "ti" | "tib" => 40,
        _ => return None,
    };
    scale(number, 1 << shift)
}

/// Reads `500 ms`, `5 s` or `1.5 min` as milliseconds.
pub(crate) fn parse_milliseconds(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = split_unit(&text);
    match unit {
        "ms" | "msec" | "millisecond" | "milliseconds" => scale(number, 1),
        "s" | "sec" | "secs" | "second" | "seconds" => scale(number, 1000),
        "min" | "minute" | "minutes" => scale(number, 60_000),
        _ => None,
    }
}

fn split_unit(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    (&text[..end], text[end..].trim_start())
}

/// Multiplies a decimal `number` by `unit`, if the result is whole.
fn scale(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let divisor = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    let scaled = digits.checked_mul(unit.into())?;
    scaled.is_multiple_of(divisor).then(|| (scaled / divisor).try_into().ok())?
}
