//! Class names, from label files in the forms that people save them in.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

/// ImageNet has 1000 classes, and models from TensorFlow put a background class before them.
const IMAGENET: usize = 1000;

/// One name for each of a model's classes. A class that the file leaves out has an empty name.
pub fn parse(file: &[u8], classes: usize) -> Result<Vec<String>> {
    let text = decode(file).filter(|text| !text.contains('\0'));
    let text = text.context("this is not UTF-8 text; save it as UTF-8")?.replace("\r\n", "\n");
    let rows: Vec<&str> = text.trim_end().split(['\n', '\r']).map(str::trim).collect();
    let names: Vec<&str> = rows.iter().copied().filter(|row| !row.is_empty()).collect();
    let names = match numbered(&names, classes) {
        Some(numbered) => check_heading(&names).map(|()| numbered)?,
        None => {
            check_indices(&rows)?;
            in_order(rows, names, classes)?
        }
    };
    Ok(names.into_iter().map(unquoted).collect())
}

/// The names of a file with no indices, from all its rows and those that are not blank.
fn in_order<'a>(rows: Vec<&'a str>, names: Vec<&'a str>, classes: usize) -> Result<Vec<&'a str>> {
    let (count, has_background) = (names.len(), names.first().is_some_and(|it| is_background(it)));
    Ok(match count {
        _ if count == classes => names,
        _ if count == classes + 1 && has_background => names[1..].to_vec(),
        // Blank rows stand for classes that have no name.
        1.. if rows.len() == classes => rows,
        IMAGENET if classes == IMAGENET + 1 && !has_background => {
            [&["background"], &names[..]].concat()
        }
        _ if count == classes + 1 => bail!(
            "there are {count} labels for {classes} classes; remove any heading or background class"
        ),
        _ => bail!(
            "there are {count} labels for {classes} classes; give one name a line, with no heading"
        ),
    })
}

/// Names may hold commas, so only a heading can tell that there is a third column.
fn check_heading(rows: &[&str]) -> Result<()> {
    const SEPARATORS: [char; 3] = [',', ';', '\t'];
    let heading = rows.iter().take_while(|row| split_index(row).is_none()).last().unwrap_or(&"");
    let columns = heading.trim_end_matches(SEPARATORS).split(SEPARATORS).count();
    ensure!(columns <= 2, "{heading:?} has {columns} columns; keep only the index and the name");
    Ok(())
}

/// Refuses a file that counts its rows but for a few, whose indices would else become names.
fn check_indices(rows: &[&str]) -> Result<()> {
    let filled = (1..).zip(rows).filter(|(_, row)| !row.is_empty());
    let indices = Vec::from_iter(filled.clone().map(|(_, row)| Some(split_index(row)?.0)));
    let counts_on = |pair: &&[Option<usize>]| matches!(**pair, [Some(a), Some(b)] if b.checked_sub(a) == Some(1));
    let is_counted = 2 * indices.windows(2).filter(counts_on).count() >= indices.len();
    match filled.zip(indices).filter(|(_, index)| is_counted && index.is_none()).last() {
        Some(((line, row), _)) => bail!("line {line}, {row:?}, has no index, and most others do"),
        None => Ok(()),
    }
}

/// UTF-8, or UTF-16 after a byte-order mark.
fn decode(file: &[u8]) -> Option<String> {
    let (units, read): (_, fn([u8; 2]) -> u16) = match file {
        [0xff, 0xfe, units @ ..] => (units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => (units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, text @ ..] | text => return String::from_utf8(text.into()).ok(),
    };
    let (units, []) = units.as_chunks() else { return None };
    char::decode_utf16(units.iter().copied().map(read)).map(Result::ok).collect()
}

fn is_background(name: &str) -> bool {
    let name = name.trim_matches(['_', '"', '\'']).to_lowercase();
    ["background", "dummy", "unlabeled", "???"].contains(&name.as_str())
}

/// The names in class order, if each row starts with its own index and those suit the model.
fn numbered<'a>(rows: &[&'a str], classes: usize) -> Option<Vec<&'a str>> {
    // A spreadsheet saves an empty row as its separators.
    let rows = rows.iter().filter(|row| !row.trim_matches([',', ';']).is_empty());
    let rows = Vec::from_iter(rows.map(|row| split_index(row)));
    // What comes before an index for every class can only be a heading.
    let heading = rows.iter().take_while(|row| row.is_none()).count();
    let rows = &rows[heading.min(rows.len().saturating_sub(classes))..];
    let names = rows.iter().copied().collect::<Option<BTreeMap<_, _>>>()?;
    let ((&first, &first_name), &last) = (names.first_key_value()?, names.last_key_value()?.0);
    let start = usize::from(last == classes && (first == 1 || is_background(first_name)));
    if names.len() < rows.len() || first > 1 || last >= classes + start {
        return None;
    }
    if (names.len(), last + 1, classes) == (IMAGENET, IMAGENET, IMAGENET + 1)
        && !is_background(first_name)
    {
        return Some(std::iter::once("background").chain(names.into_values()).collect());
    }
    Some((start..classes + start).map(|index| names.get(&index).copied().unwrap_or("")).collect())
}

/// Splits rows such as `3 cat`, `3: cat` and `3,"cat"`, or those of a printed dictionary.
fn split_index(row: &str) -> Option<(usize, &str)> {
    let separator = row.chars().find(|&letter| letter.is_whitespace() || ":,;".contains(letter))?;
    let (index, name) = row.split_once(separator)?;
    let name = name.trim_end_matches([separator, ',', '}']).trim_start_matches([' ', ':']).trim();
    // numpy and pandas save whole numbers as floats.
    let index: f64 = index.trim_matches(['"', '{']).trim_end_matches(')').parse().ok()?;
    (index >= 0.0 && index.fract() == 0.0).then_some((index as usize, name))
}

fn unquoted(name: &str) -> String {
    let inside = |quote: char| name.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').map_or_else(|| inside('\'').unwrap_or(name).into(), |it| it.replace("\"\"", "\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_forms_give_the_same_names() {
        let utf16 = "\u{feff}cat\r\nhot dog\r\nowl".encode_utf16().flat_map(u16::to_le_bytes);
        let files: [&[u8]; 16] = [
            b"Animals\nindex,name\n0,cat\n1,hot dog\n2,owl",
            b"0.0,cat\n1.0,hot dog\n2E+00,owl",
            b"{0: 'cat',\n 1: \"hot dog\",\n 2: 'owl'}",
            b"\"cat\"\n\"hot dog\"\n\"owl\"",
            b"cat\nhot dog\nowl\n",
            b"\xef\xbb\xbfcat\r\nhot dog \r\n\towl\r\n\r\n",
            b"cat\rhot dog\rowl",
            b"\ncat\n\nhot dog\n \nowl",
            b"0 cat\n1  hot dog\n2\towl",
            b"3: owl\n1:cat\n2 : hot dog",
            b"0,\"cat\"\n1,\"hot dog\"\n2,\"owl\"",
            b"\"0\",\"cat\"\n\"1\",\"hot dog\"\n\"2\",\"owl\"",
            b"0;cat;\n1;hot dog;\n2;owl;\n;;\n",
            b"__background__\ncat\nhot dog\nowl",
            b"0. background\n1. cat\n2. hot dog\n3. owl",
            &utf16.collect::<Vec<_>>(),
        ];
        for file in files {
            assert_eq!(parse(file, 3).unwrap(), ["cat", "hot dog", "owl"], "{file:?}");
        }
    }

    #[test]
    fn gaps_and_numbers_in_names_are_kept() {
        let cases = [
            ("cat\n\nowl", ["cat", "", "owl"]),
            ("0 cat\n2 owl", ["cat", "", "owl"]),
            ("0,\"12\"\" disc, old\"\n1,'tis\n2,owl", ["12\" disc, old", "'tis", "owl"]),
            ("coin\n1 euro\n2 euro", ["coin", "1 euro", "2 euro"]),
            ("2\n1\n0", ["2", "1", "0"]),
            ("1 euro\n2 euro\n5 euro", ["1 euro", "2 euro", "5 euro"]),
        ];
        for (file, expected) in cases {
            assert_eq!(parse(file.as_bytes(), 3).unwrap(), expected);
        }
    }

    #[test]
    fn imagenet_gains_its_background() {
        let names = parse("tench\n".repeat(1000).as_bytes(), 1001).unwrap();
        assert_eq!(names[..2], ["background", "tench"]);
        for start in [0, 1] {
            let file: String = (0..1000).map(|at| format!("{} n{at}\n", at + start)).collect();
            assert_eq!(
                parse(file.as_bytes(), 1001).unwrap()[1..],
                parse(file.as_bytes(), 1000).unwrap()
            );
        }
    }

    #[test]
    fn doubtful_files_are_refused() {
        let cases: [(&[u8], &str); 5] = [
            (b"index,id,name\n0,a,cat\n1,b,dog\n2,c,owl", "has 3 columns"),
            (b"", "0 labels for 3"),
            (b"cat\nowl", "2 labels for 3"),
            (b"Animals\ncat\ndog\nowl", "4 labels for 3"),
            (b"caf\xe9\ndog\nowl", "UTF-8"),
        ];
        for (file, expected) in cases {
            assert!(parse(file, 3).unwrap_err().to_string().contains(expected), "{expected}");
        }
        let damaged = parse(b"0,a\n1,b\n\n#N/A,c\n3,d\n4,e\n5,f", 6).unwrap_err().to_string();
        assert_eq!(damaged, "line 4, \"#N/A,c\", has no index, and most others do");
    }
}
