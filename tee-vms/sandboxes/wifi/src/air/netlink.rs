//! The messages of generic netlink.

const HEADER_SIZE: usize = 16;
const COMMAND_SIZE: usize = 4;
const ATTRIBUTE_HEADER_SIZE: usize = 4;
const ALIGNMENT: usize = 4;
const ERROR: u16 = libc::NLMSG_ERROR as u16;

/// Asks the kernel for a reply even if the request succeeds.
pub const ACKNOWLEDGE: u16 = libc::NLM_F_ACK as u16;

/// An attribute's number and value.
pub type Attribute<'a> = (u16, &'a [u8]);

/// A message from the kernel.
#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    /// How a request ended: below zero is an error number.
    Outcome(i32),
    /// A command, and its attributes.
    Command(u8, Attributes<'a>),
}

/// The attributes of a message, up to the first that is damaged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attributes<'a>(&'a [u8]);

/// Adds a request to `batch`. The kernel takes any number of them in one write.
pub fn append(batch: &mut Vec<u8>, family: u16, flags: u16, command: u8, attributes: &[Attribute]) {
    let start = batch.len();
    batch.resize(start + HEADER_SIZE + COMMAND_SIZE, 0);
    for (number, value) in attributes {
        batch.extend(((ATTRIBUTE_HEADER_SIZE + value.len()) as u16).to_ne_bytes());
        batch.extend(number.to_ne_bytes());
        batch.extend_from_slice(value);
        batch.resize(batch.len().next_multiple_of(ALIGNMENT), 0);
    }
    let message = &mut batch[start..];
    let length = message.len() as u32;
    message[..4].copy_from_slice(&length.to_ne_bytes());
    message[4..6].copy_from_slice(&family.to_ne_bytes());
    message[6..8].copy_from_slice(&(flags | libc::NLM_F_REQUEST as u16).to_ne_bytes());
    message[HEADER_SIZE] = command;
}

/// Reads the one message in a datagram.
pub fn parse(datagram: &[u8]) -> Option<Message<'_>> {
    let length = u32::from_ne_bytes(*datagram.first_chunk()?) as usize;
    let kind = u16::from_ne_bytes(*datagram.get(4..)?.first_chunk()?);
    let body = datagram.get(HEADER_SIZE..length)?;
    let (first, rest) = body.split_first_chunk::<COMMAND_SIZE>()?;
    Some(match kind {
        ERROR => Message::Outcome(i32::from_ne_bytes(*first)),
        _ => Message::Command(first[0], Attributes(rest)),
    })
}

impl<'a> Attributes<'a> {
    /// The value of the attribute with this number.
    pub fn get(mut self, wanted: u16) -> Option<&'a [u8]> {
        self.find_map(|(number, value)| (number == wanted).then_some(value))
    }
}

impl<'a> Iterator for Attributes<'a> {
    type Item = Attribute<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let [a, b, c, d] = *self.0.first_chunk()?;
        let length = usize::from(u16::from_ne_bytes([a, b]));
        let value = self.0.get(ATTRIBUTE_HEADER_SIZE..length)?;
        self.0 = self.0.get(length.next_multiple_of(ALIGNMENT)..).unwrap_or_default();
        Some((u16::from_ne_bytes([c, d]), value))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_request_reads_back(command: u8, values in vec((any::<u16>(), vec(any::<u8>(), 0..9)), 0..5)) {
            let attributes: Vec<_> = values.iter().map(|(number, value)| (*number, &value[..])).collect();
            let mut batch = Vec::new();
            append(&mut batch, 30, 0, command, &attributes);
            let Some(Message::Command(read, read_attributes)) = parse(&batch) else {
                panic!("it was refused");
            };
            prop_assert_eq!((read, read_attributes.collect::<Vec<_>>()), (command, attributes));
        }

        #[test]
        fn attributes_stay_within_any_bytes(bytes in vec(0..12_u8, 0..64)) {
            let size: usize = Attributes(&bytes).map(|(_, value)| value.len() + 4).sum();
            prop_assert!(size <= bytes.len());
        }
    }
}
