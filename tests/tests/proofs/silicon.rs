//! Runs whole systems under the plugin that holds them to `lull-cache-model`'s rules.

use crate::Verdict;
use lull::build::firmware::Firmware;
use lull::build::system;
use lull::commands::bench::build_plugin;
use lull::emulate::qemu::{Guest, Model, Options};
use lull::host::{files, process};
use lull_abi::{Kind, VmId, layout};
use lull_cache_model::{Entry, Layout, Purpose, Rule, Space};
use lull_system_tests::checks::check_hotplug;
use lull_system_tests::{Machine, PATIENCE, fixture, is_full, scenarios, tool};
use serde_json::Value;
use std::path::Path;

/// One boot under the plugin.
struct Run {
    name: &'static str,
    system: &'static str,
    options: Options,
    machine: Layout,
    /// The rules that it must put to the test are those up to this one.
    last_rule: Rule,
}

fn runs() -> [Run; 4] {
    let virt = Layout { ram: 1 << 30..2 << 30, smmu: 0x905_0000..0x907_0000, ..Layout::default() };
    let pi =
        Layout { ram: 0..1 << 30, mailbox: 0xfe00_b8a0, reset: 0xfe10_001c, ..Layout::default() };
    let whole = |name, system, options, machine| Run {
        name,
        system,
        options,
        machine,
        last_rule: Rule::Exclusives,
    };
    let under_uefi = |name, efi| Run {
        name,
        system: "echo",
        options: Options { firmware: Some(Firmware::Uefi), efi, ..Options::default() },
        machine: virt.clone(),
        last_rule: Rule::CachedRead,
    };
    let qemu_args = ["-device", "edu,addr=3"].map(Into::into).into();
    [
        whole("virt", "silicon", Options { qemu_args, ..Options::default() }, virt.clone()),
        whole(
            "raspi4b",
            "silicon-rpi4",
            Options { board: Some(Model::Rpi4), ..Options::default() },
            pi,
        ),
        under_uefi("uefi", false),
        under_uefi("lull.efi", true),
    ]
}

pub fn caches_and_tlbs() -> Vec<Verdict> {
    // A mutant names the one run that is to catch it.
    let chosen = std::env::var(scenarios::VARIABLE).unwrap_or_default();
    let is_chosen = |run: &Run| match chosen.split_once(':') {
        Some((_, name)) => run.name == name,
        None => is_full() || run.name == "virt",
    };
    let verdicts = runs().into_iter().filter(is_chosen).map(check);
    vec![verdicts.collect::<Result<Vec<_>, _>>().map(|lines| lines.join("\n"))]
}

fn check(Run { name, system, mut options, machine, last_rule }: Run) -> Verdict {
    let [host, scratch] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let pal = host.path().join("echo.pal");
    process::run(tool().arg("pal").arg(fixture("../tee-vms/examples/echo")).arg("-o").arg(pal))
        .unwrap();
    let [layout, log] = ["layout", "log"].map(|file| scratch.path().join(file));
    let plugin = build_plugin(scratch.path()).unwrap();
    let plugin = format!("{},silicon={},log={}", plugin.display(), layout.display(), log.display());
    options.qemu_args.extend(["-plugin", &plugin, "-S", "-no-reboot"].map(Into::into));
    let manifest = fixture(&format!("systems/{system}.toml"));
    let options =
        Options { system: Some(manifest.clone()), add: vec![host.path().into()], ..options };

    let mut guest = Guest::start_with_agent(&options).unwrap();
    let bundle = files::read(&guest.system().bundle.as_ref().unwrap().path).unwrap();
    let machine =
        Layout { loader: 0..lull_bundle::table_offset(&bundle).unwrap() as u64, ..machine };
    let machine = match options.firmware {
        Some(_) => Layout { uefi: Some(entry_for_uefi(&bundle)), ..machine },
        None => complete(machine, &guest, &manifest),
    };
    files::write(&layout, serde_json::to_vec(&machine).unwrap()).unwrap();
    guest.monitor("cont").unwrap();
    guest.wait_for_agent(PATIENCE).unwrap();
    crate::begin("caches_and_tlbs");
    let linux = &mut Machine { guest };
    if options.firmware.is_none() {
        work(linux);
    }
    if name == "virt" {
        lend_a_device(linux);
    }
    linux.ok("reboot");
    linux.guest.wait_for_exit(PATIENCE).unwrap();

    let verdict: Value = serde_json::from_str(&files::read_text(&log).unwrap()).unwrap();
    let breaches: Vec<String> = serde_json::from_value(verdict["breaches"].clone()).unwrap();
    let checks: Vec<u64> = serde_json::from_value(verdict["checks"].clone()).unwrap();
    if !breaches.is_empty() {
        Err(format!("{name}: {}", breaches.join("\n")))
    } else if checks[1..=last_rule as usize].contains(&0) {
        Err(format!("{name}: a rule was never put to the test: {:?}", &checks[1..]))
    } else {
        let checks = &checks[1..Rule::Modelled as usize];
        Ok(format!("{name}: the eight rules were applied {checks:?} times"))
    }
}

/// Reads the bundle's PE header.
fn entry_for_uefi(bundle: &[u8]) -> Entry {
    const HEADER_POINTER: usize = 0x3c;
    const ENTRY_POINT: usize = 0x28;
    let word = |at: usize| u32::from_le_bytes(bundle[at..at + 4].try_into().unwrap());
    let offset = word(word(HEADER_POINTER) as usize + ENTRY_POINT) as usize;
    Entry { offset: offset as u64, code: (offset..).step_by(4).take(16).map(word).collect() }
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
    // Both machines put the bundle 2 MiB into their RAM.
    let start = machine.ram.start + (2 << 20);
    let loader = start..start + machine.loader.end;
    Layout { loader, runtime: bundle.plan.hypervisor.start, spaces, ..machine }
}
