//! Finds an input or an output by its position or its name.

use std::fmt::Display;

use crate::{Error, ErrorKind, Port, Result};

/// Names an input or an output: a `usize` by its position, and a string by its name.
pub trait PortKey: Display {
    /// The port that it names.
    fn port_in<'a>(&self, ports: &'a [Port]) -> Option<&'a Port>;
}

impl PortKey for usize {
    fn port_in<'a>(&self, ports: &'a [Port]) -> Option<&'a Port> {
        ports.get(*self)
    }
}

impl PortKey for str {
    fn port_in<'a>(&self, ports: &'a [Port]) -> Option<&'a Port> {
        ports.iter().find(|port| port.name == self)
    }
}

impl PortKey for String {
    fn port_in<'a>(&self, ports: &'a [Port]) -> Option<&'a Port> {
        self.as_str().port_in(ports)
    }
}

impl<Key: PortKey + ?Sized> PortKey for &Key {
    fn port_in<'a>(&self, ports: &'a [Port]) -> Option<&'a Port> {
        (**self).port_in(ports)
    }
}

/// `what` is `input` or `output`.
pub fn find<'a>(what: &str, ports: &'a [Port], key: impl PortKey) -> Result<&'a Port> {
    key.port_in(ports).ok_or_else(|| missing(what, ports, &key))
}

#[cold]
fn missing(what: &str, ports: &[Port], key: &dyn Display) -> Error {
    let names = Vec::from_iter(ports.iter().map(|port| &port.name));
    let cause = format_args!("there is no {what} {key}; the {what}s are {names:?}");
    Error::new(ErrorKind::Usage, cause)
}
