//! What a USB interface says that it is.

use std::fmt;

use lull_sandbox_protocol::UsbClass;

const INTERFACE_DESCRIPTOR: u8 = 4;
const HID: u8 = 3;
/// The subclass of HID whose protocol tells keyboards from mice.
const BOOT: u8 = 1;
const HUB: u8 = 9;

/// An interface's class, subclass and protocol.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Class(pub [u8; 3]);

impl Class {
    /// The classes in a device's raw descriptors, each once. It stops at a malformed one.
    pub fn all_in(mut descriptors: &[u8]) -> Vec<Self> {
        let mut classes = Vec::new();
        while let [length @ 2..=u8::MAX, ..] = *descriptors
            && let Some((descriptor, rest)) = descriptors.split_at_checked(length.into())
        {
            if let [_, INTERFACE_DESCRIPTOR, _, _, _, class, subclass, protocol, ..] = *descriptor
                && !classes.contains(&Self([class, subclass, protocol]))
            {
                classes.push(Self([class, subclass, protocol]));
            }
            descriptors = rest;
        }
        classes
    }

    pub fn is_among(self, allowed: &[UsbClass]) -> bool {
        self.known().is_some_and(|class| allowed.contains(&class))
    }

    fn known(self) -> Option<UsbClass> {
        match self.0 {
            [HID, BOOT, 1] => Some(UsbClass::Keyboard),
            [HID, BOOT, 2] => Some(UsbClass::Mouse),
            [HUB, ..] => Some(UsbClass::Hub),
            _ => None,
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(known) = self.known() {
            return known.fmt(f);
        }
        f.write_str(match self.0[0] {
            0x01 => "audio",
            0x02 | 0x0a => "communications",
            HID => "other-hid",
            0x06 => "image",
            0x07 => "printer",
            0x08 => "storage",
            0x0b => "smart-card",
            0x0e => "video",
            0xe0 => "wireless",
            0xff => "vendor",
            other => return write!(f, "class-{other:02x}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_interfaces_up_to_a_malformed_descriptor() {
        let keyboard = [9, 4, 0, 0, 1, 3, 1, 1, 0];
        let storage = [9, 4, 1, 0, 2, 8, 6, 0x50, 0];
        let names = |parts: &[&[u8]]| -> Vec<_> {
            Class::all_in(&parts.concat()).iter().map(Class::to_string).collect()
        };
        assert_eq!(names(&[&[3, 1, 4], &keyboard, &storage, &keyboard]), ["keyboard", "storage"]);
        assert_eq!(names(&[&storage, &[0], &keyboard]), ["storage"]);
        assert!(names(&[&keyboard[..8]]).is_empty());
    }

    #[test]
    fn any_bytes_give_no_more_classes_than_they_have_room_for() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let bytes: Vec<_> = (0..random.usize(..200)).map(|_| random.u8(..12)).collect();
            assert!(Class::all_in(&bytes).len() <= bytes.len() / 8);
        }
    }
}
