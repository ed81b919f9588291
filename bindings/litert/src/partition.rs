//! Prepares and runs the nodes that LiteRT has replaced by one.

use flexlite::delegate::{PREFIX, ops};
use flexlite::guest::Guest;
use flexlite::runtime::{Instance, ensure, shape::Shape};
use flexlite::{ElementType, Error, ErrorKind, Result, Tensor};

use crate::calls::Surroundings;
use crate::handles::Handles;
use crate::host::{Loans, Node, Op};
use crate::lowering::{Lowered, Operand};

/// Smaller inputs are quicker to copy than to lend.
const SMALLEST_LOAN: usize = 4096;

pub struct Partition {
    instance: Instance,
    inputs: Vec<Operand>,
    outputs: Vec<Operand>,
    /// Lists and variables keep what they are given, so nothing is lent to their ops.
    has_containers: bool,
    uses_files: bool,
    forecast: Option<Forecast>,
    /// Empty between runs, and kept for its capacity.
    operands: Vec<Tensor>,
}

/// LiteRT prepares the body of a loop again for each turn, mostly with the same shapes.
struct Forecast {
    inputs: Vec<Shape>,
    /// Empty if they depend on data.
    outputs: Vec<Shape>,
}

impl Partition {
    pub fn new(guest: &Guest, subgraph: usize, node: &Node, members: &[Node]) -> Result<Self> {
        let Lowered { graph, inputs, outputs, .. } = Lowered::new(guest, subgraph, node, members)?;
        let uses_files = |member: &Node| match &member.op {
            Op::Flex { name, .. } => ops::WITH_FILES.find(&name[PREFIX.len()..]).is_some(),
            _ => false,
        };
        Ok(Self {
            has_containers: graph.tensors.iter().any(|info| is_handle(info.element)),
            uses_files: members.iter().any(uses_files),
            instance: guest.compile(graph)?,
            inputs,
            outputs,
            forecast: None,
            operands: Vec::new(),
        })
    }

    /// Gives the outputs their shapes, or makes them dynamic.
    pub fn prepare(&mut self, guest: &mut Guest) -> Result<()> {
        let holds = |forecast: &Forecast| {
            self.inputs.iter().zip(&forecast.inputs).all(|((slot, _), shape)| slot.has_shape(shape))
        };
        let forecast = match self.forecast.take().filter(holds) {
            Some(forecast) => forecast,
            // The run will plan for these shapes anyway.
            None if self.outputs.iter().all(|(slot, _)| slot.is_dynamic()) => return Ok(()),
            None => self.rehearse(guest)?,
        };
        let shapes = &self.forecast.insert(forecast).outputs;
        self.outputs.iter().enumerate().try_for_each(|(position, (slot, _))| {
            slot.announce(shapes.get(position).map(|shape| &shape[..]))
        })
    }

    /// Takes the inputs and lets go of all other values that are no longer needed. Then, if no
    /// handle is in use at all, calls `when_idle`. Then runs.
    pub fn invoke(
        &mut self,
        guest: &mut Guest,
        handles: &mut Handles,
        around: &Surroundings,
        when_idle: impl FnOnce(&mut Guest),
    ) -> Result<()> {
        let mut loans = Loans::new(guest.pool().budget());
        let result = self.take_inputs(guest, handles, &mut loans).and_then(|()| {
            handles.keep_only(&around.live, guest.pool());
            if handles.is_empty() && !self.inputs.iter().any(|&(_, element)| is_handle(element)) {
                when_idle(guest);
            }
            let given = around.given.iter().filter(|_| self.uses_files);
            let paths = given.map(|slot| slot.read(ElementType::String, guest.pool()));
            let paths = paths.collect::<Result<Vec<_>>>()?;
            guest.run(&mut self.instance, &mut self.operands, &paths).map_err(with_hint)?;
            self.give_outputs(guest, handles)
        });
        self.operands.clear();
        result
    }

    fn rehearse(&mut self, guest: &mut Guest) -> Result<Forecast> {
        let inputs: Vec<_> = self.inputs.iter().map(|it| it.0.shape()).collect::<Result<_>>()?;
        let blanks = self.inputs.iter().zip(&inputs).map(|(&(_, element), shape)| {
            if element.bits() == 0 {
                guest.pool().zeros(element, shape)
            } else {
                guest.pool().take(element, shape)
            }
        });
        let mut operands = blanks.collect::<Result<Vec<_>>>()?;
        let outputs = match guest.rehearse(&mut self.instance, &mut operands) {
            Ok(true) => operands.iter().map(|output| output.shape().into()).collect(),
            Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
            // The shapes may be placeholders, or those of a branch that is not taken. If not, the
            // fault shows again in the run.
            _ => Vec::new(),
        };
        operands.into_iter().for_each(|operand| guest.pool().recycle(operand));
        Ok(Forecast { inputs, outputs })
    }

    fn take_inputs(
        &mut self,
        guest: &mut Guest,
        handles: &Handles,
        loans: &mut Loans,
    ) -> Result<()> {
        for &(slot, element) in &self.inputs {
            ensure!(slot.has(element), "{slot} is no longer of type {element}");
            let value = if is_handle(element) {
                handles.read(slot)
            } else if self.has_containers || slot.bytes().len() < SMALLEST_LOAN {
                slot.read(element, guest.pool())
            } else {
                loans.lend(slot, element)
            };
            self.operands.push(value.map_err(|error| error.within(slot))?);
        }
        Ok(())
    }

    fn give_outputs(&mut self, guest: &mut Guest, handles: &mut Handles) -> Result<()> {
        for (&(slot, element), value) in self.outputs.iter().zip(self.operands.drain(..)) {
            ensure!(slot.has(element), "{slot} is no longer of type {element}");
            let result = if is_handle(element) {
                handles.write(slot, value)
            } else {
                slot.write(value.shape(), value.bytes()).map(|()| guest.pool().recycle(value))
            };
            result.map_err(|error| error.within(slot))?;
        }
        Ok(())
    }
}

fn is_handle(element: ElementType) -> bool {
    matches!(element, ElementType::Variant | ElementType::Resource)
}

fn with_hint(error: Error) -> Error {
    match error.kind() {
        kind @ ErrorKind::Forbidden => {
            Error::new(kind, format_args!("{error}; for this delegate, the option is allow_dir"))
        }
        _ => error,
    }
}
