//! Reaching an isolated Linux VM through its daemon, `lull-vmd`.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, iter, thread};

use lull_client::Lull;
use lull_sandbox_protocol::control::{MAX_REQUEST, Reply, Request};
use lull_sandbox_protocol::local::{Answer, MAX_PACKET, Order, socket_path};
use lull_sandbox_protocol::{Protocol, Settings, decode, encode};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};

use crate::Failure;

/// How long a daemon that has just been started may take to listen.
const START_PATIENCE: Duration = Duration::from_secs(10);

/// Sends `request` to the sandbox `vm`, or to the only one of its role, and gives the replies.
///
/// Dropping the iterator cancels the request. Escape every string of a reply before showing it.
pub fn ask<P: Protocol>(
    vm: Option<&str>,
    request: &P::Request,
) -> Result<impl Iterator<Item = Result<P::Reply, Failure>> + use<P>, Failure> {
    let name = vm.map_or_else(|| find(P::SANDBOX), |name| Ok(name.to_owned()))?;
    let request = Request::Own(P::SANDBOX.into(), encode(request));
    let mut open = Some(Connection::order(&name, &Order::Ask(request))?);
    Ok(iter::from_fn(move || {
        let mut connection = open.take()?;
        let reply = match connection.reply().transpose()? {
            Ok(Reply::Own(bytes)) => decode(&bytes).map_err(|_| connection.nonsense()),
            Ok(_) => Err(connection.nonsense()),
            Err(failure) => Err(failure),
        };
        open = reply.is_ok().then_some(connection);
        Some(reply)
    }))
}

fn find(role: &str) -> Result<String, Failure> {
    let mut names = Vec::new();
    for entry in fs::read_dir(Settings::FOLDER).into_iter().flatten().flatten() {
        if Settings::read(&entry.path()).map_err(Failure::Vm)?.sandbox.as_deref() == Some(role) {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    match names.as_slice() {
        [name] => Ok(name.clone()),
        [] => Err(Failure::Vm(format!(
            "this system has no {role} sandbox; add a VM with `sandbox = \"{role}\"` to its manifest"
        ))),
        _ => Err(Failure::Vm(format!(
            "this system has several {role} sandboxes; choose with --vm: {}",
            names.join(", ")
        ))),
    }
}

/// An order whose answers are still to be read.
pub struct Connection {
    name: String,
    socket: UnixStream,
    buffer: Vec<u8>,
}

impl Connection {
    /// Gives `order` to the daemon of the VM `name`.
    pub fn order(name: &str, order: &Order) -> Result<Self, Failure> {
        if matches!(order, Order::Ask(request) if request.size() > MAX_REQUEST) {
            let limit = MAX_REQUEST >> 10;
            return Err(Failure::Vm(format!("the request is too long: the limit is {limit} KiB")));
        }
        // Also makes sure that the name is fit for a path.
        Lull::new().info(name)?;
        if !Path::new(Settings::FOLDER).join(name).exists() {
            return Err(Failure::Vm(format!("`{name}` is not an isolated Linux VM")));
        }
        let give_up = Instant::now() + START_PATIENCE;
        loop {
            let problem = match Self::try_order(name, order) {
                Ok(connection) => return Ok(connection),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    format!("permission denied: only root may use `{name}`")
                }
                Err(_) if Instant::now() < give_up => {
                    thread::sleep(Duration::from_millis(100));
                    continue;
                }
                Err(error) => format!(
                    "cannot reach the daemon of `{name}`: {error}; \
                     see /var/log/lull/{name}.log, and start it with `lull-vmd {name} &`"
                ),
            };
            return Err(Failure::Vm(problem));
        }
    }

    /// The same, for a valid `name`, if its daemon listens now.
    pub fn try_order(name: &str, order: &Order) -> io::Result<Self> {
        let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::SEQPACKET, None)?;
        rustix::net::connect(&socket, &SocketAddrUnix::new(socket_path(name))?)?;
        let mut socket = UnixStream::from(socket);
        socket.write_all(&encode(order))?;
        Ok(Self { name: name.to_owned(), socket, buffer: vec![0; MAX_PACKET] })
    }

    /// The next answer, unless `limit` passes first.
    pub fn answer_within(&mut self, limit: Option<Duration>) -> Result<Option<Answer>, Failure> {
        let read = self.socket.set_read_timeout(limit);
        match read.and_then(|()| self.socket.read(&mut self.buffer)) {
            Ok(length @ 1..) => {
                decode(&self.buffer[..length]).map_err(|_| self.nonsense()).map(Some)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            _ => Err(Failure::Vm(format!(
                "the daemon of `{0}` has ended; see /var/log/lull/{0}.log",
                self.name
            ))),
        }
    }

    /// The next reply, or nothing once the order has succeeded.
    pub fn reply(&mut self) -> Result<Option<Reply>, Failure> {
        let answer = self.answer_within(None)?;
        let name = &self.name;
        match answer {
            Some(Answer::Reply(Reply::Done)) => Ok(None),
            Some(Answer::Reply(Reply::Failed(why))) => Err(Failure::Vm(format!("`{name}`: {why}"))),
            Some(Answer::Reply(reply)) => Ok(Some(reply)),
            Some(Answer::Refused(why)) => Err(Failure::Vm(why)),
            Some(Answer::Lost(how)) => {
                Err(Failure::Vm(format!("`{name}` {how}; see `lullctl log {name}`")))
            }
            Some(Answer::Status(_)) | None => Err(self.nonsense()),
        }
    }

    /// The failure for an answer that does not fit the order.
    pub fn nonsense(&self) -> Failure {
        Failure::Vm(format!("`{}` gave an answer that makes no sense here", self.name))
    }
}
