//! What the command is run again for.

use std::fmt;

use anyhow::{Result, bail};

/// What a child process does.
#[derive(PartialEq, Eq)]
pub enum Trial {
    /// Counts the devices of the plugins, or if there are none, of the built-in drivers.
    List,
    /// Times the model as it runs with no device: only Flex ops go through the delegate.
    Runtime,
    /// Times it with builtin ops on the delegate's CPU device too.
    Delegate,
    /// Times it as `--device` would.
    Device(String),
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::List => f.write_str("list"),
            Self::Runtime => f.write_str("runtime"),
            Self::Delegate => f.write_str("delegate"),
            Self::Device(name) => write!(f, "device {name}"),
        }
    }
}

impl Trial {
    /// Reads what [`Display`](fmt::Display) writes.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(match text.split_once(' ').unwrap_or((text, "")) {
            ("list", _) => Self::List,
            ("runtime", _) => Self::Runtime,
            ("delegate", _) => Self::Delegate,
            ("device", name) => Self::Device(name.into()),
            _ => bail!("there is no trial {text:?}"),
        })
    }
}
