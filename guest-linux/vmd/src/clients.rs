//! The daemon's socket, and the orders that are under way on it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::mem::replace;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use lull_sandbox_protocol::control::{CREDIT, Reply, Request, ToVm};
use lull_sandbox_protocol::local::{Answer, MAX_PACKET, Order};
use lull_sandbox_protocol::{decode, encode};
use rustix::event::{Timespec, epoll};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

/// Any more wait to be accepted.
const MAX_CLIENTS: usize = 64;

/// It polls as readable when [`Clients::serve`] has work.
pub struct Clients {
    listener: UnixListener,
    events: OwnedFd,
    clients: Vec<Client>,
    last_number: u64,
    /// Requests that the VM still works on for nobody.
    cancelled: Vec<u64>,
}

struct Client {
    socket: UnixStream,
    number: u64,
    stage: Stage,
    /// Encoded answers that the socket had no room for. Credit bounds their number.
    answers: VecDeque<Vec<u8>>,
}

enum Stage {
    Silent,
    Ordered,
    Waiting(Request),
    /// With the VM, which may send so many more replies.
    Sent {
        credit: u32,
    },
    Answered,
}

/// The VM sent a reply that it had no credit for.
#[derive(Debug, Eq, PartialEq)]
pub struct Overdrawn;

impl Clients {
    /// Listens at `path`, in place of a socket that an earlier daemon left there.
    pub fn new(path: &Path) -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket =
            rustix::net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
        let _ = std::fs::remove_file(path);
        rustix::net::bind(&socket, &SocketAddrUnix::new(path)?)?;
        rustix::fs::chmod(path, 0o600.into())?;
        rustix::net::listen(&socket, 1024)?;
        let events = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        watch(&events, &socket)?;
        let listener = socket.into();
        Ok(Self { listener, events, clients: Vec::new(), last_number: 0, cancelled: Vec::new() })
    }

    /// Accepts, reads and writes whatever it can. Gives each new order, and its number.
    pub fn serve(&mut self) -> Vec<(u64, Order)> {
        let mut events = Vec::with_capacity(MAX_CLIENTS + 1);
        let room = rustix::buffer::spare_capacity(&mut events);
        let _ = epoll::wait(&self.events, room, Some(&Timespec::default()));

        let (mut orders, mut buffer) = (Vec::new(), vec![0; MAX_PACKET]);
        self.clients.retain_mut(|client| {
            let stays = client.write() && client.read(&mut buffer, &mut orders);
            if !stays && matches!(client.stage, Stage::Sent { .. }) {
                self.cancelled.push(client.number);
            }
            stays
        });
        while self.clients.len() < MAX_CLIENTS
            && let Ok((socket, _)) = self.listener.accept()
        {
            if socket.set_nonblocking(true).and_then(|()| watch(&self.events, &socket)).is_ok() {
                self.last_number += 1;
                let (number, answers) = (self.last_number, VecDeque::new());
                self.clients.push(Client { socket, number, stage: Stage::Silent, answers });
            }
        }
        orders
    }

    /// Gives an order its only answer.
    pub fn answer(&mut self, number: u64, answer: &Answer) {
        if let Some(client) = self.find(number) {
            client.finish(answer);
        }
    }

    /// Keeps a request until the VM can take it.
    pub fn queue(&mut self, number: u64, request: Request) {
        if let Some(client) = self.find(number) {
            client.stage = Stage::Waiting(request);
        }
    }

    /// Whether the VM owes anybody a reply.
    pub fn await_replies(&self) -> bool {
        self.clients.iter().any(|c| matches!(c.stage, Stage::Waiting(_) | Stage::Sent { .. }))
    }

    /// The next message for a VM that is up. It counts as sent.
    pub fn next_message(&mut self) -> Option<ToVm> {
        let cancel = self.cancelled.pop().map(ToVm::Cancel);
        cancel.or_else(|| self.clients.iter_mut().find_map(Client::next_message))
    }

    /// Passes on a reply. One to a request that was cancelled, or never made, is dropped.
    pub fn pass_on(&mut self, number: u64, reply: Reply) -> Result<(), Overdrawn> {
        let Some(client) = self.find(number) else { return Ok(()) };
        let Stage::Sent { credit } = &mut client.stage else { return Ok(()) };
        *credit = credit.checked_sub(1).ok_or(Overdrawn)?;
        if reply.is_last() {
            client.stage = Stage::Answered;
        }
        client.send(&Answer::Reply(reply));
        Ok(())
    }

    /// Fails the requests that the VM had. `how` continues "the VM ...".
    pub fn lose_sent(&mut self, how: &str) {
        self.cancelled.clear();
        self.lose(how, |stage| matches!(stage, Stage::Sent { .. }));
    }

    /// Fails the requests that wait for it.
    pub fn lose_waiting(&mut self, how: &str) {
        self.lose(how, |stage| matches!(stage, Stage::Waiting(_)));
    }

    fn lose(&mut self, how: &str, is_lost: impl Fn(&Stage) -> bool) {
        let lost = self.clients.iter_mut().filter(|client| is_lost(&client.stage));
        lost.for_each(|client| client.finish(&Answer::Lost(how.to_owned())));
    }

    fn find(&mut self, number: u64) -> Option<&mut Client> {
        self.clients.iter_mut().find(|client| client.number == number)
    }
}

impl AsFd for Clients {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}

fn watch(events: &OwnedFd, socket: impl AsFd) -> io::Result<()> {
    let changes = epoll::EventFlags::IN | epoll::EventFlags::OUT | epoll::EventFlags::ET;
    Ok(epoll::add(events, socket, epoll::EventData::new_u64(0), changes)?)
}

impl Client {
    /// Says whether the client is still there. Anything after its order counts as leaving.
    fn read(&mut self, buffer: &mut [u8], orders: &mut Vec<(u64, Order)>) -> bool {
        loop {
            let order = match (self.socket.read(buffer), &self.stage) {
                (Ok(length), Stage::Silent) => decode(&buffer[..length]),
                (result, _) => return result.is_err_and(|e| e.kind() == ErrorKind::WouldBlock),
            };
            let Ok(order) = order else { return false };
            self.stage = Stage::Ordered;
            orders.push((self.number, order));
        }
    }

    /// Says whether the client is still there.
    fn write(&mut self) -> bool {
        while let Some(answer) = self.answers.front() {
            if let Err(error) = self.socket.write(answer) {
                return error.kind() == ErrorKind::WouldBlock;
            }
            self.answers.pop_front();
        }
        true
    }

    fn send(&mut self, answer: &Answer) {
        self.answers.push_back(encode(answer));
        self.write();
    }

    fn finish(&mut self, answer: &Answer) {
        self.stage = Stage::Answered;
        self.send(answer);
    }

    fn next_message(&mut self) -> Option<ToVm> {
        match &mut self.stage {
            Stage::Waiting(request) => {
                let request = replace(request, Request::Nothing);
                self.stage = Stage::Sent { credit: CREDIT };
                Some(ToVm::Request(self.number, request))
            }
            Stage::Sent { credit } if *credit <= CREDIT / 2 && self.answers.is_empty() => {
                Some(ToVm::Credit(self.number, CREDIT - replace(credit, CREDIT)))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests;
