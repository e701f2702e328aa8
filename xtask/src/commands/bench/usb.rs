//! The USB channel's tables.

use lull_bench_results::Report;
use lull_bench_results::rows::{Group, Method, UsbWork};

use super::report::{cost, measurements};
use crate::host::table::{Table, change};

pub fn handshakes(report: &Report) -> Table {
    let title = "The USB channel's handshake";
    let mut table = Table::new(title, &["Row", "Operation", "System"], &["Cost"]);
    for (row, run, measurement) in measurements(report, Group::Usb) {
        if matches!(row.method, Method::Usb(UsbWork::Handshake | UsbWork::TeesHandshake)) {
            let name = row.name.into();
            table.push(vec![name, row.operation.into(), run.system.clone(), cost(measurement)]);
        }
    }
    table
}

/// A line for each size of record that a system has any row for.
pub fn records(report: &Report) -> Table {
    let figures = ["Cipher alone", "Channel", "Beside the cipher", "Without encryption"];
    let mut table =
        Table::new("The USB channel: a record each way", &["Bytes", "System"], &figures);
    let sizes = Group::Usb.rows().filter_map(|row| match row.method {
        Method::Usb(UsbWork::Sealed(size)) => Some(size),
        _ => None,
    });
    for (size, run) in sizes.flat_map(|size| report.runs.iter().map(move |run| (size, run))) {
        let find =
            |work| run.row(Group::Usb.rows().find(|row| row.method == Method::Usb(work))?.name);
        let found = [UsbWork::Cipher(size), UsbWork::Sealed(size), UsbWork::Plain(size)].map(find);
        if found.iter().all(Option::is_none) {
            continue;
        }
        let [alone, whole, _] = found.map(|measurement| measurement?.value());
        let added = whole.zip(alone.filter(|alone| *alone > 0.0));
        let added = added.map(|(whole, alone)| change(whole / alone - 1.0)).unwrap_or_default();
        let [cipher, sealed, plain] = found.map(|found| found.map(cost).unwrap_or_default());
        table.push(vec![size.to_string(), run.system.clone(), cipher, sealed, added, plain]);
    }
    table
}
