//! Clients that die, and a supplicant and an OP-TEE that restart, in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use lull_supplicant::message::*;
use lull_supplicant::{Output, Relay};

/// A file's or a buffer's own number. Its count shows who holds it.
type Thing = Rc<u64>;

/// What the relay calls a file, which the next supplicant inherits under that number.
fn inherited(file: &Thing) -> u64 {
    1000 + **file
}

fn value(a: u64, b: u64) -> Param {
    Param { attr: VALUE_INOUT, a, b, c: 0 }
}

struct World {
    relay: Relay<Thing>,
    random: fastrand::Rng,
    generation: u64,
    all: Vec<Thing>,
    /// Each request that the driver awaits a reply to.
    awaited: BTreeMap<u64, Message>,
    /// What OP-TEE has been given, in any generation: a handle, the file, and that generation.
    handles: Vec<(u64, u64, u64)>,
    buffers: Vec<u64>,
    /// The supplicant's descriptors, buffers and work.
    open_files: BTreeMap<u64, Thing>,
    mapped: BTreeMap<u64, Thing>,
    working_on: Vec<Message>,
    writes: usize,
}

impl World {
    fn make(&mut self) -> Thing {
        self.all.push(Rc::new(self.all.len() as u64));
        self.all.last().unwrap().clone()
    }

    /// It does not wait for earlier requests, as after their clients were killed. A write carries
    /// the file that is meant and the writer's generation.
    fn ask(&mut self) {
        let buffer = self.random.choice(self.buffers.clone());
        let mut request =
            match (self.random.u8(..8), self.random.choice(self.handles.clone()), buffer) {
                (0..4, Some((handle, file, generation)), Some(c)) => {
                    let data = Param { attr: MEMREF_INPUT, c, ..Param::default() };
                    Message::new(CMD_FS, &[value(FS_WRITE, handle), data, value(file, generation)])
                }
                (4, Some((handle, ..)), _) => Message::new(CMD_FS, &[value(FS_CLOSE, handle)]),
                (5, _, Some(buffer)) => {
                    self.buffers.retain(|&other| other != buffer);
                    Message::new(CMD_SHM_FREE, &[value(0, buffer)])
                }
                (6, ..) => Message::new(CMD_SHM_ALLOC, &[value(0, 4096)]),
                _ => Message::new(
                    CMD_FS,
                    &[value(FS_OPEN, 0), value(self.generation, 0), value(0, 0)],
                ),
            };
        request.meta.a = (1..).find(|id| !self.awaited.contains_key(id)).unwrap();
        self.awaited.insert(request.meta.a, request);
        self.relay.request(request, self.generation);
    }

    /// The supplicant's threads finish in any order.
    fn work(&mut self) {
        let Some(place) = self.random.choice(0..self.working_on.len()) else { return };
        let (mut reply, mut made) = (self.working_on.remove(place), None);
        if reply.opens_file() {
            let (file, number) =
                (self.make(), (3..).find(|n| !self.open_files.contains_key(n)).unwrap());
            (reply.params[2].a, reply.params[2].b) = (number, *file);
            self.open_files.insert(number, made.insert(file).clone());
        } else if reply.word == CMD_SHM_ALLOC {
            let buffer = self.make();
            reply.params[0].c = *buffer;
            self.mapped.insert(*buffer, made.insert(buffer).clone());
        } else if let Some(buffer) = reply.freed_buffer() {
            self.mapped.remove(&buffer);
        } else if reply.file_operation() == Some(FS_CLOSE) {
            self.open_files.remove(&reply.file().unwrap()).expect("it closes what is not open");
        } else {
            assert_eq!(*self.open_files[&reply.file().unwrap()], reply.params[2].a, "wrong file");
            assert!(self.mapped.contains_key(&reply.params[1].c), "the buffer has gone");
            self.writes += 1;
        }
        self.relay.reply(Message { word: SUCCESS, ..reply }, made);
    }

    fn kill_supplicant(&mut self) {
        (self.open_files, self.mapped, self.working_on) = Default::default();
        let passed = std::cell::RefCell::new(BTreeMap::new());
        self.relay.supplicant_ended(|file| {
            passed.borrow_mut().insert(inherited(file), file.clone());
            inherited(file)
        });
        self.open_files = passed.take();
    }

    fn carry_out(&mut self, newest_heard: u64) {
        for output in self.relay.advance() {
            match output {
                Output::Ask(request) => {
                    let is_about_files = |message: &Message| message.word == CMD_FS;
                    assert!(
                        !is_about_files(&request) || !self.working_on.iter().any(is_about_files)
                    );
                    if request.file_operation() == Some(FS_WRITE) {
                        assert_eq!(request.params[2].b, newest_heard, "a dead OP-TEE writes");
                    }
                    self.working_on.push(request);
                }
                Output::Answer(reply, opened) => {
                    let request = self.awaited.remove(&reply.meta.a).expect("nobody asked");
                    if let Some(handle) = opened {
                        assert_eq!(handle, reply.params[2].a);
                        self.handles.push((handle, reply.params[2].b, request.params[1].a));
                        self.handles.drain(..self.handles.len().saturating_sub(4));
                    } else if request.word == CMD_SHM_ALLOC && reply.word == SUCCESS {
                        self.buffers.push(reply.params[0].c);
                    }
                }
            }
        }
    }

    fn settle(&mut self, newest_heard: u64) {
        self.carry_out(newest_heard);
        while !self.working_on.is_empty() {
            self.work();
            self.carry_out(newest_heard);
        }
    }
}

#[test]
fn no_write_goes_astray_each_request_is_answered_once_and_nothing_stays_open() {
    let mut writes = 0;
    for seed in 0..300 {
        let (all, awaited, handles, buffers, open_files, mapped, working_on) = Default::default();
        let (relay, random) = (Relay::new(u64::MAX - seed), fastrand::Rng::with_seed(seed));
        let world = &mut World {
            relay,
            random,
            generation: 1,
            all,
            awaited,
            handles,
            buffers,
            open_files,
            mapped,
            working_on,
            writes: 0,
        };
        let mut newest_heard = 1;
        for _ in 0..300 {
            match world.random.u8(..100) {
                0 => world.generation += 1,
                1 => world.kill_supplicant(),
                2..45 => {
                    world.ask();
                    newest_heard = world.generation;
                }
                _ => world.work(),
            }
            world.carry_out(newest_heard);
        }
        world.settle(newest_heard);
        assert!(world.awaited.is_empty(), "{seed}");

        world.relay.request(Message::new(CMD_SHM_FREE, &[value(0, u64::MAX)]), u64::MAX);
        world.awaited.insert(0, Message::new(CMD_SHM_FREE, &[]));
        let idle: BTreeSet<_> = world.relay.idle_buffers().map(|(id, _)| id).collect();
        idle.into_iter().for_each(|id| world.relay.free(id));
        world.settle(u64::MAX);
        assert!(world.all.iter().all(|thing| Rc::strong_count(thing) == 1), "{seed}");
        writes += world.writes;
    }
    assert!(writes > 1000, "{writes}");
}
