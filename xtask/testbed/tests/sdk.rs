//! The SDK's promises, held against the real vault.

use std::collections::BTreeMap;

use lull_sdk::console::Prompt;
use lull_sdk::vault::{self, Refusal};
use lull_sdk::{Caller, Error, Service, storage};
use lull_service::interface;
use lull_testbed::{Answer, Client, Moment, Storage, Testbed};

#[interface]
trait Shelf {
    fn get(&mut self, key: &str) -> Result<Option<Vec<u8>>, Error>;
    fn set(&mut self, key: &str, value: Option<&[u8]>) -> Result<(), Error>;
    fn start_over(&mut self) -> Result<bool, Error>;
    fn whoami(&mut self, caller: &Caller) -> Result<String, Error>;
    fn ask(&mut self) -> Result<String, Error>;
    fn measure(&mut self) -> Result<(u64, [u8; 32]), Error>;
    fn relay(&mut self, request: &[u8]) -> Result<Vec<u8>, Error>;
}

struct Real;

impl Shelf for Real {
    fn get(&mut self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        storage::get(key)
    }

    fn set(&mut self, key: &str, value: Option<&[u8]>) -> Result<(), Error> {
        value.map_or_else(|| storage::delete(key).map(drop), |value| storage::put(key, value))
    }

    fn start_over(&mut self) -> Result<bool, Error> {
        storage::start_over().map(|()| storage::is_rollback_proof())
    }

    fn whoami(&mut self, caller: &Caller) -> Result<String, Error> {
        Ok(format!("{} {:?}", caller.name, caller.user.map(|user| (user.uid, user.gid))))
    }

    fn ask(&mut self) -> Result<String, Error> {
        Prompt::new("Go on?").confirm_with_token(&[0; 8])?;
        Ok(Prompt::new("PIN").secret()?.to_string())
    }

    fn measure(&mut self) -> Result<(u64, [u8; 32]), Error> {
        Ok((lull_sdk::generation(), vault::extend(1, b"x")?))
    }

    fn relay(&mut self, request: &[u8]) -> Result<Vec<u8>, Error> {
        Service::named("other")?.call(request)
    }
}

fn device() -> Testbed {
    Testbed::new(|| lull_sdk::serving(ShelfServer(Real)))
}

fn root(device: &Testbed) -> ShelfClient<Client<'_>> {
    ShelfClient(device.as_user(0))
}

fn refusal(device: &Testbed) -> [Option<Refusal>; 2] {
    let outcomes = [root(device).get("a").map(drop), root(device).set("a", Some(b"new"))];
    outcomes.map(|outcome| outcome.unwrap_err().refusal())
}

#[test]
fn each_key_has_its_last_acknowledged_value_or_the_one_that_was_cut_short() {
    for device in [device(), device().without_counters()] {
        let (mut model, mut random) = (BTreeMap::new(), fastrand::Rng::with_seed(1));
        for step in 0..300_u16 {
            let key = ["a", "b", "", "é"][random.usize(..4)];
            let new = random.bool().then(|| step.to_le_bytes().to_vec());
            match random.u8(..8) {
                0 => device.restart(),
                1 => device.reboot(),
                2 => device.cut_power(Moment::BeforeTheWrite),
                3 => device.cut_power(Moment::AfterTheWrite),
                _ => {}
            }
            let is_acknowledged = root(&device).set(key, new.as_deref()).is_ok();
            if is_acknowledged || root(&device).get(key).unwrap() == new {
                model.insert(key, new);
            }
            for (key, value) in &model {
                assert_eq!(root(&device).get(key).as_ref(), Ok(value), "step {step}");
            }
        }
    }
}

#[test]
fn an_old_a_missing_or_a_changed_file_is_an_error_and_is_not_overwritten() {
    let device = device();
    root(&device).set("a", Some(b"first secret")).unwrap();
    let old = device.copy_storage();
    root(&device).set("a", Some(b"second secret")).unwrap();
    let (latest, mut changed) = (device.copy_storage(), device.copy_storage());
    assert!(!latest.0.as_ref().unwrap().windows(6).any(|bytes| bytes == b"secret"));
    *changed.0.as_mut().unwrap().last_mut().unwrap() ^= 1;

    let missing = Storage::default();
    for (copy, cause) in
        [(old, Refusal::Stale), (missing, Refusal::StorageLost), (changed, Refusal::Damaged)]
    {
        device.replace_storage(copy.clone());
        device.reboot();
        assert_eq!(refusal(&device), [Some(cause); 2]);
        assert_eq!(device.copy_storage(), copy);
    }
    device.replace_storage(latest.clone());
    assert_eq!(root(&device).get("a").unwrap().unwrap(), b"second secret");

    assert_eq!(root(&device).start_over(), Ok(true));
    assert_eq!(root(&device).get("a"), Ok(None));
    device.replace_storage(latest);
    assert_eq!(refusal(&device), [Some(Refusal::Stale); 2]);
}

#[test]
fn a_value_that_does_not_fit_costs_no_other() {
    let device = device().without_counters();
    assert_eq!(root(&device).start_over(), Ok(false));
    root(&device).set("a", Some(&[7; 250 << 10])).unwrap();
    let error = root(&device).set("b", Some(&[7; 7 << 10])).unwrap_err();
    assert_eq!(error.refusal(), Some(Refusal::StorageFull));
    assert_eq!(root(&device).get("a").unwrap().unwrap().len(), 250 << 10);
}

/// A board with no counters wrote it. One that gains counters then guards it.
#[test]
fn version_1_still_opens() {
    let file = hex::decode(include_str!("fixtures/storage-1.hex").replace('\n', "")).unwrap();
    for device in [device().without_counters(), device()] {
        device.replace_storage(Storage(Some(file.clone())));
        assert_eq!(root(&device).get("a").unwrap().unwrap(), b"kept");
    }
    let device = device();
    root(&device).set("a", Some(b"later")).unwrap();
    device.replace_storage(Storage(Some(file)));
    assert_eq!(refusal(&device), [Some(Refusal::Damaged); 2]);
}

#[test]
fn only_linux_has_users() {
    let device = device();
    assert_eq!(ShelfClient(device.as_user(7).in_group(8)).whoami().unwrap(), "linux Some((7, 8))");
    assert_eq!(ShelfClient(device.as_tee()).whoami().unwrap(), "client None");
}

#[test]
fn the_console_follows_its_script() {
    let device = device();
    let refusal = || root(&device).ask().unwrap_err().console_refusal().unwrap();
    assert_eq!(refusal(), lull_sdk::console::Refusal::TimedOut);
    for answer in [Answer::Cancel, Answer::Approve, Answer::Type("1234".into())] {
        device.answer(answer);
    }
    assert_eq!(refusal(), lull_sdk::console::Refusal::Cancelled);
    assert_eq!(root(&device).ask().unwrap(), "1234");
    assert_eq!(device.take_prompts(), ["Go on?", "Go on?", "Go on?", "PIN"]);
}

#[test]
fn a_restart_starts_the_pcrs_afresh_and_a_reboot_the_generations() {
    let device = device().with_service("other", |request| Ok([request, b"!"].concat()));
    assert_eq!(root(&device).relay(b"hi").unwrap(), b"hi!");
    let (_, first) = root(&device).measure().unwrap();
    assert_ne!(root(&device).measure(), Ok((1, first)));
    device.restart();
    assert_eq!(root(&device).measure(), Ok((2, first)));
    device.reboot();
    assert_eq!(root(&device).measure(), Ok((1, first)));
}
