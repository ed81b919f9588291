//! The names of checkpoint files, and wildcards.

use alloc::vec::Vec;

/// Whether TensorFlow's savers add this to a checkpoint's name: a temporary folder, a shard's
/// number and the ending of a bundle's file, in that order and each optional.
pub fn is_checkpoint_suffix(mut suffix: &str) -> bool {
    if let Some(rest) = suffix.strip_prefix("_temp") {
        let is_in_id = |letter: char| letter.is_ascii_hexdigit();
        let rest = rest.strip_prefix('_').map_or(rest, |id| id.trim_start_matches(is_in_id));
        match rest.strip_prefix("/part") {
            Some(rest) => suffix = rest,
            None => return rest.is_empty(),
        }
    }
    let ending = after_shard(suffix).unwrap_or(suffix);
    matches!(ending, "" | ".index")
        || ending.strip_prefix(".data").and_then(after_shard) == Some("")
}

/// What follows `-00003-of-00008`, or the pattern `-?????-of-00008`.
fn after_shard(text: &str) -> Option<&str> {
    fn after_number(text: &str) -> Option<&str> {
        let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
        (text.len() - rest.len() >= 5).then_some(rest)
    }
    let rest = text.strip_prefix("-?????").or_else(|| after_number(text.strip_prefix('-')?))?;
    after_number(rest.strip_prefix("-of-")?)
}

/// Whether a name can match any other.
pub fn has_wildcards(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// Whether a file's name matches a pattern with `*`, `?` and classes such as `[a-f]` or `[!0-9]`.
pub fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (Vec::from_iter(pattern.chars()), Vec::from_iter(name.chars()));
    let (mut pattern, mut name) = (&pattern[..], &name[..]);
    // Only the last star needs another try, which keeps the work quadratic.
    let mut retry = None;
    while let [letter, name_rest @ ..] = name {
        if let ['*', rest @ ..] = pattern {
            (pattern, retry) = (rest, Some((pattern, name_rest)));
        } else if let Some(rest) = after_letter(pattern, *letter) {
            (pattern, name) = (rest, name_rest);
        } else if let Some(earlier) = retry {
            (pattern, name) = earlier;
        } else {
            return false;
        }
    }
    pattern.iter().all(|&letter| letter == '*')
}

/// The rest of the pattern, if its first item stands for this letter.
fn after_letter(pattern: &[char], letter: char) -> Option<&[char]> {
    let (is_negated, mut class) = match pattern {
        ['?', rest @ ..] => return Some(rest),
        ['[', '!' | '^', class @ ..] => (true, class),
        ['[', class @ ..] => (false, class),
        ['\\', own, rest @ ..] | [own, rest @ ..] => return (*own == letter).then_some(rest),
        [] => return None,
    };
    let mut is_listed = false;
    loop {
        let (range, rest) = match class {
            [']', rest @ ..] => return (is_listed != is_negated).then_some(rest),
            [low, '-', high, rest @ ..] if *high != ']' => (*low..=*high, rest),
            [own, rest @ ..] => (*own..=*own, rest),
            [] => return None,
        };
        (is_listed, class) = (is_listed || range.contains(&letter), rest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_as_in_a_shell() {
        for pattern in ["*", "a*b-?", "*b*7", "a?b*[5-8]", "[!b]*", "a\\-bab-7**"] {
            assert!(matches(pattern, "a-bab-7"), "{pattern}");
        }
        for pattern in ["", "a*b", "*[!7]", "a-bab-7?", "[a*"] {
            assert!(!matches(pattern, "a-bab-7"), "{pattern}");
        }
    }
}
