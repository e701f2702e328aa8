//! The tables of the sandboxes' rows.

use lull_bench_results::rows::{Group, Method};
use lull_bench_results::{Measurement, Report};

use crate::commands::bench::Peer;
use crate::commands::bench::report::{cost, measurements, overhead};
use crate::host::table::{Table, figure};

/// The rows that count instructions.
pub fn costs(report: &Report) -> Table {
    let figures = ["Cost", "Times unsandboxed", "At EL2", "Exits of the main Linux"];
    let title = Group::Sandboxes.title();
    let mut table = Table::new(title, &["Row", "Operation", "System"], &figures);
    let baseline = report.run(&Peer::Unsandboxed.name());
    let all = measurements(report, Group::Sandboxes);
    for (row, run, measurement) in all.filter(|(row, ..)| matches!(row.method, Method::Machine(_)))
    {
        let ratio = baseline.and_then(|baseline| overhead(baseline, run, row));
        let ratio = ratio.map(|overhead| format!("{:.3}", 1.0 + overhead));
        let at_el2 = measurement.monitor_instructions_per_operation().map(figure);
        let mut cells = vec![row.name.into(), row.operation.into(), run.system.clone()];
        cells.push(cost(measurement));
        cells.extend([ratio, at_el2, exits(measurement)].map(Option::unwrap_or_default));
        table.push(cells);
    }
    table
}

/// The rows that count memory.
pub fn sizes(report: &Report) -> Table {
    let mut table = Table::new("Memory that `phone` reserves", &["Row", "For"], &["MiB"]);
    let all = measurements(report, Group::Sandboxes);
    for (row, _, measurement) in all.filter(|(row, ..)| matches!(row.method, Method::Memory(_))) {
        table.push(vec![row.name.into(), row.operation.into(), cost(measurement)]);
    }
    table
}

/// A plain 0 is kept for when no sample had any.
fn exits(measurement: &Measurement) -> Option<String> {
    let each = measurement.exits_per_operation()?;
    let is_rare = each < 0.01 && measurement.total_exits() != Some(0);
    Some(if is_rare { "under 0.01".into() } else { figure(each) })
}
