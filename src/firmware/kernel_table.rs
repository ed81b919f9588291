//! The kernels of firmware that is sent plans.

use std::{fmt::Write, path::Path, sync::Arc};

use crate::device::Factory;
use crate::link::Repertoire;
use crate::runtime::firmware::expression;
use crate::{InstructionSet, Model, Options, Result, delegate};

/// The source of a [`Firmware`](crate::link::Firmware)'s kernels: an expression of type `&[Kernel]`
/// with all that these models need, for a package that depends on `flexlite-embedded`.
///
/// Kernels that only TensorFlow's ops have are left out, since their crate needs a heap.
pub fn kernel_table(models: &[impl AsRef<Path>], kernels: InstructionSet) -> Result<String> {
    let can_link = |path: &str| !path.contains("flexlite_delegate::");
    let repertoire = Repertoire::new(kernels, delegate::ops::ALL, can_link);
    let factory = Factory { platform: Arc::new(repertoire.clone()), priority: i32::MAX };
    let options = Options::default().factory(factory).device(Repertoire::DEVICE_TYPE);
    models.iter().try_for_each(|model| Model::open_with(model, &options).map(drop))?;

    let mut source = String::from(
        "{\n#[allow(unused_imports)]\n\
         use ::flexlite_embedded::runtime::{self as flexlite_runtime, kernels as flexlite_kernels};\n&[\n",
    );
    for kernel in repertoire.kernels() {
        let (path, run) = (kernel.path, expression(kernel.path));
        _ = writeln!(source, "    flexlite_runtime::Kernel {{ path: {path:?}, run: {run} }},");
    }
    Ok(source + "]\n}\n")
}
