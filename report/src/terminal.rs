//! A comparison as text.

use crate::configuration::Leftover;
use crate::summary::{Comparison, Ran};
use crate::text::Report;

/// More configurations side by side would not fit a terminal.
const MOST_COLUMNS: usize = 4;

pub fn report(comparison: &Comparison) -> Report {
    let (mut report, ran) = (Report::default(), comparison.ran());
    report.line(format!("{}: {}", comparison.model, comparison.setting()));
    for columns in ran.chunks(ran.len().div_ceil(ran.len().div_ceil(MOST_COLUMNS))) {
        report.line("");
        report.table(table(comparison, columns));
    }
    for (position, (configuration, figures)) in ran.iter().enumerate() {
        let row = |Leftover { op, reason, count }: &Leftover| {
            vec![count.to_string(), op.clone(), reason.clone()]
        };
        let alike = ran[..position].iter().find(|(_, other)| other.leftovers == figures.leftovers);
        let leftovers = match alike.filter(|_| figures.leftovers.len() > 1) {
            Some((other, _)) => vec![vec![format!("As for {}", other.name)]],
            None => figures.leftovers.iter().map(row).collect(),
        };
        let differences = figures.differences.iter().map(|it| vec![it.to_string()]).collect();
        let headings = [
            configuration.leftovers_heading(),
            format!("{}: outputs that differ", configuration.name),
        ];
        for (heading, rows) in headings.iter().zip([leftovers, differences]) {
            if !rows.is_empty() {
                report.line("");
                report.section(heading, rows);
            }
        }
    }
    report.line("");
    comparison.notes().into_iter().for_each(|(note, _)| report.line(note));
    report.line(comparison.verdict());
    report
}

/// A row for each fact that applies to any of these.
fn table(comparison: &Comparison, columns: &[Ran]) -> Vec<Vec<String>> {
    let mut rows = vec![vec![String::new()]];
    for &column in columns {
        rows[0].push(column.0.name.clone());
        for (row, (label, value)) in (1..).zip(comparison.facts(column)) {
            if row == rows.len() {
                rows.push(vec![label]);
            }
            rows[row].push(value.unwrap_or_else(|| "-".into()));
        }
    }
    rows.retain(|row| row[1..].iter().any(|cell| cell != "-"));
    rows
}
