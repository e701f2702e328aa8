//! Runs whole systems under the plugin that holds them to `lull-cache-model`'s rules.

use crate::Verdict;
use lull::build::system;
use lull::commands::bench::build_plugin;
use lull::emulate::qemu::{Guest, Model, Options};
use lull::host::{files, process};
use lull_abi::{Kind, VmId, layout};
use lull_cache_model::{Layout, Purpose, Rule, Space};
use lull_system_tests::checks::check_hotplug;
use lull_system_tests::{Machine, PATIENCE, fixture, is_full, tool};
use serde_json::Value;
use std::path::Path;

pub fn caches_and_tlbs() -> Vec<Verdict> {
    let on_virt =
        Layout { ram: 1 << 30..2 << 30, smmu: 0x905_0000..0x907_0000, ..Layout::default() };
    let qemu_args = ["-device", "edu,addr=3"].map(Into::into).into();
    let mut runs = vec![("silicon", Options { qemu_args, ..Options::default() }, on_virt)];
    if is_full() {
        let on_pi = Layout {
            ram: 0..1 << 30,
            mailbox: 0xfe00_b8a0,
            reset: 0xfe10_001c,
            ..Layout::default()
        };
        runs.push((
            "silicon-rpi4",
            Options { board: Some(Model::Rpi4), ..Options::default() },
            on_pi,
        ));
    }
    let verdicts = runs.into_iter().map(|(name, options, machine)| check(name, options, machine));
    vec![verdicts.collect::<Result<Vec<_>, _>>().map(|lines| lines.join("\n"))]
}

fn check(name: &str, mut options: Options, machine: Layout) -> Verdict {
    let [host, scratch] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let pal = host.path().join("echo.pal");
    process::run(tool().arg("pal").arg(fixture("../tee-vms/examples/echo")).arg("-o").arg(pal))
        .unwrap();
    let [layout, log] = ["layout", "log"].map(|file| scratch.path().join(file));
    let plugin = build_plugin(scratch.path()).unwrap();
    let plugin = format!("{},silicon={},log={}", plugin.display(), layout.display(), log.display());
    options.qemu_args.extend(["-plugin", &plugin, "-S", "-no-reboot"].map(Into::into));
    let manifest = fixture(&format!("systems/{name}.toml"));
    let options =
        Options { system: Some(manifest.clone()), add: vec![host.path().into()], ..options };

    let mut guest = Guest::start_with_agent(&options).unwrap();
    files::write(&layout, serde_json::to_vec(&complete(machine, &guest, &manifest)).unwrap())
        .unwrap();
    guest.monitor("cont").unwrap();
    guest.wait_for_agent(PATIENCE).unwrap();
    crate::begin("caches_and_tlbs");
    let linux = &mut Machine { guest };
    work(linux);
    if options.board.is_none() {
        lend_a_device(linux);
    }
    linux.ok("reboot");
    linux.guest.wait_for_exit(PATIENCE).unwrap();

    let verdict: Value = serde_json::from_str(&files::read_text(&log).unwrap()).unwrap();
    let breaches: Vec<String> = serde_json::from_value(verdict["breaches"].clone()).unwrap();
    let checks: Vec<u64> = serde_json::from_value(verdict["checks"].clone()).unwrap();
    let checks = &checks[1..Rule::Modelled as usize];
    if !breaches.is_empty() {
        Err(format!("{name}: {}", breaches.join("\n")))
    } else if checks.contains(&0) {
        Err(format!("{name}: a rule was never put to the test: {checks:?}"))
    } else {
        Ok(format!("{name}: the eight rules were applied {checks:?} times"))
    }
}

/// Calls from both cores, sealing, a restart, two PALs in one slot, and a core's second start.
fn work(linux: &mut Machine) {
    for _ in 0..2 {
        assert_eq!(linux.ok("seq 1000 | taskset -c 1 lullctl call echo | wc -l"), "1000");
        assert_eq!(linux.ok("seq 1000 | lullctl load /host/echo.pal | wc -l"), "1000");
        linux.ok("lullctl restart echo");
    }
    linux.ok("lullctl key create mine && lullctl key sign mine /init -o /tmp/signature");
    check_hotplug(linux, 1);
}

/// A loan, with a buffer that goes to the device and back.
fn lend_a_device(linux: &mut Machine) {
    for request in ["borrow", "start-dma", "put 5", "write pci:03.0 4 1", "get", "give-back"] {
        linux.call("driver", request);
    }
}

fn complete(machine: Layout, guest: &Guest, manifest: &Path) -> Layout {
    let (manifest, bundle) =
        (system::load(manifest).unwrap(), guest.system().bundle.as_ref().unwrap());
    let mut spaces = Vec::new();
    for (id, tee) in VmId::tees().zip(&manifest.tees).filter(|(_, tee)| tee.kind() == Kind::Native)
    {
        let space =
            |seen_at, start, purpose| Space { vm: id.number() as u16, seen_at, start, purpose };
        spaces.push(space(layout::DEVICES.start..layout::DEVICES.end(), 0, Purpose::Device));
        if !tee.devices.is_empty() {
            let (seen, memory) =
                (layout::dma_memory(*tee.memory), bundle.plan.dma_grants(id)[0].memory);
            spaces.push(space(seen.start..seen.end(), memory.start, Purpose::Dma));
        }
        for grant in bundle.plan.tee_grants(id, &tee.with_image(&[]), &Default::default()) {
            let purpose =
                if grant.address > layout::MEMORY { Purpose::Window } else { Purpose::Private };
            spaces.push(space(
                grant.address..grant.address + grant.memory.size,
                grant.memory.start,
                purpose,
            ));
        }
    }
    // Both machines put the bundle 2 MiB into their RAM. The loader ends where its table starts.
    let start = machine.ram.start + (2 << 20);
    let size = lull_bundle::table_offset(&files::read(&bundle.path).unwrap()).unwrap() as u64;
    Layout { loader: start..start + size, runtime: bundle.plan.hypervisor.start, spaces, ..machine }
}
