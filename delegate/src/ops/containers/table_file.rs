//! Fills a table from a vocabulary file.

use alloc::{string::String, vec::Vec};
use core::str::FromStr;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::table::Table;
use flexlite_runtime::{Budget, DynamicCall, Element, ElementType, Result, Tensor};
use flexlite_runtime::{Types, ensure, invalid, with_element};

use super::scalars;
use crate::files;
use crate::ops::irregular::one_string;

/// The rows of this family.
pub const ROWS: &[KernelRow] =
    &[KernelRow::new("InitializeTableFromTextFileV2", Types::ANY, lower)];

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const LINE_NUMBER: i64 = -1;

struct Layout {
    /// Each is a column's position, [`LINE_NUMBER`], or -2 for the whole line.
    key: i64,
    value: i64,
    /// How many lines to read, if not all.
    count: Option<usize>,
    delimiter: u8,
    /// Added to line numbers and, as in TensorFlow, to int32 columns.
    offset: i64,
}

fn lower(node: &mut KernelNode) -> Result<()> {
    let &[delimiter] = node.op.get::<&[u8]>("delimiter")? else {
        return Err(invalid!("the delimiter must be one byte"));
    };
    let layout = Layout {
        key: node.op.get("key_index")?,
        value: node.op.get("value_index")?,
        count: node.op.get::<i64>("vocab_size")?.try_into().ok(),
        delimiter,
        offset: node.op.get("offset")?,
    };
    scalars(node, move |call| layout.fill(call))
}

impl Layout {
    fn fill(&self, call: &mut DynamicCall) -> Result<()> {
        let name = call.input(1)?;
        let path = one_string(&name)?;
        let (table, ..) = call.resource::<Table>()?;
        ensure!(!table.kind().is_mutable, "a mutable table cannot be filled from a file");
        if table.is_imported() {
            return Ok(());
        }
        let mut text = files::read(call, path)?;
        let (table, _, pool) = call.resource::<Table>()?;
        (self.parse(&mut text, [table.kind().key, table.kind().value], pool.budget()))
            .and_then(|[keys, values]| table.import(&keys, &values, true))
            .map_err(|error| error.within(String::from_utf8_lossy(path)))
    }

    fn parse(
        &self,
        text: &mut [u8],
        [key, value]: [ElementType; 2],
        budget: &Budget,
    ) -> Result<[Tensor; 2]> {
        let text = without_returns(text);
        ensure!(
            !matches!(text, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]),
            "it is UTF-16: save it as UTF-8"
        );
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let all = text.split_inclusive(|&byte| byte == b'\n');
        let all = all.map(|line| line.strip_suffix(b"\n").unwrap_or(line));
        let available = all.clone().count();
        let count = self.count.unwrap_or(available);
        ensure!(count <= available, "it has {available} lines, not {count}");
        ensure!(count > 0, "there are no lines to read");
        let mut lines = budget.vec(count)?;
        lines.extend(all.take(count));
        if let Some(position) = lines.iter().position(|line| line.is_empty()) {
            return Err(invalid!("line {} is empty", position + 1));
        }
        Ok([
            self.column(&lines, self.key, key, budget)?,
            self.column(&lines, self.value, value, budget)?,
        ])
    }

    fn column(
        &self,
        lines: &[&[u8]],
        index: i64,
        element: ElementType,
        budget: &Budget,
    ) -> Result<Tensor> {
        if index == LINE_NUMBER {
            ensure!(element == ElementType::I64, "line numbers are int64, not {element}");
            let mut numbers = Tensor::zeros(element, &[lines.len()], budget)?;
            let slots = numbers.as_mut_slice::<i64>()?.iter_mut().zip(0..);
            slots.for_each(|(slot, number)| *slot = self.offset.wrapping_add(number));
            return Ok(numbers);
        }
        let mut fields: Vec<&[u8]> = budget.vec(lines.len())?;
        for (line, number) in lines.iter().zip(1..) {
            let column = |position| line.split(|&byte| byte == self.delimiter).nth(position);
            let field = usize::try_from(index).map_or(Some(*line), column);
            fields.push(field.ok_or_else(|| invalid!("line {number} has no column {index}"))?);
        }
        if element == ElementType::String {
            return Tensor::from_strings(&[fields.len()], &fields, budget);
        }
        let mut numbers = Tensor::zeros(element, &[fields.len()], budget)?;
        with_element!(element, [i32, i64, f32, f64], |T| parse::<T>(
            &fields,
            numbers.as_mut_slice()?
        )?)?;
        for number in numbers.as_mut_slice::<i32>().unwrap_or_default() {
            *number = number.wrapping_add(self.offset as i32);
        }
        Ok(numbers)
    }
}

/// TensorFlow drops every carriage return, wherever it stands.
fn without_returns(text: &mut [u8]) -> &[u8] {
    let mut len = 0;
    for position in 0..text.len() {
        text[len] = text[position];
        len += usize::from(text[len] != b'\r');
    }
    &text[..len]
}

fn parse<T: Element + FromStr>(fields: &[&[u8]], numbers: &mut [T]) -> Result<()> {
    for ((field, slot), line) in fields.iter().zip(numbers).zip(1..) {
        let number = str::from_utf8(field.trim_ascii()).ok().and_then(|text| text.parse().ok());
        *slot = number.ok_or_else(|| {
            let start = String::from_utf8_lossy(&field[..field.len().min(40)]);
            invalid!("{start:?} in line {line} is not a valid {}", T::TYPE)
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;

    use super::*;

    fn parse(text: &[u8]) -> Result<(Vec<u8>, Vec<f32>)> {
        let layout = Layout { key: 0, value: 1, count: None, delimiter: b'\t', offset: 0 };
        let types = [ElementType::String, ElementType::F32];
        let [keys, values] = layout.parse(&mut text.to_vec(), types, &Budget::default())?;
        Ok((Vec::from_iter(keys.strings()?.iter()).join(&b'|'), values.as_slice()?.to_vec()))
    }

    #[test]
    fn files_from_any_editor_give_the_same_table() {
        for text in ["a\t1\nb c\t2.5\n", "a\t1\r\nb c\t2.5\r\n", "\u{feff}a\t1\nb c\t 2.5 "] {
            assert_eq!(
                parse(text.as_bytes()),
                Ok((b"a|b c".into(), [1.0, 2.5].into())),
                "{text:?}"
            );
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_its_line() {
        let rows: [(&[u8], _); 5] = [
            (b"a\t1\n\nb\t2", "line 2 is empty"),
            (b"a\t1\nb,2", "line 2 has no column 1"),
            (b"a\t1,5", "\"1,5\" in line 1 is not a valid float32"),
            (b"\xff\xfea\0\t\x001\0", "it is UTF-16: save it as UTF-8"),
            (b"", "there are no lines to read"),
        ];
        for (text, message) in rows {
            assert_eq!(parse(text).unwrap_err().to_string(), message);
        }
    }
}
