//! Reads patterns in RE2's syntax, by respelling them in that of `regex-syntax`.

use alloc::{format, string::String, vec, vec::Vec};
use core::fmt::Write;

use flexlite_runtime::{Result, ensure, invalid};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Capture, ClassUnicode, ClassUnicodeRange, Repetition};
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, HirKind};

/// A class such as `\pL` takes kilobytes, and folding the case of a wide one takes milliseconds,
/// before any limit on the compiled size can apply.
const MOST_COSTLY_CLASSES: usize = 256;
const MOST_BYTES: usize = 1 << 18;
const MOST_REPEATS: u32 = 1000;

pub fn parse(pattern: &[u8]) -> Result<Hir> {
    ensure!(pattern.len() <= MOST_BYTES, "it has over {MOST_BYTES} bytes");
    let rest = str::from_utf8(pattern).map_err(|_| invalid!("it is not UTF-8"))?;
    let mut speller =
        Speller { rest, spelled: String::new(), costly_classes: 0, folds_case: false };
    speller.pattern()?;
    let parsed = ParserBuilder::new().utf8(false).nest_limit(100).build().parse(&speller.spelled);
    parsed.map(loosen).map_err(|error| match error {
        regex_syntax::Error::Parse(error) => invalid!("{}", error.kind()),
        regex_syntax::Error::Translate(error) => invalid!("{}", error.kind()),
        _ => invalid!("it is malformed"),
    })
}

/// In RE2, a class that has all of non-ASCII also takes surrogates and overlong forms.
fn loosen(hir: Hir) -> Hir {
    let bytes =
        |low, high| Hir::class(Class::Bytes(ClassBytes::new([ClassBytesRange::new(low, high)])));
    let beyond_ascii = ClassUnicode::new([ClassUnicodeRange::new('\u{80}', char::MAX)]);
    let each = |parts: Vec<Hir>| parts.into_iter().map(loosen).collect();
    match hir.kind() {
        HirKind::Class(Class::Unicode(class))
            if class.iter().any(|range| range.start() <= '\u{80}' && range.end() == char::MAX) =>
        {
            let mut ascii = class.clone();
            ascii.difference(&beyond_ascii);
            let mut forms = vec![Hir::class(Class::Unicode(ascii))];
            for (low, high, len) in [(0xc2, 0xdf, 2), (0xe0, 0xef, 3), (0xf0, 0xf4, 4)] {
                let mut form = vec![bytes(0x80, 0xbf); len];
                form[0] = bytes(low, high);
                forms.push(Hir::concat(form));
            }
            return Hir::alternation(forms);
        }
        HirKind::Empty | HirKind::Literal(_) | HirKind::Class(_) | HirKind::Look(_) => return hir,
        _ => {}
    }
    match hir.into_kind() {
        HirKind::Repetition(own) => {
            Hir::repetition(Repetition { sub: loosen(*own.sub).into(), ..own })
        }
        HirKind::Capture(own) => Hir::capture(Capture { sub: loosen(*own.sub).into(), ..own }),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        _ => unreachable!("the other kinds have no parts"),
    }
}

struct Speller<'a> {
    rest: &'a str,
    spelled: String,
    costly_classes: usize,
    /// Whether any flags so far have mentioned case.
    folds_case: bool,
}

impl<'a> Speller<'a> {
    fn pattern(&mut self) -> Result<()> {
        let mut follows_repeat = false;
        while !self.rest.is_empty() {
            let is_repeat = self.repeat()?;
            ensure!(!(is_repeat && follows_repeat), "a repetition is repeated");
            follows_repeat = is_repeat;
            if is_repeat || self.named_class()? {
                continue;
            }
            if self.eat("[") {
                self.class()?;
            } else if self.eat("(?") {
                self.group()?;
            } else if self.eat("\\Q") {
                let (quoted, rest) = self.rest.split_once("\\E").unwrap_or((self.rest, ""));
                quoted.chars().for_each(|letter| self.literal(letter));
                self.rest = rest;
            } else if !self.respell(&[
                ("(", "("),
                (")", ")"),
                ("|", "|"),
                (".", "."),
                ("^", "^"),
                ("$", "$"),
                ("\\A", "\\A"),
                ("\\z", "\\z"),
                ("\\b", "(?-u:\\b)"),
                ("\\B", "(?-u:\\B)"),
                ("\\C", "(?s-u:.)"),
            ]) {
                let letter = self.character()?;
                self.literal(letter);
            }
        }
        Ok(())
    }

    /// Braces that do not hold a count are literal.
    fn repeat(&mut self) -> Result<bool> {
        if !self.respell(&[("*", "*"), ("+", "+"), ("?", "?")]) {
            let Some(inside) = self.rest.strip_prefix('{') else { return Ok(false) };
            let len = inside.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b',')).count();
            let (counts, after) = inside.split_at(len);
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            let count = |digits: &str| match digits.as_bytes() {
                [b'0', _, ..] => None,
                _ => digits.parse::<u32>().ok(),
            };
            let most = count(if most.is_empty() { least } else { most });
            let (Some(_), Some(most), Some(after)) = (count(least), most, after.strip_prefix('}'))
            else {
                return Ok(false);
            };
            ensure!(most <= MOST_REPEATS, "a count is over {MOST_REPEATS}");
            _ = write!(self.spelled, "{{{counts}}}");
            self.rest = after;
        }
        self.respell(&[("?", "?")]);
        Ok(true)
    }

    /// What follows `(?`. A rewrite knows groups only by number, so names are dropped.
    fn group(&mut self) -> Result<()> {
        if self.eat("P<") || self.eat("<") {
            let name = self.until(">")?;
            let is_word = name.chars().all(|letter| letter == '_' || letter.is_alphanumeric());
            ensure!(is_word && !name.is_empty(), "a group's name is not a word");
            self.spelled.push('(');
            return Ok(());
        }
        let after = self.rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
        ensure!(after.starts_with([':', ')']), "a group's flags are not supported");
        let (flags, rest) = self.rest.split_at(self.rest.len() - after.len() + 1);
        self.folds_case |= flags.contains('i');
        _ = write!(self.spelled, "(?{flags}");
        self.rest = rest;
        Ok(())
    }

    /// What follows `[`. RE2 has no nested classes or set operations.
    fn class(&mut self) -> Result<()> {
        if self.folds_case {
            self.count_costly_class()?;
        }
        self.spelled.push('[');
        self.respell(&[("^", "^")]);
        loop {
            if !self.posix_class()? && !self.named_class()? {
                let low = self.character()?;
                self.literal(low);
                if !self.rest.starts_with("-]") && self.respell(&[("-", "-")]) {
                    let high = self.character()?;
                    self.literal(high);
                }
            }
            if self.respell(&[("]", "]")]) {
                return Ok(());
            }
        }
    }

    fn posix_class(&mut self) -> Result<bool> {
        let Some(inside) = self.rest.strip_prefix("[:") else { return Ok(false) };
        let after =
            inside.trim_start_matches(|letter: char| letter == '^' || letter.is_alphabetic());
        let name = &inside[..inside.len() - after.len()];
        let Some(rest) = after.strip_prefix(":]") else { return Ok(false) };
        let known =
            regex_syntax::ast::ClassAsciiKind::from_name(name.strip_prefix('^').unwrap_or(name));
        ensure!(known.is_some(), "there is no class {name}");
        _ = write!(self.spelled, "[:{name}:]");
        self.rest = rest;
        Ok(true)
    }

    /// Perl's classes, which RE2 keeps to ASCII, and Unicode's.
    fn named_class(&mut self) -> Result<bool> {
        let is_negated = self.eat("\\P");
        if !is_negated && !self.eat("\\p") {
            return Ok(self.respell(&[
                ("\\d", "[0-9]"),
                ("\\D", "[^0-9]"),
                ("\\s", "[\\t\\n\\f\\r ]"),
                ("\\S", "[^\\t\\n\\f\\r ]"),
                ("\\w", "[0-9A-Za-z_]"),
                ("\\W", "[^0-9A-Za-z_]"),
            ]));
        }
        self.count_costly_class()?;
        let name =
            if self.eat("{") { self.until("}")?.into() } else { format!("{}", self.next()?) };
        let negation = if is_negated == name.starts_with('^') { "" } else { "^" };
        _ = match name.strip_prefix('^').unwrap_or(&name) {
            // RE2 puts unassigned code points in no category.
            "C" => write!(self.spelled, "[{negation}\\p{{Cc}}\\p{{Cf}}\\p{{Co}}]"),
            name => write!(self.spelled, "[{negation}\\p{{{name}}}]"),
        };
        Ok(true)
    }

    /// One character, which may be escaped.
    fn character(&mut self) -> Result<char> {
        let first = self.next()?;
        if first != '\\' {
            return Ok(first);
        }
        let octal =
            self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            (self.take(octal)?, 8)
        } else if self.eat("x{") {
            (self.until("}")?, 16)
        } else if self.eat("x") {
            (self.take(2)?, 16)
        } else {
            return match self.next()? {
                'a' => Ok('\x07'),
                'f' => Ok('\x0c'),
                'n' => Ok('\n'),
                'r' => Ok('\r'),
                't' => Ok('\t'),
                'v' => Ok('\x0b'),
                other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other),
                other => Err(invalid!("there is no escape \\{other}")),
            };
        };
        let code = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
        code.and_then(char::from_u32).ok_or_else(|| invalid!("{digits} is not a character's code"))
    }

    fn count_costly_class(&mut self) -> Result<()> {
        self.costly_classes += 1;
        ensure!(self.costly_classes <= MOST_COSTLY_CLASSES, "it has too many classes");
        Ok(())
    }

    fn literal(&mut self, letter: char) {
        _ = write!(self.spelled, "\\x{{{:x}}}", u32::from(letter));
    }

    /// If the first of a pair is next, writes its second.
    fn respell(&mut self, pairs: &[(&str, &str)]) -> bool {
        let found = pairs.iter().find(|(theirs, _)| self.eat(theirs));
        found.inspect(|(_, ours)| self.spelled.push_str(ours)).is_some()
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|&rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Result<char> {
        let letter = self.rest.chars().next().unwrap_or_default();
        self.take(letter.len_utf8()).map(|_| letter)
    }

    fn take(&mut self, len: usize) -> Result<&'a str> {
        let taken;
        (taken, self.rest) =
            self.rest.split_at_checked(len).ok_or_else(|| invalid!("it is cut short"))?;
        Ok(taken)
    }

    fn until(&mut self, end: &str) -> Result<&'a str> {
        let taken;
        (taken, self.rest) =
            self.rest.split_once(end).ok_or_else(|| invalid!("{end} is missing"))?;
        Ok(taken)
    }
}
