//! Runs a plan that came over the link. Each step is checked just before it runs, since an earlier
//! one may have written over it.

use flexlite_runtime::executor::{self, Plan, Region, Role, Slot};

use super::{Failure, Failure::Refused, Server};
use crate::protocol::{MAX_OPERANDS, Operand, Step};

impl Server<'_> {
    /// Runs the plan at this address, and reports how many steps are done as the payload asks.
    pub(super) fn run(
        &mut self,
        mut at: usize,
        steps: u32,
        payload: &[u8],
        report: &mut dyn FnMut(u32),
    ) -> Result<(), Failure> {
        let words = payload.as_chunks().0.split_first();
        let (&stride, bases) = words.ok_or(Refused("the request is too short"))?;
        if self.take(&mut at, 4)? != self.identity.stamp.to_le_bytes() {
            return Err(Refused("the plan is for another version, target or kernel table"));
        }
        let unset = Slot { region: Region::Buffer(0), offset: 0, len: 0, role: Role::Params };
        let mut slots = [unset; MAX_OPERANDS];
        for number in 0..steps {
            if number > 0 && number.is_multiple_of(u32::from_le_bytes(stride)) {
                report(number);
            }
            let step: Step = bytemuck::pod_read_unaligned(self.take(&mut at, size_of::<Step>())?);
            let kernel = self.firmware.kernels.get(usize::from(step.kernel));
            let kernels = &[kernel.ok_or(Refused("a step names no kernel"))?.run];
            let slots = slots.get_mut(..step.operands.into());
            let slots = slots.ok_or(Refused("a step has too many operands"))?;
            self.resolve(self.take(&mut at, slots.len() * size_of::<Operand>())?, bases, slots)?;
            let steps = &[executor::Step { kernel: 0, slots: 0..slots.len() }];
            Plan { kernels, steps, slots, data: &[] }
                .execute_step(0, self.firmware.cpu, &[], &mut [&mut *self.memory])
                .map_err(|fault| Failure::Fault(number, fault))?;
        }
        Ok(())
    }

    /// Fills `slots` as the executor needs them: in order, and apart unless both are only read.
    #[inline(never)]
    fn resolve(
        &self,
        operands: &[u8],
        bases: &[[u8; 4]],
        slots: &mut [Slot],
    ) -> Result<(), Failure> {
        for (mut place, &bytes) in
            operands.as_chunks::<{ size_of::<Operand>() }>().0.iter().enumerate()
        {
            let operand: Operand = bytemuck::cast(bytes);
            let role = operand.role().ok_or(Refused("an operand's role is unknown"))?;
            let base = bases.get(usize::from(operand.base));
            let base = u32::from_le_bytes(*base.ok_or(Refused("an operand names no base"))?);
            let (offset, len) =
                (base.saturating_add(operand.offset) as usize, operand.len as usize);
            self.range(offset, len)?;
            // Few have far to move, since hosts send them nearly in order.
            while place > 0 && slots[place - 1].offset > offset {
                slots[place] = slots[place - 1];
                place -= 1;
            }
            slots[place] = Slot { region: Region::Buffer(0), offset, len, role };
        }
        let is_read = |slot: &Slot| !matches!(slot.role, Role::Output(_));
        let are_apart = slots.array_windows().all(|[a, b]| {
            a.offset + a.len <= b.offset
                || (a.offset, a.len) == (b.offset, b.len) && is_read(a) && is_read(b)
        });
        if are_apart { Ok(()) } else { Err(Refused("operands overlap")) }
    }

    #[inline]
    fn take(&self, at: &mut usize, len: usize) -> Result<&[u8], Failure> {
        let range = self.range(*at, len)?;
        *at = range.end;
        Ok(&self.memory[range])
    }
}
