//! Ops that read and write whole files, and name the shards of a checkpoint.

use alloc::{format, string::String};

use flexlite_device::KernelRow;
use flexlite_runtime::type_sets::STRING;
use flexlite_runtime::{DynamicCall, Error, Result, Tensor};

use super::irregular::one_string;
use crate::files::{self, FileAccess, Naming};

pub(super) const GUARDED: &str = "only a path that is an input, or under an allowed folder";

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("ReadFile", STRING, |node| node.run_with(read_file)).note(GUARDED),
    KernelRow::new("WriteFile", STRING, |node| node.run_with(write_file)).note(GUARDED),
    KernelRow::new("ShardedFilename", STRING, |node| node.run_with(shard_name)),
    KernelRow::new("ShardedFilespec", STRING, |node| node.run_with(shard_name)),
];

fn read_file(call: &mut DynamicCall) -> Result<()> {
    let path = call.input(0)?;
    let contents = files::read(call, one_string(&path)?)?;
    call.set_output(0, Tensor::from_strings(&[], [&contents], call.budget())?)
}

fn write_file(call: &mut DynamicCall) -> Result<()> {
    let (path, contents) = (call.input(0)?, call.input(1)?);
    let contents = one_string(&contents)?;
    let permit = FileAccess::of(call)?.permit(one_string(&path)?, Naming::Exact)?;
    permit.stage(|file| file.write_all(contents))?.commit()
}

/// Inputs: a name, a shard's number, and the count. With no number, it gives a pattern for them all.
fn shard_name(call: &mut DynamicCall) -> Result<()> {
    let number =
        |position| Ok::<_, Error>(format!("{:05}", call.input(position)?.scalar::<i32>()?));
    let last = call.inputs.len() - 1;
    let shard = if last == 2 { number(1)? } else { String::from("?????") };
    let (name, ending) = (call.input(0)?, format!("-{shard}-of-{}", number(last)?));
    // TensorFlow formats it as a C string.
    let name = one_string(&name)?.split(|&byte| byte == 0).next().unwrap_or_default();
    let name = [name, ending.as_bytes()].concat();
    call.set_output(0, Tensor::from_strings(&[], [name], call.budget())?)
}
