//! Turns results into tables.

use std::collections::{BTreeMap, BTreeSet};

use lull_bench_results::rows::{self, Group, Method, Row, Work};
use lull_bench_results::{Clock, Measurement, Report, Run};

use super::{sandbox, usb};
use crate::host::table::{Table, change, figure, percent};

/// A row is stable if the baseline's samples lie this close together.
const STABLE_SPREAD: f64 = 0.01;
const FAILED: &str = "failed";

/// Every table that has something to show.
pub fn tables(report: &Report) -> Vec<Table> {
    let group_table = |group| match group {
        Group::Calls | Group::Cryptography | Group::Pals | Group::Tpm => calls(report, group),
        Group::Interrupts => waits(report),
        Group::Sandboxes => sandbox::costs(report),
        Group::Prompts => prompts(report),
        Group::Tlb => fetches(report),
        Group::Usb => usb::handshakes(report),
        _ => overheads(report, group),
    };
    let mut tables = Vec::from(Group::ALL.map(group_table));
    tables.push(usb::records(report));
    tables.extend([sandbox::sizes(report), summary(report), failures(report), versions(report)]);
    tables.retain(|table| !table.is_empty());
    tables
}

/// What the figures are, and what they are not.
pub fn legend(report: &Report) -> String {
    let unit = match report.clock {
        Clock::Instructions => {
            "Costs are instructions on all cores, counted in QEMU. They are not times: they miss TLB\n\
             misses, caches and the latency of a trap."
        }
        Clock::Nanoseconds => "Costs are nanoseconds.",
    };
    format!(
        "{unit}\nEach is the median for one operation. Brackets hold the spread, from the least sample to\n\
         the greatest. Exits are for one operation, but in LMBench's rows for all samples together.\n"
    )
}

/// Linux with no hypervisor, or failing that the first system that has Linux's rows.
fn baseline(report: &Report) -> Option<&Run> {
    report.run("native").or_else(|| linux_runs(report).next())
}

/// Each of the other systems that has Linux's rows, after the baseline.
pub fn beside_baseline(report: &Report) -> impl Iterator<Item = (&Run, &Run)> {
    let pairs = linux_runs(report).filter_map(|run| Some((baseline(report)?, run)));
    pairs.filter(|(base, run)| !std::ptr::eq(*base, *run))
}

/// The systems that have some of the rows that measure Linux alone.
fn linux_runs(report: &Report) -> impl Iterator<Item = &Run> {
    report.runs.iter().filter(|run| linux_rows().any(|row| run.row(row.name).is_some()))
}

fn linux_rows() -> impl Iterator<Item = &'static Row> {
    rows::ALL.iter().filter(|row| row.group.is_linux_alone())
}

/// How much more `row` costs on `run` than on `baseline`, as a fraction.
pub fn overhead(baseline: &Run, run: &Run, row: &Row) -> Option<f64> {
    let base = baseline.row(row.name)?.value().filter(|base| *base > 0.0)?;
    Some(run.row(row.name)?.value()? / base - 1.0)
}

/// The largest change that is still a tie: the baseline's own spread, or one too small to print.
pub fn tolerance(baseline: &Run, row: &Row) -> f64 {
    const UNPRINTABLE: f64 = 0.00005;
    baseline.row(row.name).and_then(Measurement::spread).unwrap_or_default().max(UNPRINTABLE)
}

/// The cost with its spread.
pub fn cost(measurement: &Measurement) -> String {
    with_spread(measurement.value().map(figure), measurement)
}

fn with_spread(shown: Option<String>, measurement: &Measurement) -> String {
    match (shown, measurement.spread()) {
        (Some(shown), Some(spread)) => format!("{shown} ({})", percent(spread)),
        (shown, _) => shown.unwrap_or(FAILED.into()),
    }
}

fn exits(measurement: &Measurement) -> String {
    let total = measurement.total_exits().map(|total| total as f64);
    measurement.exits_per_operation().or(total).map(figure).unwrap_or_default()
}

fn overheads(report: &Report, group: Group) -> Table {
    let Some(base) = baseline(report) else {
        return Table::new(group.title(), &[], &[]);
    };
    let others: Vec<_> = beside_baseline(report).map(|(_, run)| run).collect();
    // The baseline's own exits matter when it is not native Linux.
    let shows_own_exits = base.system != "native";
    let mut headings = vec![base.system.as_str()];
    headings.extend(shows_own_exits.then_some("exits"));
    headings.extend(others.iter().flat_map(|run| [run.system.as_str(), "exits"]));

    let mut table = Table::new(group.title(), &["Row"], &headings);
    for row in group.rows().filter(|row| report.runs.iter().any(|run| run.row(row.name).is_some()))
    {
        let own = base.row(row.name);
        let mut cells = vec![row.name.to_owned(), own.map(cost).unwrap_or_default()];
        cells.extend(shows_own_exits.then(|| own.map(exits).unwrap_or_default()));
        for run in &others {
            let cell = |measurement| match overhead(base, run, row) {
                Some(overhead) => with_spread(Some(change(overhead)), measurement),
                None => cost(measurement),
            };
            let measurement = run.row(row.name);
            cells.extend(
                [measurement.map(cell), measurement.map(exits)].map(Option::unwrap_or_default),
            );
        }
        table.push(cells);
    }
    table
}

/// Each measurement of a row in `group`.
pub fn measurements(
    report: &Report,
    group: Group,
) -> impl Iterator<Item = (&Row, &Run, &Measurement)> {
    group.rows().flat_map(|row| {
        report.runs.iter().filter_map(move |run| Some((row, run, run.row(row.name)?)))
    })
}

fn calls(report: &Report, group: Group) -> Table {
    let figures = ["Cost", "At EL2 or EL3", "Exits"];
    let mut table = Table::new(group.title(), &["Row", "Operation", "System"], &figures);
    for (row, run, measurement) in measurements(report, group) {
        let monitor = measurement.monitor_instructions_per_operation().map(figure);
        let mut cells = vec![row.name.into(), row.operation.into(), run.system.clone()];
        cells.extend([cost(measurement), monitor.unwrap_or_default(), exits(measurement)]);
        table.push(cells);
    }
    table
}

/// The counter's marks lie around a whole prompt, so its exits belong to neither row alone.
fn prompts(report: &Report) -> Table {
    let mut table = Table::new(Group::Prompts.title(), &["Row", "Operation", "System"], &["Cost"]);
    for (row, run, measurement) in measurements(report, Group::Prompts) {
        table.push(vec![
            row.name.into(),
            row.operation.into(),
            run.system.clone(),
            cost(measurement),
        ]);
    }
    table
}

/// These are no costs, and are the same in every run.
fn fetches(report: &Report) -> Table {
    let has_rows = |run: &&Run| Group::Tlb.rows().any(|row| run.row(row.name).is_some());
    let runs: Vec<_> = report.runs.iter().filter(has_rows).collect();
    let systems: Vec<_> = runs.iter().map(|run| run.system.as_str()).collect();
    let mut table = Table::new(Group::Tlb.title(), &["Row", "Operation"], &systems);
    for row in Group::Tlb.rows().filter(|row| runs.iter().any(|run| run.row(row.name).is_some())) {
        let shown = |found: &Measurement| {
            found.value().map_or(FAILED.into(), |value| format!("{value:.3}"))
        };
        let cells = runs.iter().map(|run| run.row(row.name).map(shown).unwrap_or_default());
        table.push([row.name.into(), row.operation.into()].into_iter().chain(cells).collect());
    }
    table
}

fn waits(report: &Report) -> Table {
    let is_baseline = |row: &&Row| row.method == Method::InterruptWait(Work::UserLoop);
    let user_loop = rows::ALL.iter().find(is_baseline).expect("the catalogue has it");
    let title = Group::Interrupts.title();
    let mut table = Table::new(title, &["Row", "When", "System"], &["Wait", "Extra"]);
    for (row, run, measurement) in measurements(report, Group::Interrupts) {
        let base =
            run.row(user_loop.name).and_then(Measurement::value).filter(|_| row != user_loop);
        let extra = measurement.value().zip(base).map(|(wait, base)| figure(wait - base));
        let mut cells = vec![row.name.into(), row.operation.into(), run.system.clone()];
        cells.extend([cost(measurement), extra.unwrap_or_default()]);
        table.push(cells);
    }
    table
}

/// The mean overhead of `run` over those of `rows` that it has, and how many they are.
pub fn mean_overhead<'a>(
    base: &Run,
    run: &Run,
    rows: impl Iterator<Item = &'a Row>,
) -> Option<(f64, usize)> {
    let overheads: Vec<_> = rows.filter_map(|row| overhead(base, run, row)).collect();
    let count = overheads.len();
    (count > 0).then(|| (overheads.iter().sum::<f64>() / count as f64, count))
}

fn summary(report: &Report) -> Table {
    let figures = ["Mean, stable rows", "Mean, all rows", "Worst row", "Above the spread", "Exits"];
    let Some(base) = baseline(report) else {
        return Table::new("", &[], &[]);
    };
    let spread = |row: &Row| base.row(row.name)?.spread();
    let is_stable = |row: &&Row| spread(row).is_some_and(|spread| spread <= STABLE_SPREAD);
    let mean = |mean: Option<(f64, usize)>| match mean {
        Some((mean, count)) => format!("{} of {count}", change(mean)),
        None => String::new(),
    };
    let mut table = Table::new(format!("Overhead beside {}", base.system), &["System"], &figures);
    for (_, run) in beside_baseline(report) {
        let overheads = || linux_rows().filter_map(|row| Some((row, overhead(base, run, row)?)));
        let Some((worst_row, worst)) = overheads().max_by(|a, b| a.1.total_cmp(&b.1)) else {
            table.push(vec![run.system.clone(), FAILED.into()]);
            continue;
        };
        let above = overheads().filter(|(row, overhead)| *overhead > tolerance(base, row)).count();
        let exits = linux_rows().filter_map(|row| run.row(row.name)?.total_exits());
        table.push(vec![
            run.system.clone(),
            mean(mean_overhead(base, run, linux_rows().filter(is_stable))),
            mean(mean_overhead(base, run, linux_rows())),
            format!("{} {}", worst_row.name, change(worst)),
            above.to_string(),
            exits.reduce(u64::saturating_add).map(|all| figure(all as f64)).unwrap_or_default(),
        ]);
    }
    table
}

fn failures(report: &Report) -> Table {
    let mut table = Table::new("Failures", &["System", "Rows", "Cause"], &[]);
    for run in &report.runs {
        let mut rows_by_cause = BTreeMap::<_, Vec<_>>::new();
        for measurement in &run.rows {
            if let Some(cause) = &measurement.failure {
                rows_by_cause.entry(cause).or_default().push(&measurement.row);
            }
        }
        for (cause, rows) in rows_by_cause {
            let rows = match rows[..] {
                [only] => only.clone(),
                _ => format!("{} and {} more", rows[0], rows.len() - 1),
            };
            table.push(vec![run.system.clone(), rows, cause.clone()]);
        }
    }
    table
}

fn versions(report: &Report) -> Table {
    let all: BTreeSet<_> = report.runs.iter().flat_map(|run| &run.versions).collect();
    let mut table = Table::new("Versions", &["Part", "Version"], &[]);
    for (part, version) in all {
        table.push(vec![part.clone(), version.clone()]);
    }
    table
}
