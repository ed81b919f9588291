//! What ops need from their surroundings, which firmware has to provide: a console and a clock.

use alloc::sync::Arc;

/// Where a model asks for its text to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// Standard output.
    Output,
    /// Standard error, or the log.
    Log,
}

/// Takes the text of the print ops. Its only control characters are line feeds and tabs.
pub type Printer = Arc<dyn Fn(Channel, &str) + Send + Sync>;

/// A session's surroundings, set through [`Session::shared`](flexlite_runtime::Session::shared).
#[derive(Clone, Default)]
pub struct Host {
    /// With none, printed text is dropped.
    pub printer: Option<Printer>,
    /// Gives the seconds since 1970. With none, `Timestamp` fails.
    pub clock: Option<fn() -> f64>,
}
