//! Lets a long loop of short turns be cancelled.

use flexlite_runtime::{DynamicCall, Interrupt, Result};

/// Looks for cancellation after each so much work, since a look may read the clock.
pub struct Pace<'a> {
    interrupt: Option<&'a Interrupt<'a>>,
    left: usize,
}

impl<'a> Pace<'a> {
    const WORK_BETWEEN_LOOKS: usize = 1 << 14;

    /// The pace of a running op.
    pub fn of(call: &DynamicCall<'_, 'a>) -> Self {
        Self { interrupt: call.invocation.interrupt, left: Self::WORK_BETWEEN_LOOKS }
    }

    /// Counts one turn, which reads about this many bytes or items.
    #[inline]
    pub fn spend(&mut self, work: usize) -> Result<()> {
        if work < self.left {
            self.left -= work + 1;
            return Ok(());
        }
        self.left = Self::WORK_BETWEEN_LOOKS;
        self.interrupt.map_or(Ok(()), |interrupt| interrupt())
    }
}
