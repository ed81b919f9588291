//! Class names, from label files in the forms that people save them in.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

/// ImageNet has 1000 classes, and models from TensorFlow put a background class before them.
const IMAGENET_WITH_BACKGROUND: usize = 1001;

/// One name for each of a model's classes. A class that the file leaves out has an empty name.
pub fn parse(file: &[u8], classes: usize) -> Result<Vec<String>> {
    let text = decode(file).filter(|text| !text.contains('\0'));
    let text = text.context("this is not UTF-8 text; save it as UTF-8")?.replace("\r\n", "\n");
    let rows: Vec<&str> = text.trim_end().split(['\n', '\r']).map(str::trim).collect();
    let names: Vec<&str> = rows.iter().copied().filter(|row| !row.is_empty()).collect();
    let names = match numbered(&names, classes) {
        Some(names) => names,
        None if names.len() == classes => names,
        None if names.len() == classes + 1 && is_background(names[0]) => names[1..].to_vec(),
        // Blank rows stand for classes that have no name.
        None if rows.len() == classes && !names.is_empty() => rows,
        None if classes == IMAGENET_WITH_BACKGROUND && names.len() + 1 == classes => {
            ensure!(!is_background(names[0]), "there are 1000 labels for 1001 classes");
            [&["background"], &names[..]].concat()
        }
        None => bail!(
            "there are {} labels for {classes} classes; give one name a line, with no heading",
            names.len()
        ),
    };
    Ok(names.into_iter().map(str::to_owned).collect())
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
    let name = name.trim_matches('_').to_lowercase();
    ["background", "dummy", "unlabeled", "???"].contains(&name.as_str())
}

/// The names in class order, if each row starts with its own index and those suit the model.
fn numbered<'a>(rows: &[&'a str], classes: usize) -> Option<Vec<&'a str>> {
    // A spreadsheet saves an empty row as its separators.
    let rows = rows.iter().filter(|row| !row.trim_matches([',', ';']).is_empty());
    let names = rows.clone().map(|row| split_index(row)).collect::<Option<BTreeMap<_, _>>>()?;
    let ((&first, &first_name), &last) = (names.first_key_value()?, names.last_key_value()?.0);
    let start = usize::from(last == classes && (first == 1 || is_background(first_name)));
    let fits = names.len() == rows.count() && first <= 1 && last < classes + start;
    fits.then(|| (start..classes + start).map(|i| names.get(&i).copied().unwrap_or("")).collect())
}

/// Splits rows such as `3 cat`, `3: cat` and `3,"cat"`.
fn split_index(row: &str) -> Option<(usize, &str)> {
    let separator = row.chars().find(|&letter| letter.is_whitespace() || ":,;".contains(letter))?;
    let (index, name) = row.split_once(separator)?;
    let name =
        name.trim_end_matches(separator).trim_start_matches([' ', ':']).trim().trim_matches('"');
    Some((index.trim_matches('"').trim_end_matches(['.', ')']).parse().ok()?, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_forms_give_the_same_names() {
        let utf16 = "\u{feff}cat\r\nhot dog\r\nowl".encode_utf16().flat_map(u16::to_le_bytes);
        let files: [&[u8]; 12] = [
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
    }

    #[test]
    fn doubtful_files_are_refused() {
        let cases: [(&[u8], &str); 4] = [
            (b"", "0 labels for 3"),
            (b"cat\nowl", "2 labels for 3"),
            (b"Animals\ncat\ndog\nowl", "4 labels for 3"),
            (b"caf\xe9\ndog\nowl", "UTF-8"),
        ];
        for (file, expected) in cases {
            assert!(parse(file, 3).unwrap_err().to_string().contains(expected), "{expected}");
        }
    }
}
