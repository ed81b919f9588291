//! Plans a partition as one stage, and spells that as the protocol's plan.

use alloc::{vec, vec::Vec};

use flexlite_runtime::executor::{Region, Role};
use flexlite_runtime::{
    Budget, Error, ErrorKind, Graph, Kernel, Result, Routine, Source, Stage, Target, Tensor,
    TensorId, Written, invalid, kernel, shape::Shape, steps, unsupported,
};

use crate::protocol::{MAX_PAYLOAD, Operand, Step, digest};

/// The one stage that runs all of a routine on inputs of these shapes.
pub fn stage(
    routine: &Routine,
    inputs: &[Shape],
    target: Target,
    budget: &Budget,
) -> Result<Stage> {
    let graph = routine.graph();
    if graph.states().next().is_some() {
        return Err(unsupported!("it keeps state, which stays on the host"));
    }
    let mut values = vec![None; graph.tensors.len()];
    for (id, shape) in graph.inputs.iter().zip(inputs) {
        values[id.0] = Some(Tensor::zeros(graph[*id].element, shape, budget)?);
    }
    match Stage::new(routine, 0, &values, true, target, budget) {
        Ok(stage) if stage.nodes.end == graph.nodes.len() => Ok(stage),
        Err(error) if error.kind() != ErrorKind::Undetermined => Err(error),
        _ => Err(unsupported!("its plan would depend on values that are computed at run time")),
    }
}

pub fn lacks(path: &str) -> Error {
    let name = path.replace("flexlite_runtime::steps::", "");
    unsupported!("the firmware lacks the kernel {name}")
}

/// What every firmware must have, since a stage may leave copies to its caller.
pub fn copy_kernel() -> Kernel {
    kernel!(steps::copy::bytes)
}

/// An output of a partition.
pub struct Output {
    pub shape: Shape,
    pub origin: Origin,
}

pub enum Origin {
    /// The stage's written buffer with this index.
    Written(usize),
    /// The input at this position.
    Input(usize),
    Known(Tensor),
}

pub fn outputs(graph: &Graph, stage: &Stage, inputs: &[Shape]) -> Result<Vec<Output>> {
    let known = |value: &Tensor| Output {
        shape: value.shape().into(),
        origin: Origin::Known(value.clone()),
    };
    let given = |id| {
        let position = input_position(graph, id)?;
        Ok(Output { shape: inputs[position].clone(), origin: Origin::Input(position) })
    };
    let output = |&wanted: &TensorId| {
        for (index, written) in stage.written.iter().enumerate() {
            if let Written::Output { id, layout, .. } = written
                && *id == wanted
            {
                return Ok(Output { shape: layout.shape().into(), origin: Origin::Written(index) });
            }
        }
        match (stage.passed.iter().find(|(id, _)| *id == wanted), &graph[wanted].constant) {
            (Some((_, Source::Known(value))), _) | (None, Some(value)) => Ok(known(value)),
            (Some((_, Source::Given(id))), _) => given(*id),
            (None, None) => given(wanted),
        }
    };
    graph.outputs.iter().map(output).collect()
}

fn input_position(graph: &Graph, id: TensorId) -> Result<usize> {
    let position = graph.inputs.iter().position(|&input| input == id);
    position.ok_or_else(|| invalid!("a tensor is read before it has a value"))
}

/// About how many bytes a stage takes on the device, with its data.
pub fn size(stage: &Stage) -> u64 {
    let plan = stage.plan();
    (plan.data.len()
        + plan.steps.len() * size_of::<Step>()
        + plan.slots.len() * size_of::<Operand>()) as u64
}

/// The kernels of a firmware, and the stamp of plans for it.
pub struct Table {
    pub stamp: u32,
    pub digests: Vec<u64>,
}

impl Table {
    pub fn index(&self, path: &str) -> Option<u16> {
        let wanted = digest(path.as_bytes());
        self.digests.iter().position(|&digest| digest == wanted)?.try_into().ok()
    }
}

/// A plan as the server reads it. Its bases are 0, the arena, the stage's other written buffers,
/// and the partition's inputs.
pub struct Encoded {
    pub bytes: Vec<u8>,
    /// How many steps come before the stage's own.
    pub copies: u32,
}

/// `place` gives the address of a constant.
pub fn encode(
    graph: &Graph,
    stage: &Stage,
    table: &Table,
    data: u32,
    mut place: impl FnMut(&Tensor) -> Result<u32>,
) -> Result<Encoded> {
    let first_input = 2 + stage.written.len();
    if first_input + graph.inputs.len() >= MAX_PAYLOAD / 4 {
        return Err(unsupported!("a partition has too many inputs and outputs for one request"));
    }
    let input_base = |id| input_position(graph, id).map(|position| first_input + position);
    let mut sources = Vec::new();
    for source in &stage.sources {
        sources.push(match source {
            Source::Known(value) => (0, place(value)?),
            Source::Given(id) => (input_base(*id)?, 0),
        });
    }
    // Offsets past 32 bits are never sent, since no such buffer can be allocated.
    let operand = |role, (base, start): (usize, u32), offset: usize, len: usize| Operand {
        role: Operand::number(role),
        base: base as u16,
        offset: start.wrapping_add(offset as u32),
        len: len as u32,
    };
    let mut bytes = table.stamp.to_le_bytes().to_vec();
    let mut add = |path: &str, operands: &[Operand]| {
        let kernel = table.index(path).ok_or_else(|| lacks(path))?;
        bytes.extend(bytemuck::bytes_of(&Step { kernel, operands: operands.len() as u16 }));
        bytes.extend(bytemuck::cast_slice::<_, u8>(operands));
        Ok::<_, Error>(())
    };

    // An input may have other readers, so it is copied where the host would take it over.
    let mut copies = 0;
    for (index, written) in stage.written.iter().enumerate() {
        if let Written::Output { layout, starts_as: Some(given), .. } = written {
            let len = layout.size() as usize;
            let from = operand(Role::Input(0), (input_base(*given)?, 0), 0, len);
            add(copy_kernel().path, &[from, operand(Role::Output(0), (2 + index, 0), 0, len)])?;
            copies += 1;
        }
    }
    let plan = stage.plan();
    for step in plan.steps {
        let mut operands = Vec::from_iter(plan.slots[step.slots.clone()].iter().map(|slot| {
            let start = match slot.region {
                Region::Data => (0, data),
                Region::Source(index) => sources[index as usize],
                Region::Buffer(index) => (1 + index as usize, 0),
            };
            operand(slot.role, start, slot.offset, slot.len)
        }));
        operands.sort_unstable_by_key(|operand| (operand.base, operand.offset));
        add(stage.kernel_paths[step.kernel], &operands)?;
    }
    Ok(Encoded { bytes, copies })
}
