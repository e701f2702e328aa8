//! The benchmark's rows, and the format of its results. The host and the guest write the same one.

#![forbid(unsafe_code)]

pub mod rows;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The version of the format.
pub const FORMAT: u64 = 1;

/// A file of results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    format: u64,
    /// What the samples count.
    pub clock: Clock,
    /// One for each system.
    pub runs: Vec<Run>,
}

/// What a sample counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    /// The instructions of all cores, as QEMU counts them under `-icount`.
    Instructions,
    /// Time.
    Nanoseconds,
}

/// What was measured on one system.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Such as `native` or `lull`.
    pub system: String,
    /// The versions of what ran, by name.
    pub versions: BTreeMap<String, String>,
    /// The rows that were asked for, including those that failed.
    pub rows: Vec<Measurement>,
}

/// One row on one system.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The row's name.
    pub row: String,
    /// The cost of one operation in each sample. Less is better in every row.
    pub samples: Vec<f64>,
    /// The operations in each sample, where that is fixed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operations: Option<u64>,
    /// The exceptions that EL2 and EL3 took from below during each sample. Only QEMU can tell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exits: Vec<u64>,
    /// The instructions that EL2 and EL3 ran during each sample. Only QEMU can tell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub monitor_instructions: Vec<u64>,
    /// The inter-processor interrupts that Linux took in each operation of a probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ipis: Option<f64>,
    /// Why there are no samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl Report {
    /// A report in the current format.
    pub fn new(clock: Clock, runs: Vec<Run>) -> Self {
        Self { format: FORMAT, clock, runs }
    }

    /// Reads JSON. An error continues the sentence "the file ...".
    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        let damaged = |cause| format!("does not hold benchmark results: {cause}");
        let Header { format } = serde_json::from_str(text).map_err(damaged)?;
        if format != FORMAT {
            return Err(format!("has format {format}, and this version of Lull reads {FORMAT}"));
        }
        serde_json::from_str(text).map_err(damaged)
    }

    /// The JSON, with a line for each measurement.
    pub fn to_json(&self) -> String {
        const MEASUREMENT_INDENT: usize = 8;
        let pretty = serde_json::to_string_pretty(self).expect("every key is a string");
        let mut json = String::new();
        for line in pretty.lines() {
            let text = line.trim_start();
            let indent = line.len() - text.len();
            if indent > MEASUREMENT_INDENT || indent == MEASUREMENT_INDENT && text.starts_with('}')
            {
                json.pop();
                json.extend([" ", text, "\n"]);
            } else {
                json.extend([line, "\n"]);
            }
        }
        json
    }

    /// The run on `system`.
    pub fn run(&self, system: &str) -> Option<&Run> {
        self.runs.iter().find(|run| run.system == system)
    }

    /// Adds `newer`. Its rows replace those of the same system and name, and the others stay.
    pub fn merge(&mut self, newer: Run) {
        let Some(run) = self.runs.iter_mut().find(|run| run.system == newer.system) else {
            return self.runs.push(newer);
        };
        run.rows.retain(|old| newer.row(&old.row).is_none());
        run.rows.extend(newer.rows);
        run.versions.extend(newer.versions);
    }
}

impl Run {
    /// The row called `name`.
    pub fn row(&self, name: &str) -> Option<&Measurement> {
        self.rows.iter().find(|measurement| measurement.row == name)
    }
}

impl Measurement {
    /// A row that could not be measured.
    pub fn failed(row: &str, cause: impl ToString) -> Self {
        Self { row: row.to_owned(), failure: Some(cause.to_string()), ..Self::default() }
    }

    /// The median sample.
    pub fn value(&self) -> Option<f64> {
        median(self.samples.clone())
    }

    /// The distance from the least sample to the greatest, as a fraction of the median. One sample
    /// has none.
    pub fn spread(&self) -> Option<f64> {
        self.samples.get(1)?;
        let samples = || self.samples.iter().copied();
        let range = samples().reduce(f64::max)? - samples().reduce(f64::min)?;
        self.value().filter(|value| *value > 0.0).map(|value| range / value)
    }

    /// The exits in all samples together.
    pub fn total_exits(&self) -> Option<u64> {
        self.exits.iter().copied().reduce(u64::saturating_add)
    }

    /// The exits in one operation of the median sample.
    pub fn exits_per_operation(&self) -> Option<f64> {
        self.per_operation(&self.exits)
    }

    /// The instructions at EL2 and EL3 in one operation of the median sample.
    pub fn monitor_instructions_per_operation(&self) -> Option<f64> {
        self.per_operation(&self.monitor_instructions)
    }

    fn per_operation(&self, counts: &[u64]) -> Option<f64> {
        let operations = self.operations.filter(|operations| *operations > 0)?;
        Some(median(counts.iter().map(|count| *count as f64).collect())? / operations as f64)
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}
