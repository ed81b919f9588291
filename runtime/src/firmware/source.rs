//! Spells an image as Rust source.

use alloc::string::String;
use core::fmt;

use super::{Image, ImageEntry};

/// An [`Image`] as a constant expression of type [`Program`](super::Program).
///
/// Where it stands, `flexlite_runtime` must name this crate and `flexlite_kernels` its kernels.
pub struct ProgramSource<'a> {
    /// The image.
    pub image: &'a Image,
    /// An expression for the image's data, as aligned bytes.
    pub data: &'a str,
}

impl fmt::Display for ProgramSource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { image, data } = self;
        let Image { target, arena_size, states, .. } = image;
        writeln!(
            f,
            "{{\nuse flexlite_runtime::executor::{{Plan, Region::*, Role::*, Slot, Step}};\n\
             use flexlite_runtime::firmware::{{EntryPoint, Order::*, Program, State, Test::*}};\n\
             Program {{\n\
             instruction_set: flexlite_kernels::InstructionSet::{:?},\n\
             arena_size: {arena_size},\nstates: &{states:?},\nentries: &[",
            target.instruction_set
        )?;
        for ImageEntry { key, inputs, outputs, orders, .. } in &image.entries {
            writeln!(
                f,
                "    EntryPoint {{ key: {key:?}, inputs: &{inputs:?}, outputs: &{outputs:?}, \
                 orders: &{orders:?} }},"
            )?;
        }
        writeln!(f, "],\nplan: Plan {{ data: {data}, kernels: &[")?;
        image.kernel_paths.iter().try_for_each(|path| writeln!(f, "    {},", expression(path)))?;
        writeln!(f, "], steps: &[")?;
        image.steps.iter().try_for_each(|step| writeln!(f, "    {step:?},"))?;
        writeln!(f, "], slots: &[")?;
        image.slots.iter().try_for_each(|slot| writeln!(f, "    {slot:?},"))?;
        write!(f, "] }},\n}}\n}}")
    }
}

/// A kernel's path as firmware can spell it. A path gives each item where it is defined, so ours
/// must be in public modules, and those of other crates are reached through this one.
pub fn expression(path: &str) -> String {
    let path = path.replacen('<', "::<", 1);
    let foreign = ["half::binary16::", "half::bfloat::", "num_complex::"];
    foreign.iter().fold(path, |path, module| path.replace(module, "flexlite_runtime::"))
}
