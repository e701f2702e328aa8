use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use super::*;

fn empty_cache() -> (TempDir, Cache) {
    let folder = TempDir::new().unwrap();
    let cache = Cache::at(folder.path()).unwrap();
    (folder, cache)
}

fn backdate(path: &Path, hours: u64) {
    let then = SystemTime::now() - Duration::from_secs(hours * 3600);
    fs::File::open(path).unwrap().set_modified(then).unwrap();
}

#[test]
fn keys_are_stable_and_tell_inputs_apart() {
    let key = |first: &str, second: &str| Recipe::new("a.b", 1).with(first).with(second).key();
    assert_eq!(key("ab", "c"), "a-b-3561dd6d067985df");
    assert_ne!(key("ab", "c"), key("a", "bc"));
}

#[test]
fn a_failed_build_leaves_nothing_and_is_retried() {
    let (_folder, cache) = empty_cache();
    let recipe = Recipe::new("thing", 1);
    let failed = cache.entry(&recipe, "Building", |folder| {
        files::write(&folder.join("half"), "")?;
        bail!("interrupted")
    });
    assert!(failed.is_err());
    assert!(files::list(&cache.root.join(BUILDS)).is_empty());
    let entry = cache.entry(&recipe, "Building", |_| Ok(())).unwrap();
    assert!(files::list(&entry).is_empty());
}

#[test]
fn racing_callers_build_once() {
    let (_folder, cache) = empty_cache();
    let builds = AtomicUsize::new(0);
    let build = |folder: &Path| {
        builds.fetch_add(1, Ordering::SeqCst);
        files::write(&folder.join("whole"), "")
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let entry = cache.entry(&Recipe::new("thing", 1), "Building", build);
                assert!(entry.unwrap().join("whole").exists());
            });
        }
    });
    assert_eq!(builds.into_inner(), 1);
}

#[test]
fn a_sweep_takes_only_what_dead_runs_left() {
    let (_folder, cache) = empty_cache();
    let live_run = cache.run_folder().unwrap();
    let leftovers = ["runs/run.dead", "builds/thing-0.dead"].map(|path| cache.root.join(path));
    for folder in &leftovers {
        files::create_folder(folder).unwrap();
    }
    let entry = cache.entry(&Recipe::new("thing", 1), "Building", |folder| {
        cache.sweep();
        assert!(folder.exists());
        Ok(())
    });
    assert!(entry.unwrap().exists() && live_run.path().exists());
    assert!(!leftovers.iter().any(|folder| folder.exists()));
}

#[test]
fn old_and_surplus_entries_expire() {
    let (_folder, cache) = empty_cache();
    let aged_entry = |kind, revision, hours| {
        let entry = cache.entry(&Recipe::new(kind, revision), "Building", |_| Ok(()));
        entry.inspect(|folder| backdate(folder, hours)).unwrap()
    };
    let many: Vec<_> = (2..12).map(|n| aged_entry("many", n, n.into())).collect();
    let (recent, ancient) = (aged_entry("few", 1, 100), aged_entry("few", 2, 2000));
    cache.sweep();
    let (kept, surplus) = many.split_at(sweep::KEPT_OF_A_KIND);
    assert!(kept.iter().all(|entry| entry.exists()) && recent.exists());
    assert!(!surplus.iter().any(|entry| entry.exists()) && !ancient.exists());
}

#[test]
fn a_path_that_make_cannot_handle_is_refused() {
    assert!(Cache::at(Path::new("/tmp/my cache")).is_err());
}

#[test]
fn an_entry_is_dropped_with_the_inputs_that_it_took_and_those_of_its_tools() {
    let (folder, cache) = empty_cache();
    let make = |name: &str, work: &dyn Fn()| {
        let build = |_: &Path| {
            work();
            Ok(())
        };
        cache.entry(&Recipe::new(name, 1), "Building", build).unwrap();
    };
    let compiler = || make("compiler", &|| inputs::note("gcc 1"));
    make("first", &compiler);
    make("second", &compiler);
    make("emulator", &|| inputs::note("qemu 1"));
    make("sample", &|| ());
    make("unrecorded", &|| ());
    fs::remove_file(folder.path().join(INPUTS).join(Recipe::new("unrecorded", 1).key())).unwrap();
    let kinds = || -> Vec<String> {
        cache.entries().iter().map(|(key, _)| kind_of(key).to_owned()).collect()
    };

    let (all, run) = (kinds(), cache.run_folder().unwrap());
    assert!(cache.drop_outdated(|_| Ok(false)).unwrap_err().to_string().contains("another run"));
    drop(run);
    let offline = |input: &str| if input == "gcc 1" { Ok(false) } else { bail!("no network") };
    cache.drop_outdated(offline).unwrap_err();
    assert_eq!(kinds(), all);

    assert_eq!(cache.drop_outdated(|input| Ok(input != "gcc 1")).unwrap().len(), 4);
    assert_eq!(kinds(), ["emulator", "sample"]);
}
