//! Sets two files of results side by side.

use lull_bench_results::{Report, Run, rows};
use miette::{Result, bail};

use super::report::{self, cost};
use crate::host::table::{Table, change};

/// Two files of one system each are compared whatever their names. Otherwise each system is
/// compared with the one of the same name.
pub fn compare(a: &Report, b: &Report) -> Result<String> {
    if a.clock != b.clock {
        bail!(
            help = "compare two runs from QEMU, or two from boards",
            "one file holds counted instructions and the other holds times"
        );
    }
    let pairs = match (&a.runs[..], &b.runs[..]) {
        ([a], [b]) => vec![(a, b)],
        _ => a.runs.iter().filter_map(|run| Some((run, b.run(&run.system)?))).collect(),
    };
    let tables = pairs.into_iter().filter_map(|(a, b)| side_by_side(a, b));
    let tables: Vec<_> = tables.map(|table| table.to_text()).collect();
    if tables.is_empty() {
        bail!(help = "measure the same systems in both", "the two files have no system in common");
    }
    Ok(format!("{}\n{}", tables.join("\n"), report::legend(a)))
}

fn side_by_side(a: &Run, b: &Run) -> Option<Table> {
    let title = format!("A is {}, and B is {}", a.system, b.system);
    let mut table = Table::new(title, &["Row"], &["A", "B", "Change", "B is"]);
    for row in rows::ALL {
        let (first, second) = (a.row(row.name), b.row(row.name));
        if first.or(second).is_none() {
            continue;
        }
        let mut cells = vec![row.name.to_owned()];
        cells.extend([first, second].map(|side| side.map_or("absent".into(), cost)));
        if let Some(overhead) = report::overhead(a, b, row) {
            let tolerance = report::tolerance(a, row).max(report::tolerance(b, row));
            cells.extend([change(overhead), verdict(overhead, tolerance).into()]);
        }
        table.push(cells);
    }
    (!table.is_empty()).then_some(table)
}

fn verdict(overhead: f64, tolerance: f64) -> &'static str {
    match overhead {
        _ if overhead.abs() <= tolerance => "level",
        ..0.0 => "cheaper",
        _ => "costlier",
    }
}
