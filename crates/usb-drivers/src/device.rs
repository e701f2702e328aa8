//! A USB device at the far end of the channel.

use crate::descriptors::{CONFIGURATION, Interface, Pipe};
use crate::usbip::{Client, IN, Urb};
use crate::{Class, Error};
use alloc::collections::VecDeque;
use alloc::{rc::Rc, string::String, vec::Vec};
use core::cell::RefCell;
use core::pin::Pin;
use core::task::{Context, Poll};
use lull_usb_channel::MAX_TEXT;

const CLEAR_FEATURE: u8 = 1;
const GET_DESCRIPTOR: u8 = 6;
const SET_CONFIGURATION: u8 = 9;
const TO_ENDPOINT: u8 = 2;
/// The length of a configuration descriptor without those that follow it.
const CONFIGURATION_HEAD: u16 = 9;

/// What a task and its session share.
#[derive(Default)]
pub(crate) struct Shared {
    pub client: Client,
    pub notices: VecDeque<String>,
}

/// The device that the user has lent to a task.
#[derive(Clone, Default)]
pub struct Device(pub(crate) Rc<RefCell<Shared>>);

/// A control request that sends no data.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "they are the USB specification's fields")]
pub struct Setup {
    pub request_type: u8,
    pub request: u8,
    pub value: u16,
    pub index: u16,
    pub length: u16,
}

/// A transfer that is under way, whether or not it is awaited yet. It gives what was read.
#[must_use = "its outcome is kept until it is awaited"]
pub struct Transfer {
    device: Device,
    number: u32,
}

impl Future for Transfer {
    type Output = Result<Vec<u8>, Error>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        self.device.0.borrow_mut().client.take(self.number).map_or(Poll::Pending, Poll::Ready)
    }
}

impl Device {
    /// Shows a line to the proxy's user, unseen by Linux. It is cut to [`MAX_TEXT`] bytes.
    pub fn tell(&self, text: &str) {
        let end = (0..=MAX_TEXT).rev().find(|&end| text.is_char_boundary(end));
        self.0.borrow_mut().notices.push_back(text[..end.unwrap_or(0)].into());
    }

    /// Starts a control transfer.
    pub fn control(&self, setup: Setup) -> Transfer {
        let Setup { request_type, request, value, index, length } = setup;
        let [[a, b], [c, d], [e, f]] = [value, index, length].map(u16::to_le_bytes);
        let setup = [request_type, request, a, b, c, d, e, f];
        self.submit(&Urb { endpoint: request_type & IN, setup, room: length, ..Urb::default() })
    }

    /// Starts to read up to `room` bytes from a bulk or interrupt endpoint.
    pub fn read(&self, pipe: Pipe, room: u16) -> Transfer {
        self.submit(&Urb { room, ..Self::urb_for(pipe) })
    }

    /// Starts to write to one. It fails unless the device takes all of `data`.
    pub fn write(&self, pipe: Pipe, data: &[u8]) -> Transfer {
        self.submit(&Urb { data, ..Self::urb_for(pipe) })
    }

    /// Lets a stalled endpoint carry on.
    pub async fn clear_halt(&self, pipe: Pipe) -> Result<(), Error> {
        let (request_type, index) = (TO_ENDPOINT, pipe.address.into());
        let setup = Setup { request_type, request: CLEAR_FEATURE, index, ..Setup::default() };
        self.control(setup).await.map(drop)
    }

    /// Selects the device's first configuration, and returns its interface of this `class`.
    pub async fn configure(&self, class: Class) -> Result<Interface, Error> {
        let value = u16::from_be_bytes([CONFIGURATION, 0]);
        let get = Setup { request_type: IN, request: GET_DESCRIPTOR, value, ..Setup::default() };
        let [_, _, low, high, ..] =
            self.control(Setup { length: CONFIGURATION_HEAD, ..get }).await?[..]
        else {
            return Err(Error::Malformed("configuration descriptor"));
        };
        let length = u16::from_le_bytes([low, high]).max(CONFIGURATION_HEAD);
        let descriptors = self.control(Setup { length, ..get }).await?;
        let interface = Interface::find(&descriptors, class.interface());
        let interface = interface.ok_or(Error::WrongClass(class))?;
        let value = interface.configuration.into();
        self.control(Setup { request: SET_CONFIGURATION, value, ..Setup::default() }).await?;
        Ok(interface)
    }

    fn urb_for(pipe: Pipe) -> Urb<'static> {
        // Linux refuses to poll with an interval of zero.
        let interval = if pipe.kind == Pipe::INTERRUPT { pipe.interval.max(1) } else { 0 };
        Urb { endpoint: pipe.address, interval, ..Urb::default() }
    }

    fn submit(&self, urb: &Urb) -> Transfer {
        Transfer { device: self.clone(), number: self.0.borrow_mut().client.submit(urb) }
    }
}
