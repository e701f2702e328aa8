use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use uuid::{Uuid, uuid};

use super::symbols::Elf;
use super::*;

/// A TA's abort and a panic of the core, as OP-TEE logged them, less most registers.
const LOG: &str = include_str!("fixtures/optee-4.10.log");
const TA: Uuid = uuid!("2b9e47c1-8a60-4f5d-b713-6e0c95d8a4f2");
const LIBRARY: Uuid = Uuid::from_u128(1);

fn symbols() -> Symbols {
    let elf = |name: &str, span| Elf { path: name.into(), span };
    let tas = [(TA, elf("ta", 0..0x20e10)), (LIBRARY, elf("library", 0..0x2000))];
    Symbols { tee: elf("tee", 0x100_0000..0x120_0000), is_optee: true, tas: tas.into() }
}

/// Annotates with a stand-in for the ELF files, which repeats what it was asked.
fn annotated(symbols: &Symbols, log: &str) -> String {
    let log = clean(log.as_bytes());
    let references = dump::references(&log);
    let repeat = |elf: &Path, addresses: &[u64]| {
        Ok(addresses.iter().map(|at| vec![format!("{} {at:#x}", elf.display())]).collect())
    };
    annotate(&log, &references, &symbols.describe(&references, repeat).unwrap())
}

fn notes(symbols: &Symbols, log: &str) -> Vec<String> {
    let annotated = annotated(symbols, log);
    annotated.lines().filter_map(|line| Some(line.strip_prefix("    -> ")?.to_owned())).collect()
}

#[test]
fn each_address_is_looked_up_in_its_own_program() {
    let notes = notes(&symbols(), LOG);
    let of_ta = ["x30: ta 0x21c", "elr: ta 0x114", "ta 0x114", "ta 0x7920", "ta 0x2ac"];
    assert_eq!(notes[..5], of_ta);
    assert_eq!(notes[5..7], ["tee 0x10070c8", "tee 0x1011184"]);
    assert_eq!(notes[13..], ["tee 0x101118c"]);
}

#[test]
fn a_note_follows_its_line_and_the_log_is_kept() {
    let annotated = annotated(&symbols(), LOG);
    assert!(annotated.contains("E/LD:   0x40074920\n    -> ta 0x7920\n"), "{annotated}");
    assert!(annotated.lines().filter(|line| !line.starts_with("    -> ")).eq(LOG.lines()));
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let stamped: String = LOG.lines().map(|line| format!("[ 12.5] {line}\n")).collect();
    let windows = format!("\u{feff}{}", LOG.replace('\n', "\r\n"));
    for log in [&stamped, &windows, &LOG.replace('\n', "\r\r\n"), LOG.trim_end()] {
        assert_eq!(notes(&symbols(), log), notes(&symbols(), LOG));
    }
}

#[test]
fn a_panicked_ta_may_have_libraries_and_wild_frames() {
    let log = format!(
        "E/TC:? 0  x30 0000000000001000 elr 0000000000001000\n\
         E/TC:? 0 TA panicked with code 0xdead\n\
         E/LD:  Status of TA {TA}\n\
         E/LD:  region  6: va 0x40010000 pa 0x0115e000 size 0x002000 flags r-xs [1]\n\
         E/LD:  region  7: va 0x40050000 pa 0x01177000 size 0x021000 flags r-xs [0]\n\
         E/LD:   [0] {TA} @ 0x40050000\n\
         E/LD:   [1] {LIBRARY} @ 0x40010000\n\
         E/LD:  Call stack:\nE/LD:   0x40010010\nE/LD:   0x40050020\nE/LD:   0x40012000\n"
    );
    let expected = ["library 0x10", "ta 0x20", "not in any program that this dump lists"];
    assert_eq!(notes(&symbols(), &log), expected);
}

#[test]
fn a_missing_or_different_ta_is_not_guessed_at() {
    let mut symbols = symbols();
    symbols.tas.get_mut(&TA).unwrap().span.end += 0x1000;
    assert!(notes(&symbols, LOG)[2].starts_with("offset 0x114: another build of 2b9e47c1"));
    symbols.tas.clear();
    let expected = format!("offset 0x114: give --symbols the folder of {TA}.elf");
    assert_eq!(notes(&symbols, LOG)[2], expected);
}

#[test]
fn an_earlier_dump_does_not_explain_a_later_one() {
    let after_restart = format!("{LOG}lull: fault: watchdog: it did not yield, pc 0x6da50e18c\n");
    assert!(notes(&symbols(), &after_restart)[14].contains("random load address"));

    let of_ta = &LOG[..LOG.find("E/TC:0 0 Panic").unwrap()];
    let headless = format!("{of_ta}E/LD:  Call stack:\nE/LD:   0x4006d114\n");
    assert!(notes(&symbols(), &headless)[5].starts_with("not in any program"));
}

#[test]
fn a_fault_of_another_tee_is_at_its_linked_address() {
    let log = "lull: fault: data abort, pc 0x1000abc, address 0x0, esr 0x96000045\n\
               lull: fault: instruction abort, pc 0x0, address 0x0, esr 0x86000005\n";
    let symbols = Symbols { is_optee: false, ..symbols() };
    assert_eq!(notes(&symbols, log), ["tee 0x1000abc", "outside the TEE's program"]);
}

#[test]
fn controls_in_the_log_or_in_a_symbol_stay_text() {
    let log = clean(b"\x1b[2J\xff\rlull: fault: panic, pc 0x1\n");
    let note = vec!["f\x1b[31m".to_owned(), "inlined into g".to_owned()];
    assert_eq!(
        annotate(&log, &dump::references(&log), &[note]),
        "\\x1b[2J\u{fffd}\\rlull: fault: panic, pc 0x1\n    -> f\\x1b[31m\n       inlined into g\n"
    );
}

#[test]
fn the_tee_is_guessed_only_for_optees_dumps() {
    let tees = system::load(Path::new("optee-demo")).unwrap().tees;
    assert_eq!(*guess_tee(&tees, LOG).unwrap().name, "optee");
    let fault = "lull: fault: panic, pc 0x1";
    assert_eq!(*guess_tee(&tees[1..2], fault).unwrap().name, *tees[1].name);
    for error in [guess_tee(&tees, fault).unwrap_err(), find_tee(&tees, "opte").unwrap_err()] {
        assert!(error.help().unwrap().to_string().contains("--vm one of: optee, "));
    }
}

#[test]
fn an_endless_log_is_refused() {
    let error = read_log(Some(Path::new("/dev/zero"))).unwrap_err();
    assert_eq!(error.to_string(), "\"/dev/zero\" holds more than 16 MiB");
}

/// A line of [`LOG`], perhaps with one word replaced.
fn damaged_line() -> impl Strategy<Value = String> {
    let line = prop::sample::select(LOG.lines().collect::<Vec<_>>());
    (line, 0..24usize, "0x0|0xf{16}|0xf{17}|\\[9\\]|[\\x00-\\x7f]{0,6}").prop_map(
        |(line, at, new)| {
            let words = line.split_whitespace().enumerate();
            words.map(|(n, word)| if n == at { &new } else { word }).collect::<Vec<_>>().join(" ")
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_shuffled_and_damaged_log_comes_out_whole(lines in prop::collection::vec(damaged_line(), 0..80)) {
        let log = lines.join("\n");
        let annotated = annotated(&symbols(), &log);
        prop_assert!(!annotated.chars().any(|c| c.is_control() && c != '\n' && c != '\t'));
        let kept = annotated.lines().filter(|line| !line.starts_with("    -> "));
        prop_assert!(kept.eq(clean(log.as_bytes()).lines()));
    }
}
