//! The power fails at every step, and no counter falls.

mod chip;

use chip::Chip;
use fastrand::Rng;
use lull_counters::{Class, Counters, Error, FlashError};

const COUNTERS: [(Class, [u8; 32]); 3] =
    [(Class::Boot, [0; 32]), (Class::Tee, [0; 32]), (Class::Tee, [0xff; 32])];
const CUT: Error = Error::Flash(FlashError::Timeout);

/// A chip, and the least and the most that each counter may read.
#[derive(Clone)]
struct Device {
    chip: Chip,
    bounds: [(u64, u64); COUNTERS.len()],
}

impl Device {
    fn new(filling: u8, leaves_weak_bits: bool) -> Self {
        let mut chip = Chip::filled_with(filling);
        chip.leaves_weak_bits = leaves_weak_bits;
        Self { chip, bounds: Default::default() }
    }

    /// Boots, checks every counter and makes `raises`, until `fuel` runs out.
    fn run(&mut self, fuel: Option<usize>, raises: usize) -> Result<(), Error> {
        self.chip.power_on(fuel);
        let mut counters = Counters::open(&mut self.chip)?;
        for ((class, id), (least, most)) in COUNTERS.iter().zip(&mut self.bounds) {
            let found = counters.read(*class, id);
            assert!((*least..=*most).contains(&found), "{found} is not in {least}..={most}");
            *least = found;
        }
        for turn in (0..COUNTERS.len()).cycle().take(raises) {
            let ((class, id), (least, most)) = (&COUNTERS[turn], &mut self.bounds[turn]);
            *most += 1;
            counters.raise(*class, id, *most)?;
            *least = *most;
        }
        Ok(())
    }

    #[track_caller]
    fn assert_works(&mut self) {
        for raises in [0, 0, 2, 0, 0] {
            assert_eq!(self.run(None, raises), Ok(()));
        }
    }

    /// Calls `check` with what a cut leaves in each step of a run.
    fn cut_at_every_step(&self, seed: u64, raises: usize, mut check: impl FnMut(Self)) {
        for step in 0.. {
            let mut device = self.clone();
            device.chip.random = Rng::with_seed(seed << 16 | step as u64);
            match device.run(Some(step), raises) {
                Ok(()) => return,
                Err(error) => assert_eq!(error, CUT, "seed {seed}, step {step}"),
            }
            check(device);
        }
    }
}

/// Devices that are about to format, to append, and to move to each of the two sectors.
fn situations(leaves_weak_bits: bool) -> Vec<Device> {
    let used = [(3, 1), (59, 1), (119, 2)].map(|(raises, erases)| {
        let mut device = Device::new(0xff, leaves_weak_bits);
        device.run(None, raises).unwrap();
        let mut later = device.clone();
        later.run(None, 5).unwrap();
        assert_eq!(
            (device.chip.erases, later.chip.erases),
            (erases, erases + usize::from(raises > 3))
        );
        device
    });
    [0, 0xff]
        .map(|filling| Device::new(filling, leaves_weak_bits))
        .into_iter()
        .chain(used)
        .collect()
}

#[test]
fn one_cut_loses_nothing_even_if_it_leaves_weak_bits() {
    for device in situations(true) {
        for seed in 0..40 {
            device.cut_at_every_step(seed, 5, |mut cut| cut.assert_works());
        }
    }
}

#[test]
fn nor_does_a_second_cut_at_any_step_of_the_recovery() {
    for device in situations(false) {
        for seed in 0..4 {
            device.cut_at_every_step(seed, 5, |cut| {
                cut.cut_at_every_step(seed + 100, 1, |mut cut_twice| cut_twice.assert_works());
            });
        }
    }
}

/// Runs a device whose every boot is cut short, and returns the error that ended it, if any.
fn live_through_cuts(seed: u64, leaves_weak_bits: bool) -> Option<Error> {
    let mut random = Rng::with_seed(seed);
    let mut device = Device::new([0, 0xff][seed as usize % 2], leaves_weak_bits);
    device.chip.random = random.fork();
    let mut boot = |_| {
        let most_steps = if random.bool() { 10 } else { 150 };
        device.run(Some(random.usize(..most_steps)), 100).err().filter(|error| *error != CUT)
    };
    (0..40).find_map(&mut boot)
}

#[test]
fn any_number_of_cuts_loses_nothing() {
    for seed in 0..60 {
        assert_eq!(live_through_cuts(seed, false), None, "seed {seed}");
    }
}

/// Weak bits from cuts in a row can make the store an error. `run` checks that nothing is worse.
#[test]
fn weak_bits_from_many_cuts_never_lower_a_counter() {
    let failures = (0..100).filter_map(|seed| live_through_cuts(seed, true)).collect::<Vec<_>>();
    assert!(failures.len() < 10, "{failures:?}");
}
