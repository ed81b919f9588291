//! Writes a model's plan as Rust source, for firmware that has no heap and links only the kernels
//! that the model uses. A build script calls this, and the firmware includes the result.

use alloc::{format, string::String, vec, vec::Vec};
use core::fmt::{self, Write};

use crate::executor::{Slot, Step};
use crate::{Budget, Entry, Result, Source, Stage, Target, Tensor, TensorId, Written, unsupported};

/// The source of a `Model` struct that holds all the memory of this subgraph, at its stated shapes.
///
/// `Model::new()` is `const`, `input_N()` and `output_N()` give bytes, and `invoke(cpu)` runs it.
/// `target` must be the one that the model was compiled for, and `cpu` must match it.
pub fn generate(entry: &Entry, target: Target, budget: &Budget) -> Result<String> {
    let graph = entry.routine.graph();
    let mut values = vec![None; graph.tensors.len()];
    for id in graph.inputs.iter().copied().chain(graph.states().map(|(id, _)| id)) {
        values[id.0] = Some(Tensor::zeros(graph[id].element, &graph[id].stated_shape, budget)?);
    }
    let stage = Stage::new(&entry.routine, 0, &values, true, target, budget)?;
    if let Some(node) = graph.nodes.get(stage.nodes.end) {
        return Err(unsupported!("{} cannot run without a heap", node.origin));
    }

    let given = |id: &TensorId| values[id.0].as_ref().map_or(0, |value| value.bytes().len());
    let mut fields: Vec<Field> =
        graph.inputs.iter().map(|id| Field { id: *id, len: given(id), fill: 0 }).collect();
    fields.extend(stage.written.iter().map(|written| match written {
        Written::State(id) => {
            Field { id: *id, len: given(id), fill: graph[*id].first_state_byte() }
        }
        Written::Output { id, layout, .. } => {
            Field { id: *id, len: layout.size() as usize, fill: 0 }
        }
    }));
    if let Some(position) =
        graph.outputs.iter().position(|id| fields.iter().all(|field| field.id != *id))
    {
        return Err(unsupported!("output {position} is not computed by any step"));
    }
    Ok(format!("{}{}", PlanSource(&stage), ModelSource { entry, stage: &stage, fields }))
}

/// A tensor that the generated struct holds.
struct Field {
    id: TensorId,
    len: usize,
    fill: u8,
}

struct PlanSource<'a>(&'a Stage);

impl fmt::Display for PlanSource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (stage, plan) = (self.0, self.0.plan());
        writeln!(
            f,
            "use flexlite_runtime::executor::{{Aligned, Fault, Plan, Region::*, Role::*, Slot, Step}};"
        )?;
        writeln!(f, "use flexlite_runtime::kernels as flexlite_kernels;")?;
        write_bytes(f, "DATA", plan.data)?;
        for (index, source) in stage.sources.iter().enumerate() {
            if let Source::Known(value) = source {
                write_bytes(f, &format!("WEIGHTS_{index}"), value.bytes())?;
            }
        }
        writeln!(f, "static PLAN: Plan = Plan {{\n    data: &DATA.0,\n    kernels: &[")?;
        for path in &stage.kernel_paths {
            writeln!(f, "        {},", expression(path))?;
        }
        writeln!(f, "    ],\n    steps: &[")?;
        plan.steps.iter().try_for_each(|step: &Step| writeln!(f, "        {step:?},"))?;
        writeln!(f, "    ],\n    slots: &[")?;
        plan.slots.iter().try_for_each(|slot: &Slot| writeln!(f, "        {slot:?},"))?;
        writeln!(f, "    ],\n}};")
    }
}

/// A kernel's path as the firmware can spell it. A path gives each item where it is defined, so ours
/// must be in public modules, and those of other crates are reached through this one.
fn expression(path: &str) -> String {
    let path = path.replacen('<', "::<", 1);
    let foreign = ["half::binary16::", "half::bfloat::", "num_complex::"];
    foreign.iter().fold(path, |path, module| path.replace(module, "flexlite_runtime::"))
}

fn write_bytes(f: &mut impl Write, name: &str, bytes: &[u8]) -> fmt::Result {
    writeln!(
        f,
        "static {name}: Aligned<[u8; {}]> = Aligned(*b\"{}\");",
        bytes.len(),
        bytes.escape_ascii()
    )
}

struct ModelSource<'a> {
    entry: &'a Entry,
    stage: &'a Stage,
    /// The inputs, then the plan's writable buffers after the arena.
    fields: Vec<Field>,
}

impl fmt::Display for ModelSource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { entry, stage, fields } = self;
        let (graph, arena_size) = (entry.routine.graph(), stage.arena_size);
        writeln!(f, "pub struct Model {{\n    arena: Aligned<[u8; {arena_size}]>,")?;
        for Field { id: TensorId(id), len, .. } in fields {
            writeln!(f, "    tensor_{id}: Aligned<[u8; {len}]>,")?;
        }
        writeln!(f, "}}\nimpl Model {{\n    pub const fn new() -> Self {{")?;
        writeln!(f, "        Self {{\n            arena: Aligned([0; _]),")?;
        for Field { id: TensorId(id), fill, .. } in fields {
            writeln!(f, "            tensor_{id}: Aligned([{fill}; _]),")?;
        }
        writeln!(f, "        }}\n    }}")?;
        for (position, TensorId(id)) in graph.inputs.iter().enumerate() {
            writeln!(
                f,
                "    pub fn input_{position}(&mut self) -> &mut [u8] {{ &mut self.tensor_{id}.0 }}"
            )?;
        }
        for (position, TensorId(id)) in graph.outputs.iter().enumerate() {
            writeln!(f, "    pub fn output_{position}(&self) -> &[u8] {{ &self.tensor_{id}.0 }}")?;
        }
        writeln!(
            f,
            "    pub fn invoke(&mut self, cpu: flexlite_kernels::Cpu) -> Result<(), Fault> {{"
        )?;
        for written in &stage.written {
            if let Written::Output { id: TensorId(to), starts_as: Some(TensorId(from)), .. } =
                written
            {
                writeln!(f, "        self.tensor_{to}.0.copy_from_slice(&self.tensor_{from}.0);")?;
            }
        }
        write!(f, "        let sources: [&[u8]; _] = [")?;
        for (index, source) in stage.sources.iter().enumerate() {
            match source {
                Source::Known(_) => write!(f, "&WEIGHTS_{index}.0, "),
                Source::Given(TensorId(id)) => write!(f, "&self.tensor_{id}.0, "),
            }?;
        }
        write!(f, "];\n        PLAN.execute(cpu, &sources, &mut [&mut self.arena.0")?;
        for Field { id: TensorId(id), .. } in &fields[graph.inputs.len()..] {
            write!(f, ", &mut self.tensor_{id}.0")?;
        }
        writeln!(f, "])\n    }}\n}}")
    }
}
