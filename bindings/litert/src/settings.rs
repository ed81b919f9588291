//! The delegate's options, which come as text.

use std::{env, path};

use flexlite::guest::Guest;
use flexlite::{InstructionSet, Options, Result};
use flexlite_bindings::misuse;

/// Has the options of a delegate that LiteRT finds by itself, as `key=value;key=value`.
const VARIABLE: &str = "FLEXLITE_DELEGATE_OPTIONS";
const KEYS: [&str; 4] = ["allow_dir", "kernels", "memory_limit", "threads"];

#[derive(Default)]
pub struct Settings {
    options: Options,
    threads: Option<usize>,
}

impl Settings {
    pub fn parse(pairs: impl Iterator<Item = (String, String)>) -> Result<Self> {
        let mut settings = Self::default();
        for (key, value) in pairs {
            let place = format_args!("option {key:?}");
            settings = settings.with(&key, &value).map_err(|error| error.within(place))?;
        }
        // A missing folder, or kernels that the processor lacks, should fail here and not later.
        Guest::new(&settings.options(1)).map(|_| settings)
    }

    pub fn from_environment() -> Result<Self> {
        let text = env::var_os(VARIABLE).unwrap_or_default();
        let text = text.to_string_lossy();
        let pairs = text.split(';').filter(|pair| !pair.trim().is_empty()).map(|pair| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            (key.trim().into(), value.trim().into())
        });
        Self::parse(pairs).map_err(|error| error.within(VARIABLE))
    }

    /// The options for an interpreter that has this many threads itself.
    pub fn options(&self, threads: usize) -> Options {
        self.options.clone().threads(self.threads.unwrap_or(threads))
    }

    fn with(mut self, key: &str, value: &str) -> Result<Self> {
        let needs = |what: &str| misuse!("{value:?} is not {what}");
        match key {
            "allow_dir" => {
                for folder in env::split_paths(value) {
                    let folder = path::absolute(folder).map_err(|_| needs("a list of folders"))?;
                    self.options = self.options.allow_dir(folder);
                }
            }
            "kernels" => {
                let names = InstructionSet::ALL.map(InstructionSet::name).join(", ");
                let kernels = InstructionSet::from_name(value);
                self.options =
                    self.options.kernels(kernels.ok_or_else(|| needs(&format!("one of {names}")))?);
            }
            "memory_limit" => {
                let limit = bytes(value).ok_or_else(|| needs("a size, such as 65536 or 512M"))?;
                self.options = self.options.memory_limit(limit);
            }
            "threads" => self.threads = Some(value.parse().map_err(|_| needs("a count"))?),
            _ => {
                let keys = KEYS.join(", ");
                return Err(misuse!("there is no such option; the options are {keys}"));
            }
        }
        Ok(self)
    }
}

/// A number of bytes, or with `K`, `M` or `G` after it, of KiB, MiB or GiB.
fn bytes(text: &str) -> Option<usize> {
    let mut units = [("K", 10), ("M", 20), ("G", 30), ("", 0)].into_iter();
    let (number, bits) = units.find_map(|(unit, bits)| Some((text.strip_suffix(unit)?, bits)))?;
    number.parse::<usize>().ok()?.checked_mul(1 << bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_have_binary_units() {
        let rows = [("7", Some(7)), ("2K", Some(2048)), ("1G", Some(1 << 30)), ("M", None)];
        for (text, expected) in rows.into_iter().chain([("-1", None), ("99999999999G", None)]) {
            assert_eq!(bytes(text), expected, "{text}");
        }
    }
}
