//! The real Linux keeps its disk, its network and its speed while TEEs own and watch devices.

use super::with_devices;
use lull::emulate::qemu::Options;
use lull_system_tests::{Machine, assert_contains, fixture, system, wait_until};

const EDU_RAISE: &str = "write pci:03.0 60 1";

on_each_machine!(run, #[ignore = "the stand-in for Linux covers this machine"]);

fn run(options: Options) {
    let disk = tempfile::NamedTempFile::new().unwrap();
    disk.as_file().set_len(1 << 20).unwrap();
    let options =
        Options { system: system("secure-io").system, add: vec![fixture("scripts")], ..options };
    let mut options = with_devices(
        options,
        &[
            "virtio-net-pci,addr=1,netdev=a,romfile=,mac=52:54:00:00:00:01",
            "e1000e,addr=2,netdev=b,romfile=,mac=52:54:00:00:00:02",
            "edu,addr=3",
            "pcie-root-port,id=bridge,addr=4,chassis=1",
            "virtio-blk-pci,bus=bridge,drive=disk",
        ],
    );
    let drive = format!("if=none,id=disk,format=raw,file={}", disk.path().display());
    let backends =
        ["-netdev", "hubport,id=a,hubid=0", "-netdev", "hubport,id=b,hubid=0", "-drive", &drive];
    options.qemu_args.extend(backends.map(Into::into));

    let linux = &mut Machine::boot(&options);
    lull_system_tests::scenarios!(
        linux,
        [
            assigned_devices_are_gone,
            interrupts_reach_the_tees_handler,
            the_microphone_needs_its_indicator,
            io_causes_no_exit,
        ],
        |linux: &mut Machine| linux.call("driver", "interrupts")
    );
}

fn assigned_devices_are_gone(linux: &mut Machine) {
    linux.ok("cat /sys/bus/pci/devices/*/config >/dev/null");
    let functions = linux.ok("cd /sys/bus/pci/devices && echo *").replace("0000:", "");
    // Under GRUB there is also the disk that it came from.
    assert_eq!(functions.replace(" 00:1d.0", ""), "00:00.0 00:01.0 00:02.0 00:04.0 01:00.0");
    let on_board = linux.ok("ls /sys/bus/amba/devices");
    assert!(on_board.contains("pl061") && !on_board.contains("pl031"), "{on_board}");
    assert!(!linux.ok("lullctl log").contains("DMA"));
}

fn interrupts_reach_the_tees_handler(linux: &mut Machine) {
    let wait_for = |linux: &mut Machine, count: u32| {
        wait_until("the handler", || {
            linux.call("driver", "interrupts").starts_with(&format!("{count} real"))
        });
    };
    linux.call("driver", EDU_RAISE);
    wait_for(linux, 1);
    // The clock's alarm goes off when the time is set to it.
    for request in ["write rtc 10 1", "write rtc 4 100", "write rtc 8 ff"] {
        linux.call("driver", request);
    }
    wait_for(linux, 2);

    // This alarm finds the TEE faulted, and must wait for the next generation without a storm.
    linux.ok("printf 'write rtc 8 fb' | lullctl call driver; ! printf panic | lullctl call driver");
    let taken = "awk '/ driver$/ { sum += $2 + $3 } END { print sum }' /proc/interrupts";
    let before = linux.ok(taken);
    wait_until("the alarm", || linux.ok(taken) != before);
    let parked = linux.ok(taken);
    assert_eq!(linux.ok(&format!("sleep 0.5; {taken}")), parked);
    linux.ok("lullctl restart driver");
    wait_for(linux, 1);
}

fn the_microphone_needs_its_indicator(linux: &mut Machine) {
    let base: u32 = linux.ok("cat /sys/class/gpio/gpiochip*/base").parse().unwrap();
    let [indicator, microphone] = [base, base + 1].map(|line| {
        linux.ok(&format!(
            "cd /sys/class/gpio; echo {line} >export; echo low >gpio{line}/direction"
        ));
        format!("/sys/class/gpio/gpio{line}")
    });
    for (line, file, value, lines) in [
        (&microphone, "value", "1", "0 0"),
        (&indicator, "value", "1", "1 0"),
        (&microphone, "value", "1", "1 1"),
        (&indicator, "value", "0", "1 1"),
        (&indicator, "direction", "in", "1 1"),
        (&microphone, "value", "0", "1 0"),
        (&indicator, "direction", "low", "0 0"),
    ] {
        let set = format!(
            "echo {value} >{line}/{file}; echo $(cat {indicator}/value {microphone}/value)"
        );
        assert_eq!(linux.ok(&set), lines, "{set}");
    }
    assert_contains(&linux.fails("lullctl restart microphone"), "only after it has faulted");
    let trail = linux.call("microphone", "");
    let events: Vec<_> = trail.lines().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!(
        events,
        ["1", "writes refused: 1", "microphone on", "writes refused: 2", "microphone off"]
    );
}

fn io_causes_no_exit(linux: &mut Machine) {
    linux.ok("/host/io.sh start");
    let exceptions = linux.count_exits("/host/io.sh && sh /host/load.sh");
    assert!(exceptions.to_el2 == 0 && exceptions.to_el1 > 1000, "{exceptions:?}");
    // The control: a write to a watched page is an exit.
    let drive_a_spare_line = "cd /sys/class/gpio; line=$(($(cat gpiochip*/base) + 2))
        echo $line >export; echo low >gpio$line/direction";
    assert!(linux.count_exits(drive_a_spare_line).to_el2 > 0);
}
