//! Draws the main results as bars, in SVG.

use lull_bench_results::rows::{self, Group};
use lull_bench_results::{Clock, Measurement, Report};

use super::report;
use crate::host::table::{change, figure, plain};

const WIDTH: usize = 840;
const MARGIN: usize = 20;
const PANEL_WIDTH: usize = 410;
const LABEL_WIDTH: usize = 140;
const LONGEST_BAR: f64 = 180.0;
const LINE: usize = 22;
const STYLE: &str = "text{font:13px sans-serif;fill:#1f2328}.title{font-weight:bold}\
                     .note{font-size:12px;fill:#59636e}.lull{fill:#0969da}.peer{fill:#9aa4af}";

struct Panel {
    title: &'static str,
    bars: Vec<Bar>,
}

struct Bar {
    label: String,
    is_lull: bool,
    /// `None` if it could not be measured.
    value: Option<f64>,
    show: fn(f64) -> String,
}

/// The chart of whatever `report` holds.
pub fn draw(report: &Report) -> String {
    let mut panels = vec![
        overheads(report, "LMBench on two cores: mean overhead", &[Group::TwoCores]),
        overheads(
            report,
            "LMBench on one core: mean overhead",
            &[Group::OneProcess, Group::OneCore],
        ),
        overheads(report, "Round trips between cores: mean overhead", &[Group::Probes]),
        exits(report),
        null_calls(report, "Null call from user space", Measurement::value),
        null_calls(
            report,
            "Its part at EL2 or EL3",
            Measurement::monitor_instructions_per_operation,
        ),
    ];
    panels.retain(|panel| panel.bars.iter().any(|bar| bar.value.is_some()));

    let (mut body, mut top) = (String::new(), MARGIN);
    for pair in panels.chunks(2) {
        for (column, panel) in pair.iter().enumerate() {
            body += &panel.draw(MARGIN + column * PANEL_WIDTH, top);
        }
        top += LINE * (2 + pair.iter().map(|panel| panel.bars.len()).max().unwrap_or_default());
    }
    let note = match report.clock {
        Clock::Instructions => {
            "Instructions counted in QEMU, not times: they miss TLB misses, caches and trap latency."
        }
        Clock::Nanoseconds => "Costs are nanoseconds.",
    };
    body += &text(MARGIN, top, "note", &format!("{note} Shorter is better."));
    let height = top + LINE + MARGIN / 2;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" role=\"img\">\n<title>Lull beside its peers</title>\n\
         <style>{STYLE}</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{body}</svg>\n"
    )
}

fn overheads(report: &Report, title: &'static str, groups: &[Group]) -> Panel {
    let rows = || rows::ALL.iter().filter(|row| groups.contains(&row.group));
    let mut bars = Vec::new();
    for (base, run) in report::beside_baseline(report) {
        if rows().any(|row| run.row(row.name).is_some()) {
            let mean = report::mean_overhead(base, run, rows()).map(|(mean, _)| mean);
            bars.push(Bar::new(&run.system, &run.system, mean, change));
        }
    }
    Panel { title, bars }
}

fn exits(report: &Report) -> Panel {
    let bars = report::beside_baseline(report).filter_map(|(_, run)| {
        let exits = run.row("probe-pipe")?.exits_per_operation();
        Some(Bar::new(&run.system, &run.system, exits, figure))
    });
    Panel { title: "Exits in a pipe round trip between cores", bars: bars.collect() }
}

fn null_calls(
    report: &Report,
    title: &'static str,
    value: fn(&Measurement) -> Option<f64>,
) -> Panel {
    let mut bars = Vec::new();
    for (row, callee) in [("tee-null", "Rust TEE"), ("ta-null", "TA")] {
        for run in report.runs.iter().filter(|run| run.system != super::Peer::Lull16.name()) {
            let label = format!("{callee} on {}", run.system);
            bars.extend(
                run.row(row).map(|call| Bar::new(&label, &run.system, value(call), figure)),
            );
        }
    }
    Panel { title, bars }
}

impl Bar {
    fn new(label: &str, system: &str, value: Option<f64>, show: fn(f64) -> String) -> Self {
        Self { label: label.into(), is_lull: system.starts_with("lull"), value, show }
    }
}

impl Panel {
    fn draw(&self, left: usize, top: usize) -> String {
        // An overhead of less than 5% must not fill the panel.
        let longest = self.bars.iter().filter_map(|bar| bar.value).fold(0.05, f64::max);
        let mut svg = text(left, top, "title", self.title);
        for (index, bar) in self.bars.iter().enumerate() {
            let (x, y) = (left + LABEL_WIDTH, top + (index + 1) * LINE);
            let length = bar.value.map_or(0, |value| {
                (value / longest * LONGEST_BAR).clamp(1.0, LONGEST_BAR).round() as usize
            });
            let class = if bar.is_lull { "lull" } else { "peer" };
            svg += &text(left, y, "label", &bar.label);
            svg += &format!(
                "<rect x=\"{x}\" y=\"{y}\" width=\"{length}\" height=\"16\" class=\"{class}\"/>\n"
            );
            svg += &text(
                x + length + 6,
                y,
                class_of_figure(bar),
                &bar.value.map_or("failed".into(), bar.show),
            );
        }
        svg
    }
}

fn class_of_figure(bar: &Bar) -> &'static str {
    if bar.is_lull { "title lull" } else { "label" }
}

/// A line of text whose top is at `y`.
fn text(x: usize, y: usize, class: &str, content: &str) -> String {
    let content = plain(content).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<text x=\"{x}\" y=\"{}\" class=\"{class}\">{content}</text>\n", y + 13)
}
