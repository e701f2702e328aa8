use std::fs;
use std::sync::atomic::AtomicU64;

use lull_channel::layout::WINDOW_WORDS;
use lull_sandbox_protocol::control::{MAX_FILE, Reply};
use lull_sandbox_protocol::{Settings, decode};

use super::*;

/// A daemon's session, and the VM's end of its channel.
struct Pair<'a> {
    session: Session<'a>,
    vm: Endpoint<'a>,
}

impl Pair<'_> {
    /// Lets both sides work until they are quiet, and returns what the VM heard.
    fn settle(&mut self) -> Vec<ToVm> {
        let (mut heard, mut buffer) = (Vec::new(), vec![0; Lane::Control.capacity()]);
        for _ in 0..5 {
            self.session.receive(Instant::now());
            self.session.send();
            self.vm.update();
            while let Some(bytes) = self.vm.receive(Lane::Control, &mut buffer) {
                heard.push(decode(bytes).unwrap());
            }
        }
        heard
    }

    fn say(&mut self, messages: &[FromVm]) -> Vec<ToVm> {
        assert!(messages.iter().all(|message| self.vm.send(Lane::Control, &encode(message))));
        self.settle()
    }
}

/// Runs `check`, and returns the log.
fn with_pair(check: impl FnOnce(&mut Pair)) -> String {
    let folder = tempfile::tempdir().unwrap();
    let words: Box<[_]> = (0..WINDOW_WORDS).map(|_| AtomicU64::new(0)).collect();
    let window: Box<Window> = words.try_into().unwrap();
    let log = Log::new(folder.path().join("log"));
    let mut life = Life::new(&Settings::default(), Instant::now());
    life.take_action(Instant::now(), false);
    let parts = Parts {
        log: &log,
        life,
        clients: Clients::new(&folder.path().join("socket")).unwrap(),
        store: Store::new(folder.path().join("vm")),
        tap: None,
        inputs: Vec::new(),
    };
    let mut pair = Pair { session: Session::new(&window, parts), vm: Endpoint::guest(&window) };
    assert_eq!(pair.settle(), greeting(b""));
    check(&mut pair);
    fs::read_to_string(folder.path().join("log")).unwrap_or_default()
}

fn greeting(stored: &[u8]) -> [ToVm; 2] {
    [ToVm::Hello(VERSION), ToVm::Welcome { stored: stored.into(), mac_address: None }]
}

#[test]
fn the_next_generation_gets_what_the_last_one_stored() {
    let log = with_pair(|pair| {
        let said = [FromVm::Hello(VERSION), FromVm::Ready, FromVm::Store(b"key".into())];
        assert_eq!(pair.say(&said), [ToVm::Stored(Ok(()))]);
        assert_eq!(pair.session.parts.life.phase(), Phase::Up);
        pair.session.end("stopped");
        assert_eq!(pair.settle(), greeting(b"key"));
    });
    assert_eq!(log, "");
}

#[test]
fn a_breach_of_the_protocol_resets_the_channel_and_has_no_effect() {
    let store = |size| FromVm::Store(vec![1; size]);
    let breaches = [
        (vec![store(1)], "a message before the greeting"),
        (vec![FromVm::Hello(1), store(1)], "the agent speaks version 1"),
        (vec![FromVm::Hello(VERSION), store(1), store(2)], "a second write"),
        (vec![FromVm::Hello(VERSION), FromVm::Ready, store(MAX_FILE + 1)], "malformed"),
    ];
    for (messages, complaint) in breaches {
        let log = with_pair(|pair| {
            assert_eq!(pair.say(&messages), greeting(b""));
            assert_eq!(
                (pair.session.resets, pair.session.parts.life.phase()),
                (1, Phase::Starting)
            );
        });
        assert!(log.contains(complaint), "{log}");
    }
}

#[test]
fn a_babbling_vm_fills_neither_queue_nor_log() {
    let mut random = fastrand::Rng::with_seed(1);
    let log = with_pair(|pair| {
        for _ in 0..2000 {
            let reply = FromVm::Reply(random.u64(..3), Reply::Done);
            let messages = [FromVm::Hello(VERSION), FromVm::Ready, FromVm::Pong, reply];
            let mut bytes = encode(&random.choice(messages).unwrap());
            bytes.extend((random.u8(..8) == 0).then(|| random.u8(..)));
            pair.vm.update();
            pair.vm.send(Lane::Control, &bytes);
            pair.session.receive(Instant::now());
            pair.session.ping();
            pair.session.send();
            assert!(pair.session.outbox.len() <= 3);
        }
        assert!(pair.session.resets > 100);
    });
    assert!(log.lines().count() < 50, "{log}");
}
