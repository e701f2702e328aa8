//! One request's connection to BlueZ.
//!
//! BlueZ ties a scan, a pairing and a subscription to the connection that asked for it, so
//! whichever way a request ends, dropping its connection tidies up.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use dbus::arg::{AppendAll, IterAppend, ReadAll, RefArg, Variant};
use dbus::channel::Channel;
use dbus::{Message, MessageType};

use crate::failure::Failure;

/// The interface of the local radio.
pub const ADAPTER: &str = "org.bluez.Adapter1";
/// The interface of a remote device.
pub const DEVICE: &str = "org.bluez.Device1";
/// The interface of a GATT characteristic.
pub const CHARACTERISTIC: &str = "org.bluez.GattCharacteristic1";
/// The interface through which properties are set and their changes announced.
pub const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
/// Longer than any of Bluetooth's own time limits.
pub const PATIENCE: Duration = Duration::from_secs(60);

const ADDRESS: &str = "unix:path=/run/dbus/system_bus_socket";
/// How often a request that waits looks again.
const TICK: Duration = Duration::from_millis(200);

/// A connection.
pub struct Bus<'a> {
    channel: Channel,
    is_cancelled: &'a dyn Fn() -> bool,
    signals: VecDeque<Message>,
}

impl<'a> Bus<'a> {
    /// Connects. Every wait fails once `is_cancelled` holds.
    pub fn open(is_cancelled: &'a dyn Fn() -> bool) -> Result<Self, Failure> {
        let mut channel = Channel::open_private(ADDRESS)?;
        channel.register()?;
        Ok(Self { channel, is_cancelled, signals: VecDeque::new() })
    }

    /// Calls a method of one of BlueZ's objects.
    pub fn call<R: ReadAll>(
        &mut self,
        path: &str,
        (interface, method): (&str, &str),
        arguments: impl AppendAll,
    ) -> Result<R, Failure> {
        let call = method_call(path, (interface, method), arguments);
        self.exchange(call, &mut dbus::channel::default_reply)
    }

    /// Like [`Self::call`], but fails with what `obstacle` finds, as soon as it finds something.
    pub fn call_unless<R: ReadAll>(
        &mut self,
        call: Message,
        obstacle: &dyn Fn() -> Option<Failure>,
    ) -> Result<R, Failure> {
        self.exchange_unless(call, &mut dbus::channel::default_reply, obstacle)
    }

    /// Sets a property of one of BlueZ's objects.
    pub fn set(
        &mut self,
        path: &str,
        interface: &str,
        name: &str,
        on: bool,
    ) -> Result<(), Failure> {
        let value: Box<dyn RefArg> = Box::new(on);
        self.call(path, (PROPERTIES, "Set"), (interface, name, Variant(value)))
    }

    /// Sends `call`, and has `answer` deal with the calls that arrive before its reply.
    pub fn exchange<R: ReadAll>(
        &mut self,
        call: Message,
        answer: &mut dyn FnMut(&Message) -> Option<Message>,
    ) -> Result<R, Failure> {
        self.exchange_unless(call, answer, &|| None)
    }

    fn exchange_unless<R: ReadAll>(
        &mut self,
        call: Message,
        answer: &mut dyn FnMut(&Message) -> Option<Message>,
        obstacle: &dyn Fn() -> Option<Failure>,
    ) -> Result<R, Failure> {
        let serial = self.channel.send(call).map_err(|()| Failure::Bus)?;
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            let message = self.receive()?;
            obstacle().map_or(Ok(()), Err)?;
            let Some(mut message) = message else { continue };
            match message.msg_type() {
                MessageType::Signal => self.signals.push_back(message),
                MessageType::MethodCall => {
                    if let Some(reply) = answer(&message) {
                        self.channel.send(reply).map_err(|()| Failure::Bus)?;
                    }
                }
                _ if message.get_reply_serial() == Some(serial) => {
                    return Ok(message.as_result()?.read_all()?);
                }
                _ => {}
            }
        }
        Err(Failure::TimedOut)
    }

    /// Asks for the changes to the properties of the object at `path`, and of those below it.
    pub fn watch(&mut self, path: &str) -> Result<(), Failure> {
        let rule = format!("type='signal',interface='{PROPERTIES}',path_namespace='{path}'");
        let bus = "org.freedesktop.DBus";
        let call = Message::call_with_args(bus, "/org/freedesktop/DBus", bus, "AddMatch", (rule,));
        self.exchange(call, &mut dbus::channel::default_reply)
    }

    /// Waits for the next signal.
    pub fn next_signal(&mut self) -> Result<Message, Failure> {
        loop {
            let message = match self.signals.pop_front() {
                None => self.receive()?,
                queued => queued,
            };
            if let Some(signal) = message.filter(|m| m.msg_type() == MessageType::Signal) {
                return Ok(signal);
            }
        }
    }

    /// Repeats `look` until it finds something, or `limit` has passed.
    pub fn poll<T>(
        &mut self,
        limit: Duration,
        mut look: impl FnMut(&mut Self) -> Result<Option<T>, Failure>,
    ) -> Result<Option<T>, Failure> {
        let deadline = Instant::now() + limit;
        loop {
            let is_last = Instant::now() >= deadline;
            match look(self)? {
                None if !is_last => drop(self.receive()?),
                outcome => return Ok(outcome),
            }
        }
    }

    /// Keeps the connection for answering calls, on any thread.
    pub fn into_listener(self) -> Listener {
        Listener(self.channel)
    }

    fn receive(&self) -> Result<Option<Message>, Failure> {
        if (self.is_cancelled)() {
            return Err(Failure::Cancelled);
        }
        self.channel.blocking_pop_message(TICK).map_err(|_| Failure::Bus)
    }
}

/// A connection that only answers.
pub struct Listener(Channel);

impl Listener {
    /// Answers each call, and sleeps between them, until the bus goes.
    pub fn serve(self, answer: impl Fn(&Message) -> Message) {
        while self.0.read_write(None).is_ok() {
            let messages = std::iter::from_fn(|| self.0.pop_message());
            for call in messages.filter(|message| message.msg_type() == MessageType::MethodCall) {
                // If this fails, so does the next read.
                let _ = self.0.send(answer(&call));
            }
        }
    }
}

/// A call of a method of one of BlueZ's objects.
pub fn method_call(
    path: &str,
    (interface, method): (&str, &str),
    arguments: impl AppendAll,
) -> Message {
    let mut call =
        Message::method_call(&"org.bluez".into(), &path.into(), &interface.into(), &method.into());
    arguments.append(&mut IterAppend::new(&mut call));
    call.set_auto_start(false);
    call
}
