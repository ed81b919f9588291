//! Comparing strings.

use flexlite_kernels::elementwise::broadcast::offsets;

use super::emit::axes;
use crate::{Bool, DynamicCall, DynamicOp, Result, shape};

/// Whether the strings of two inputs, which broadcast, are the same.
pub struct StringsEqual {
    /// Whether to give the opposite.
    pub is_negated: bool,
}

impl DynamicOp for StringsEqual {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (a, b) = (call.input(0)?, call.input(1)?);
        let (shape, strings) =
            (shape::broadcast(a.shape(), b.shape())?, [a.strings()?, b.strings()?]);
        let output = call.output::<Bool>(0, &shape)?;
        let axes = axes(&shape, [a.shape(), b.shape()].into_iter());
        for (position, result) in output.iter_mut().enumerate() {
            let [a, b, _] = offsets(&axes, position);
            *result = ((strings[0].get(a) == strings[1].get(b)) != self.is_negated).into();
        }
        Ok(())
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.run(call)
    }

    fn is_pure(&self) -> bool {
        true
    }
}
