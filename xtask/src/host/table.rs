//! A table, for a terminal or for Markdown. Its cells may come from a guest or a file.

use crate::host::text;

/// Columns of text, then columns of figures.
pub struct Table {
    title: String,
    text_columns: usize,
    /// The heading comes first.
    lines: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: impl Into<String>, text: &[&str], figures: &[&str]) -> Self {
        let heading = text.iter().chain(figures).map(ToString::to_string).collect();
        Self { title: title.into(), text_columns: text.len(), lines: vec![heading] }
    }

    /// Adds a line. Cells that it lacks at the end are empty.
    pub fn push(&mut self, mut cells: Vec<String>) {
        cells.resize(self.lines[0].len(), String::new());
        self.lines.push(cells);
    }

    pub fn is_empty(&self) -> bool {
        self.lines.len() == 1
    }

    pub fn to_text(&self) -> String {
        let plain_line = |line: &Vec<String>| line.iter().map(|cell| plain(cell)).collect();
        let lines: Vec<Vec<_>> = self.lines.iter().map(plain_line).collect();
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
        let widths: Vec<_> = (0..lines[0].len()).filter_map(width).collect();
        let mut text = plain(&self.title) + "\n";
        for line in &lines {
            for (column, (cell, width)) in line.iter().zip(&widths).enumerate() {
                let padding = " ".repeat(width - cell.chars().count());
                let is_text = column < self.text_columns;
                text.extend(if is_text { ["  ", cell, &padding] } else { ["  ", &padding, cell] });
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text
    }

    pub fn to_markdown(&self) -> String {
        let line = |cells: &Vec<String>| {
            let cells: Vec<_> = cells.iter().map(|cell| markdown(cell)).collect();
            format!("| {} |\n", cells.join(" | "))
        };
        let figures = self.lines[0].len() - self.text_columns;
        let rule = "|---".repeat(self.text_columns) + &"|--:".repeat(figures);
        let body: String = self.lines[1..].iter().map(line).collect();
        format!("### {}\n\n{}{rule}|\n{body}", markdown(&self.title), line(&self.lines[0]))
    }
}

/// One line, with no control characters.
pub fn plain(cell: &str) -> String {
    text::escape(cell).replace(['\n', '\t'], " ")
}

fn markdown(cell: &str) -> String {
    let mut escaped = String::new();
    for character in plain(cell).chars() {
        if "\\`*_[]<>|&~$#!:@".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// A figure with as many digits as mean something: `0.52`, `314` or `19,020`.
pub fn figure(value: f64) -> String {
    if value.abs() < 100.0 && value.fract() != 0.0 {
        return format!("{value:.2}");
    }
    let mut digits = format!("{:.0}", value.abs());
    for position in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(position, ',');
    }
    if value < 0.0 { format!("-{digits}") } else { digits }
}

/// A change as a signed percentage.
pub fn change(fraction: f64) -> String {
    format!("{:+.2}%", fraction * 100.0).replace("-0.00%", "+0.00%")
}

/// A spread as a percentage.
pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_stay_text() {
        let mut table = Table::new("T", &["Name"], &["Cost"]);
        table.push(vec!["<b>|\x1b[2J\nx".into(), "7".into()]);
        assert_eq!(table.to_text(), "T\n  Name           Cost\n  <b>|\\x1b[2J x     7\n");
        let row = r"| \<b\>\|\\x1b\[2J x | 7 |";
        assert_eq!(table.to_markdown(), format!("### T\n\n| Name | Cost |\n|---|--:|\n{row}\n"));
    }

    #[test]
    fn figures_are_grouped() {
        let shown = [0.5, 2.0, 314.2, 19_020.4, 1_234_567.0, -1500.0].map(figure);
        assert_eq!(shown, ["0.50", "2", "314", "19,020", "1,234,567", "-1,500"]);
        assert_eq!([change(-1e-9), change(1.035)], ["+0.00%", "+103.50%"]);
    }
}
