//! What the command makes of stored results and of its arguments.

use clap::Parser;

use super::*;

const RESULTS: &str =
    include_str!("../../../../crates/bench-results/tests/fixtures/version-1.json");

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    arguments: Arguments,
}

fn parse(json: &str) -> Report {
    Report::parse(json).unwrap()
}

fn markdown(report: &Report) -> String {
    report::tables(report).iter().map(Table::to_markdown).collect()
}

fn work(line: &str) -> Result<Vec<(Peer, usize)>> {
    let work = Cli::parse_from(line.split(' ')).arguments.work()?;
    Ok(work.into_iter().map(|(peer, rows)| (peer, rows.len())).collect())
}

#[test]
fn a_row_shows_overhead_spread_exits_and_failure() {
    let report = parse(RESULTS);
    let tables = markdown(&report);
    for line in [
        "| probe-pipe | 1,000 (0.4%) | +50.00% (2.0%) | 6 | failed |  |",
        "| xen | +50.00% of 1 | +50.00% of 1 | probe-pipe +50.00% | 1 | 183 |",
        "| pkvm | probe-pipe | QEMU failed |",
    ] {
        assert!(tables.contains(line), "{line}\n{tables}");
    }
    let chart = chart::draw(&report);
    assert!(chart.contains(">+50.00%<") && chart.contains(">failed<"), "{chart}");
}

#[test]
fn a_files_text_is_never_markup() {
    let report = parse(&RESULTS.replace("\"xen\"", r#""<script>\u001b""#));
    for output in [markdown(&report), chart::draw(&report)] {
        assert!(output.contains("script") && !output.contains("<script>"), "{output}");
        assert!(!output.contains('\x1b'));
    }
}

#[test]
fn a_change_within_either_spread_is_a_tie() {
    let verdict = |samples: &[f64]| {
        let (mut a, mut b) = (parse(RESULTS), parse(RESULTS));
        a.runs.truncate(1);
        b.runs = vec![b.runs.remove(1)];
        b.runs[0].rows[0].samples = samples.to_vec();
        let table = compare::compare(&a, &b).unwrap();
        table.lines().nth(2).unwrap().rsplit(' ').next().unwrap().to_owned()
    };
    assert_eq!(
        [990.0, 997.0, 1003.0, 1010.0].map(|sample| verdict(&[sample])),
        ["cheaper", "level", "level", "costlier"]
    );
    assert_eq!(verdict(&[1000.0, 1010.0, 1020.0]), "level");
}

#[test]
fn counts_are_not_compared_with_times() {
    let times = parse(&RESULTS.replace("\"instructions\"", "\"nanoseconds\""));
    assert!(compare::compare(&parse(RESULTS), &times).is_err());
}

#[test]
fn a_peer_gets_only_the_rows_that_it_can_run() {
    let calls = [(Peer::Lull, 7), (Peer::Lull16, 4), (Peer::Trustzone, 3)];
    assert_eq!(work("bench --rows calls").unwrap(), calls);
    assert_eq!(work("bench --quick --peers pkvm").unwrap(), [(Peer::Pkvm, 5)]);
    assert!(work("bench --peers xen --rows tee-null").is_err());
}

#[test]
fn a_file_that_is_not_xen_is_refused_at_once() {
    let error = peer::check_xen(&workspace::root().join("Cargo.toml")).unwrap_err();
    assert!(error.to_string().contains("not an arm64 image"), "{error}");
}

#[test]
fn xens_scheduler_is_the_one_that_it_announces() {
    let console = "(XEN) Could not find scheduler: null\n\
                   (XEN) Using scheduler: SMP Credit Scheduler rev2 (credit2)\n(XEN) Next (line)\n";
    assert_eq!(peer::xen_scheduler(console), Some("credit2"));
    assert_eq!(peer::xen_scheduler("Linux"), None);
}

#[test]
fn a_flag_that_would_do_nothing_is_refused() {
    assert!(work("bench --quick --xen own --profile").is_ok());
    assert!(work("bench --peers lull --xen own").is_err());
    assert!(work("bench --rows probes --profile").is_err());
}
