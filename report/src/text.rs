//! Prints reports, as text or JSON. Names in them come from files, and must not steer a terminal.

use std::io::{self, Write};

use flexlite_runtime::steers_display;
use serde_json::Value;

/// Text for standard output.
#[derive(Default)]
pub struct Report(String);

impl Report {
    /// Adds a line.
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.0 += plain(text.as_ref()).trim_end();
        self.0.push('\n');
    }

    /// A heading and an indented table, or nothing if there are no rows.
    pub fn section(&mut self, heading: &str, rows: impl IntoIterator<Item = Vec<String>>) {
        let mut rows = rows.into_iter().peekable();
        if rows.peek().is_some() {
            self.line(heading);
            self.table(rows.map(|row| [vec![String::new()], row].concat()));
        }
    }

    /// Rows in aligned columns. Cells that start with a digit are set to the right.
    pub fn table(&mut self, rows: impl IntoIterator<Item = Vec<String>>) {
        // One very long name should not push every other row's columns off the screen.
        const WIDEST: usize = 60;
        let rows: Vec<Vec<String>> =
            rows.into_iter().map(|row| row.iter().map(|cell| plain(cell)).collect()).collect();
        let columns = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(|column| {
            let mut cells = rows.iter().filter_map(|row| row.get(column));
            let width = cells.clone().map(|cell| cell.chars().count()).max().unwrap_or(0);
            (width.min(WIDEST), cells.all(|cell| cell.starts_with(|c: char| c.is_ascii_digit())))
        });
        let columns: Vec<_> = columns.collect();
        for row in &rows {
            let cells = row.iter().zip(&columns).map(|(cell, &(width, numeric))| match numeric {
                true => format!("{cell:>width$}  "),
                false => format!("{cell:width$}  "),
            });
            self.line(cells.collect::<String>());
        }
    }

    /// Writes it to standard output.
    pub fn print(&self) -> io::Result<()> {
        let mut output = io::stdout().lock();
        output.write_all(self.0.as_bytes())?;
        output.flush()
    }
}

/// Prints one JSON value on one line.
pub fn print_json(value: &Value) -> io::Result<()> {
    Report(plain_json(value) + "\n").print()
}

/// JSON with more escapes than it needs, which are only those below the space.
pub fn plain_json(value: &Value) -> String {
    escaped(&value.to_string(), |letter| format!("\\u{:04x}", u32::from(letter)))
}

/// The text with its control characters spelled out.
pub fn plain(text: &str) -> String {
    escaped(text, |letter| letter.escape_default().to_string())
}

fn escaped(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut result = String::with_capacity(text.len());
    for letter in text.chars() {
        match steers_display(letter) {
            true => result += &escape(letter),
            false => result.push(letter),
        }
    }
    result
}

/// A size in the unit that suits it.
pub fn bytes(count: u64) -> String {
    indicatif::BinaryBytes(count).to_string()
}

/// As in `1 op` and `2 ops`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_align_and_stay_text() {
        let rows = [["a\x1b[2J", "5", "x"], ["é", "100", "\u{9b}"]];
        let mut report = Report::default();
        report.section("Empty", []);
        report.section("Rows", rows.map(|row| row.map(String::from).to_vec()));
        assert_eq!(report.0, "Rows\n  a\\u{1b}[2J    5  x\n  é           100  \\u{9b}\n");
    }

    #[test]
    fn json_keeps_its_value_and_stays_text() {
        let value = Value::from("é\x1b\x7f\u{9b}\u{200f}\u{2028}\u{202e}\u{2066}");
        let text = plain_json(&value);
        assert_eq!(text, r#""é\u001b\u007f\u009b\u200f\u2028\u202e\u2066""#);
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}
