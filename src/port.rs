//! Finds an input or an output by its position or its name.

use std::fmt::Display;

use crate::{Error, ErrorKind, Port, Result};

/// Names an input or an output: a `usize` by its position, and a string by its name.
pub trait PortKey: Display {
    /// Whether it names this port.
    fn names(&self, position: usize, port: &Port) -> bool;
}

impl PortKey for usize {
    fn names(&self, position: usize, _: &Port) -> bool {
        *self == position
    }
}

impl PortKey for str {
    fn names(&self, _: usize, port: &Port) -> bool {
        self == port.name
    }
}

impl PortKey for String {
    fn names(&self, _: usize, port: &Port) -> bool {
        *self == port.name
    }
}

impl<Key: PortKey + ?Sized> PortKey for &Key {
    fn names(&self, position: usize, port: &Port) -> bool {
        (**self).names(position, port)
    }
}

/// `what` is `input` or `output`.
pub fn find<'a>(what: &str, ports: &'a [Port], key: impl PortKey) -> Result<&'a Port> {
    let found = ports.iter().enumerate().find(|(position, port)| key.names(*position, port));
    found.map(|(_, port)| port).ok_or_else(|| missing(what, ports, &key))
}

#[cold]
fn missing(what: &str, ports: &[Port], key: &dyn Display) -> Error {
    let names = Vec::from_iter(ports.iter().map(|port| &port.name));
    let cause = format_args!("there is no {what} {key}; the {what}s are {names:?}");
    Error::new(ErrorKind::Usage, cause)
}
