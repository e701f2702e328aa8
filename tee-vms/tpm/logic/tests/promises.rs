//! What the TEE promises around any library. The engine here is a model that only counts.

use lull_abi::BootInfo;
use lull_service::Error;
use lull_tpm::{Engine, MAX_WAITING, Tpm, Vault};
use lull_tpm_protocol::{Digest, Request};
use std::cell::RefCell;
use std::rc::Rc;
use zerocopy::FromZeros;

/// Adds one to the permanent state, and answers with the sum.
const COUNT: &[u8] = b"count";
/// Answers with all that PCR 8 was extended with.
const READ: &[u8] = b"read";
const UNKNOWN: Digest = [0xee; 32];

#[derive(Default)]
struct Model {
    count: u8,
    has_changed: bool,
    pcr_8: Vec<u8>,
}

impl Engine for Model {
    fn power_on(&mut self, state: Option<&[u8]>) -> Result<(), Error> {
        let count = state.map_or(0, |state| state[0]);
        *self = Self { count, has_changed: true, pcr_8: Vec::new() };
        Ok(())
    }

    fn execute(&mut self, command: &[u8]) -> Vec<u8> {
        match command {
            COUNT => {
                (self.count, self.has_changed) = (self.count + 1, true);
                return vec![self.count];
            }
            READ => return self.pcr_8.clone(),
            _ if command[6..].starts_with(&[0, 0, 1, 0x82, 0, 0, 0, 8]) => {
                self.pcr_8.extend(command.last_chunk::<32>().unwrap());
            }
            _ => {}
        }
        vec![0; 10]
    }

    fn take_change(&mut self) -> Option<Vec<u8>> {
        std::mem::take(&mut self.has_changed).then(|| vec![self.count])
    }
}

/// The stored state, and whether Linux keeps the vault from answering.
#[derive(Clone, Default)]
struct Shelf(Rc<RefCell<(Vec<u8>, bool)>>);

impl Shelf {
    fn reach(&self) -> Result<(), Error> {
        if self.0.borrow().1 { Err(Error::new("restarted")) } else { Ok(()) }
    }

    fn start(&self, generation: u64) -> Tpm<Model, Self> {
        Tpm::new(Model::default(), self.clone(), &BootInfo::new_zeroed(), generation)
    }
}

impl Vault for Shelf {
    fn load(&mut self) -> Result<Vec<u8>, Error> {
        self.reach().map(|()| self.0.borrow().0.clone())
    }

    fn save(&mut self, state: &[u8]) -> Result<(), Error> {
        self.reach().map(|()| self.0.borrow_mut().0 = state.into())
    }

    fn random(&mut self) -> Result<Digest, Error> {
        self.reach().map(|()| UNKNOWN)
    }

    fn token(&mut self, _: &[u8], data: &[u8]) -> Result<Vec<u8>, Error> {
        self.reach().map(|()| data.into())
    }
}

fn ask(tpm: &mut Tpm<Model, Shelf>, request: Request) -> Result<Vec<u8>, Error> {
    tpm.answer(&request.encode().collect::<Vec<_>>())
}

#[test]
fn no_answer_is_given_twice_and_no_measurement_is_lost_unnoticed() {
    for seed in 0..200 {
        let (mut random, shelf) = (fastrand::Rng::with_seed(seed), Shelf::default());
        let (mut tpm, mut highest) = (shelf.start(1), 0);
        // All since the machine started, unless the TEE has been restarted.
        let mut measured = Some(Vec::<u8>::new());
        for _ in 0..100 {
            shelf.0.borrow_mut().1 = random.u8(..3) == 0;
            match random.u8(..12) {
                0 => (tpm, measured) = (shelf.start(1), Some(Vec::new())),
                1 => (tpm, measured) = (shelf.start(2), None),
                2..5 => {
                    let digest = &[random.u8(..9); 32];
                    ask(&mut tpm, Request::Measure { pcr: 8, digest }).unwrap();
                    measured.iter_mut().for_each(|all| all.extend(digest));
                }
                5..8 => match (ask(&mut tpm, Request::Command(READ)), &measured) {
                    (Ok(pcr), Some(measured)) => assert_eq!(pcr, *measured, "seed {seed}"),
                    (Ok(pcr), None) => assert!(pcr.starts_with(&UNKNOWN), "seed {seed}"),
                    (Err(_), _) => assert!(shelf.reach().is_err()),
                },
                _ => {
                    let Ok(answer) = ask(&mut tpm, Request::Command(COUNT)) else { continue };
                    assert!(answer[0] > highest, "seed {seed}");
                    highest = answer[0];
                }
            }
        }
    }
}

#[test]
fn too_many_measurements_spoil_every_pcr() {
    let mut tpm = Shelf::default().start(1);
    for _ in 0..MAX_WAITING {
        ask(&mut tpm, Request::Measure { pcr: 9, digest: &[1; 32] }).unwrap();
    }
    assert_eq!(ask(&mut tpm, Request::Command(READ)).unwrap(), UNKNOWN);
}

#[test]
fn a_later_format_is_left_alone() {
    let shelf = Shelf::default();
    shelf.0.borrow_mut().0 = vec![2, 7];
    let error = ask(&mut shelf.start(1), Request::Command(COUNT)).unwrap_err();
    assert!(error.message().contains("a newer Lull"), "{error}");
    assert_eq!(shelf.0.borrow().0, [2, 7]);
}
