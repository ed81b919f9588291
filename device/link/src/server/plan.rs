//! Runs a plan that came over the link. Each step is checked just before it runs, since an earlier
//! one may have written over it.

use bytemuck::Pod;
use flexlite_runtime::executor::{self, Plan, Region, Role, Slot};

use super::{Failure, Failure::Refused, Server};
use crate::protocol::{MAX_OPERANDS, Operand, Step};

/// What the planner gives its smallest tables.
const LEAST_ALIGNMENT: usize = 8;

impl Server<'_> {
    /// Runs the plan at this address, and reports how many steps are done before each further one.
    pub(super) fn run(
        &mut self,
        mut at: usize,
        steps: u32,
        bases: &[[u8; 4]],
        report: &mut dyn FnMut(u32),
    ) -> Result<(), Failure> {
        if self.take::<u32>(&mut at)? != self.identity.stamp {
            return Err(Refused("the plan is for another version, target or kernel table"));
        }
        let unset = Slot { region: Region::Buffer(0), offset: 0, len: 0, role: Role::Params };
        let mut slots = [unset; MAX_OPERANDS];
        for number in 0..steps {
            if number > 0 {
                report(number);
            }
            let step: Step = self.take(&mut at)?;
            let kernel = self.firmware.kernels.get(usize::from(step.kernel));
            let kernels = &[kernel.ok_or(Refused("a step names no kernel"))?.run];
            let slots = slots.get_mut(..step.operands.into());
            let slots = slots.ok_or(Refused("a step has too many operands"))?;
            self.take_operands(&mut at, bases, slots)?;
            let steps = &[executor::Step { kernel: 0, slots: 0..slots.len() }];
            Plan { kernels, steps, slots, data: &[] }
                .execute_step(0, self.firmware.cpu, &[], &mut [&mut *self.memory])
                .map_err(|fault| Failure::Fault(number, fault))?;
        }
        Ok(())
    }

    /// Fills `slots` as the executor needs them: in order, and apart unless both are only read.
    fn take_operands(
        &self,
        at: &mut usize,
        bases: &[[u8; 4]],
        slots: &mut [Slot],
    ) -> Result<(), Failure> {
        let mut roles = 0u32;
        for slot in &mut *slots {
            let operand: Operand = self.take(at)?;
            let role = operand.role().filter(|_| roles & (1 << operand.role) == 0);
            slot.role = role.ok_or(Refused("an operand's role is unknown or taken"))?;
            roles |= 1 << operand.role;
            let base = bases.get(usize::from(operand.base));
            let base = u32::from_le_bytes(*base.ok_or(Refused("an operand names no base"))?);
            let offset = (base as usize).saturating_add(operand.offset as usize);
            let range = self.range(offset, operand.len as usize)?;
            if range.is_empty() || !offset.is_multiple_of(LEAST_ALIGNMENT) {
                return Err(Refused("an operand is empty or not aligned"));
            }
            (slot.offset, slot.len) = (offset, range.len());
        }
        slots.sort_unstable_by_key(|slot| slot.offset);
        let is_read = |slot: &Slot| !matches!(slot.role, Role::Output(_));
        let are_apart = slots.array_windows().all(|[a, b]| {
            a.offset + a.len <= b.offset
                || (a.offset, a.len) == (b.offset, b.len) && is_read(a) && is_read(b)
        });
        if are_apart { Ok(()) } else { Err(Refused("operands overlap")) }
    }

    fn take<T: Pod>(&self, at: &mut usize) -> Result<T, Failure> {
        let range = self.range(*at, size_of::<T>())?;
        *at = range.end;
        Ok(bytemuck::pod_read_unaligned(&self.memory[range]))
    }
}
