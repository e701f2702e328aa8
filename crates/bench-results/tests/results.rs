//! The stored format, its statistics, and the choice of rows.

use lull_bench_results::rows::{self, Group};
use lull_bench_results::{Clock, Measurement, Report, Run};

const VERSION_1: &str = include_str!("fixtures/version-1.json");

#[test]
fn version_1_still_reads_and_is_still_written() {
    let report = Report::parse(VERSION_1).unwrap();
    assert_eq!(report.clock, Clock::Instructions);
    let probe = report.run("xen").unwrap().row("probe-pipe").unwrap();
    assert_eq!((probe.value(), probe.spread()), (Some(1500.0), Some(0.02)));
    assert_eq!((probe.exits_per_operation(), probe.total_exits()), (Some(6.0), Some(183)));
    assert_eq!(probe.monitor_instructions_per_operation(), Some(400.0));

    let value = |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap();
    assert_eq!(value(&report.to_json()), value(VERSION_1));
    let is_whole = |line: &&str| line.contains("\"row\"") && line.ends_with('}');
    assert_eq!(report.to_json().lines().filter(is_whole).count(), 3);
}

#[test]
fn a_file_reads_however_it_was_saved() {
    let saved = VERSION_1.replace('\n', "\r\n");
    assert_eq!(Report::parse(&saved), Report::parse(VERSION_1));
}

#[test]
fn other_formats_and_files_cut_short_are_refused() {
    assert!(Report::parse(r#"{"format": 2, "new": 0}"#).unwrap_err().contains("has format 2"));
    for end in 0..VERSION_1.trim_end().len() {
        assert!(Report::parse(&VERSION_1[..end]).unwrap_err().contains("does not hold"));
    }
}

#[test]
fn what_was_not_measured_has_no_figure() {
    let failed = Measurement::failed("pipe-1", "no");
    assert_eq!((failed.value(), failed.spread(), failed.total_exits()), (None, None, None));
    let once = Measurement { samples: vec![5.0], ..Measurement::default() };
    assert_eq!((once.value(), once.spread()), (Some(5.0), None));
}

#[test]
fn merging_replaces_only_what_was_measured_again() {
    let mut report = Report::parse(VERSION_1).unwrap();
    let before = report.clone();
    for (system, row) in [("pkvm", "probe-pipe"), ("pkvm", "select"), ("lull", "select")] {
        let row = Measurement { row: row.into(), samples: vec![1.0, 2.0], ..Default::default() };
        report.merge(Run { system: system.into(), rows: vec![row], ..Run::default() });
    }
    assert_eq!(report.runs[..2], before.runs[..2]);
    let values = |system| report.run(system).unwrap().rows.iter().map(Measurement::value);
    assert!(values("pkvm").eq([Some(1.5); 2]) && values("lull").eq([Some(1.5)]));
}

#[test]
fn each_name_selects_its_own_rows() {
    for row in rows::ALL {
        assert_eq!(rows::select(&[row.name.to_uppercase()]).unwrap(), [row]);
    }
    for group in Group::ALL {
        assert!(rows::select(&[group.name().into()]).unwrap().into_iter().eq(group.rows()));
    }
    assert_eq!(rows::select(&[]).unwrap().len(), rows::ALL.len());
    assert!(rows::select(&["pipe".into()]).unwrap_err().contains("pipe-1"));
}
