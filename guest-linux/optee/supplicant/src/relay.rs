//! Keeps OP-TEE's requests in order, and its files open, while clients, the supplicant and OP-TEE
//! itself come and go.
//!
//! The driver gives up on a request as soon as its client is killed, though the supplicant may
//! still be working on it. So OP-TEE's own lock does not keep requests apart, and this must.

use std::collections::BTreeMap;

use crate::message::{
    CMD_FS, CMD_SHM_ALLOC, CMD_SHM_FREE, ERROR_COMMUNICATION, FS_CLOSE, Message, Param, SUCCESS,
    VALUE_INOUT, VALUE_INPUT,
};

/// What to do next.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Output {
    /// Give the supplicant this request.
    Ask(Message),
    /// Give the driver this reply. If its client has gone, [`Relay::close`] the file that it opens.
    Answer(Message, Option<u64>),
}

/// Shared memory that the supplicant has made. `D` keeps it, and so its number, in being.
pub struct Buffer<D> {
    /// That descriptor.
    pub descriptor: D,
    generation: u64,
    /// Whether the supplicant that made it has ended. No other can use it.
    is_orphan: bool,
}

struct File<D> {
    descriptor: D,
    generation: u64,
    /// What the present supplicant calls it.
    number: u64,
}

struct Pending {
    request: Message,
    /// The driver's number for it, unless it is our own.
    client: Option<u64>,
    /// Ours, which the supplicant gets. No two are alike.
    ticket: u64,
    generation: u64,
    is_sent: bool,
}

/// The state of one instance's traffic. `D` is a descriptor that closes when it is dropped.
pub struct Relay<D> {
    /// Oldest first.
    pending: Vec<Pending>,
    /// By the handle that OP-TEE has for each. A stale handle so never names another file.
    files: BTreeMap<u64, File<D>>,
    buffers: BTreeMap<u64, Buffer<D>>,
    generation: u64,
    tickets: u64,
    last_handle: u64,
    outputs: Vec<Output>,
}

impl<D> Relay<D> {
    /// `seed` should differ from that of the relay before, whose handles OP-TEE may still have.
    pub fn new(seed: u64) -> Self {
        let (pending, files, buffers, outputs) = Default::default();
        Self { pending, files, buffers, generation: 0, tickets: 0, last_handle: seed, outputs }
    }

    /// Takes a request from the driver. `generation` is OP-TEE's, read after the request came.
    pub fn request(&mut self, request: Message, generation: u64) {
        if generation != self.generation {
            self.generation = generation;
            Vec::from_iter(self.files.keys().copied()).into_iter().for_each(|old| self.close(old));
        }
        self.queue(request, Some(request.meta.a));
    }

    /// Takes the supplicant's `reply`, with the file or buffer that it has made for it.
    pub fn reply(&mut self, mut reply: Message, made: Option<D>) {
        let is_answered = |pending: &mut Pending| pending.is_sent && pending.ticket == reply.meta.a;
        let Some(asked) = self.pending.extract_if(.., is_answered).next() else { return };
        let Pending { request, generation, .. } = asked;
        let mut opened = None;
        if let Some(buffer) = request.freed_buffer() {
            self.buffers.remove(&buffer);
        } else if reply.word == SUCCESS && (request.word == CMD_SHM_ALLOC || request.opens_file()) {
            let Some(descriptor) = made else { return self.fail(asked) };
            if request.opens_file() {
                let handle = self.new_handle();
                let number = std::mem::replace(&mut reply.params[2].a, handle);
                self.files.insert(handle, File { descriptor, generation, number });
                opened = Some(handle);
            } else {
                let buffer = Buffer { descriptor, generation, is_orphan: false };
                self.buffers.insert(reply.params[0].c, buffer);
            }
        }
        self.answer(&asked, reply, opened);
    }

    /// The supplicant has ended. `pass_on` leaves a file to the next, and says what that calls it.
    pub fn supplicant_ended(&mut self, pass_on: impl Fn(&D) -> u64) {
        let lost: Vec<_> = self.pending.extract_if(.., |pending| pending.is_sent).collect();
        lost.into_iter().for_each(|pending| self.fail(pending));
        self.buffers.values_mut().for_each(|buffer| buffer.is_orphan = true);
        self.files.values_mut().for_each(|file| file.number = pass_on(&file.descriptor));
    }

    /// Closes a file that OP-TEE never will.
    pub fn close(&mut self, handle: u64) {
        let param = Param { attr: VALUE_INPUT, a: FS_CLOSE, b: handle, c: 0 };
        self.queue(Message::new(CMD_FS, &[param]), None);
    }

    /// The buffers that no request is using or freeing, each after its number.
    pub fn idle_buffers(&self) -> impl Iterator<Item = (u64, &Buffer<D>)> {
        let is_freed = |id| self.pending.iter().any(|one| one.request.freed_buffer() == Some(id));
        let all = self.buffers.iter().map(|(&id, buffer)| (id, buffer));
        all.filter(move |&(id, _)| !self.is_in_use(id) && !is_freed(id))
    }

    /// Whether there are any buffers at all.
    pub fn has_buffers(&self) -> bool {
        !self.buffers.is_empty()
    }

    /// Frees a buffer that OP-TEE never will.
    pub fn free(&mut self, id: u64) {
        let param = Param { attr: VALUE_INOUT, b: id, ..Param::default() };
        self.queue(Message::new(CMD_SHM_FREE, &[param]), None);
    }

    /// All that can be done now.
    pub fn advance(&mut self) -> Vec<Output> {
        while let Some(place) = (0..self.pending.len()).find(|&place| self.is_ready(place)) {
            self.start(place);
        }
        std::mem::take(&mut self.outputs)
    }

    fn queue(&mut self, request: Message, client: Option<u64>) {
        self.tickets += 1;
        let (ticket, generation) = (self.tickets, self.generation);
        self.pending.push(Pending { request, client, ticket, generation, is_sent: false });
    }

    fn is_in_use(&self, buffer: u64) -> bool {
        self.pending.iter().any(|pending| pending.request.buffers().any(|id| id == buffer))
    }

    fn is_ready(&self, place: usize) -> bool {
        let Pending { request, is_sent, .. } = &self.pending[place];
        let follows =
            |word| self.pending[..place].iter().any(|earlier| earlier.request.word == word);
        match request.freed_buffer() {
            _ if *is_sent => false,
            Some(buffer) => !self.is_in_use(buffer),
            None => request.word != CMD_FS || !follows(CMD_FS),
        }
    }

    /// Sends a request on, or ends it here.
    fn start(&mut self, place: usize) {
        let Pending { mut request, ticket, .. } = self.pending[place];
        if let Some(id) = request.freed_buffer()
            && self.buffers.get(&id).is_none_or(|buffer| buffer.is_orphan)
        {
            self.buffers.remove(&id);
            let done = self.pending.remove(place);
            return self.answer(&done, Message { word: SUCCESS, ..request }, None);
        }
        if self.translate(&mut request).is_none() {
            let refused = self.pending.remove(place);
            return self.fail(refused);
        }
        request.meta.a = ticket;
        self.pending[place].is_sent = true;
        self.outputs.push(Output::Ask(request));
    }

    /// Refuses a request that is left over from an earlier OP-TEE or supplicant.
    fn translate(&mut self, request: &mut Message) -> Option<()> {
        let mut buffers = request.buffers().filter_map(|id| self.buffers.get(&id));
        if buffers.any(|buffer| buffer.is_orphan || buffer.generation != self.generation) {
            return None;
        }
        let Some(handle) = request.file() else { return Some(()) };
        request.params[0].b = if request.file_operation() == Some(FS_CLOSE) {
            self.files.remove(&handle)?.number
        } else {
            self.files.get(&handle).filter(|file| file.generation == self.generation)?.number
        };
        Some(())
    }

    fn fail(&mut self, asked: Pending) {
        self.answer(&asked, Message { word: ERROR_COMMUNICATION, ..asked.request }, None);
    }

    fn answer(&mut self, asked: &Pending, mut reply: Message, opened: Option<u64>) {
        if let Some(client) = asked.client {
            (reply.meta, reply.count) =
                (Param { a: client, ..asked.request.meta }, asked.request.count);
            self.outputs.push(Output::Answer(reply, opened));
        }
    }

    /// OP-TEE keeps it in an `int`, and takes a negative one for none.
    fn new_handle(&mut self) -> u64 {
        loop {
            self.last_handle = self.last_handle.wrapping_add(1) % (1 << 31);
            if !self.files.contains_key(&self.last_handle) {
                return self.last_handle;
            }
        }
    }
}
