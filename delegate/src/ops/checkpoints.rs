//! Ops that save and restore checkpoints.

use alloc::vec::Vec;

use flexlite_device::tensorflow::DataType;
use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::type_sets::STRING;
use flexlite_runtime::{DynamicCall, ElementType, Error, ErrorKind, Result, Tensor, Types, ensure};

use super::files::GUARDED;
use super::irregular::one_string;
use crate::checkpoint::bundle::{Bundle, Prefix};
use crate::checkpoint::slice_table::{self, SliceTables};
use crate::checkpoint::{self, Item, Reader, Request};
use crate::files::{FileAccess, Naming};

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("Save", STRING, |node| save(node, Format::Slices, false)).note(GUARDED),
    KernelRow::new("SaveSlices", STRING, |node| save(node, Format::Slices, true)).note(GUARDED),
    KernelRow::new("SaveV2", STRING, |node| save(node, Format::Bundle, true)).note(GUARDED),
    KernelRow::new("Restore", STRING, |node| restore(node, Format::Slices)).note(GUARDED),
    KernelRow::new("RestoreSlice", STRING, |node| restore(node, Format::Slices)).note(GUARDED),
    KernelRow::new("RestoreV2", STRING, |node| restore(node, Format::Bundle)).note(GUARDED),
    KernelRow::new("MergeV2Checkpoints", STRING, merge).note(GUARDED),
];

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Slices,
    Bundle,
}

impl Format {
    fn check(self, element: ElementType) -> Result<()> {
        match self {
            Self::Slices => slice_table::field_of(element).map(drop),
            Self::Bundle if Types::PLAIN.contains(element) || element == ElementType::String => {
                Ok(())
            }
            Self::Bundle => Err(Error::unsupported_type(element)),
        }
    }
}

/// Each tensor's name, and its slice or an empty string.
fn names_and_specs<'a>(
    names: &'a Tensor,
    specs: Option<&'a Tensor>,
    count: usize,
) -> Result<Vec<[&'a [u8]; 2]>> {
    for given in [names].into_iter().chain(specs) {
        ensure!(
            given.count() == count,
            "{count} tensors need as many names and slices, not {given}"
        );
    }
    let specs = specs.map(Tensor::strings).transpose()?;
    let spec = |position| specs.and_then(|specs| specs.get(position)).unwrap_or_default();
    Ok(names.strings()?.iter().enumerate().map(|(position, name)| [name, spec(position)]).collect())
}

/// Inputs: a path, names, perhaps slices, and the tensors.
fn save(node: &mut KernelNode, format: Format, has_specs: bool) -> Result<()> {
    let types: Vec<DataType> =
        node.op.get(if format == Format::Bundle { "dtypes" } else { "T" })?;
    types.iter().try_for_each(|dtype| format.check(dtype.element()?))?;
    node.run_with(move |call| {
        let access = FileAccess::of(call)?;
        let inputs: Vec<&Tensor> = call.inputs.iter().flatten().collect();
        let (path, values) = (one_string(inputs[0])?, &inputs[2 + usize::from(has_specs)..]);
        let labels = names_and_specs(inputs[1], has_specs.then(|| inputs[2]), values.len())?;
        let items = labels.into_iter().zip(&types).zip(values);
        let items: Vec<_> = items
            .map(|(([name, spec], &dtype), value)| Item { name, spec, dtype, value })
            .collect();
        match format {
            Format::Slices => {
                slice_table::save(&access.permit(path, Naming::Checkpoint)?, &items, call.budget())
            }
            Format::Bundle => {
                checkpoint::save_bundle(Prefix { access: &access, path }, &items, call.budget())
            }
        }
    })
}

/// Inputs: a path, names, and perhaps slices. Where there is no bundle, the older format is read.
fn restore(node: &mut KernelNode, format: Format) -> Result<()> {
    node.op.output_types()?.into_iter().try_for_each(|element| format.check(element))?;
    node.run_with(move |call| {
        let (access, path) = (FileAccess::of(call)?, call.input(0)?);
        let prefix = Prefix { access: &access, path: one_string(&path)? };
        if format == Format::Bundle && prefix.index()?.exists() {
            return set_outputs(call, &Bundle::open(prefix, call.budget())?);
        }
        let mut files = access.matching(prefix.path)?;
        files.retain(|file| file.exists());
        if files.is_empty() {
            let path = alloc::string::String::from_utf8_lossy(prefix.path);
            return Err(Error::new(
                ErrorKind::Io,
                format_args!("there is no checkpoint at {path:?}"),
            ));
        }
        set_outputs(call, &SliceTables::open(files, call.budget())?)
    })
}

fn set_outputs(call: &mut DynamicCall, reader: &dyn Reader) -> Result<()> {
    let (names, specs) = (call.input(1)?, call.optional_input(2));
    let labels = names_and_specs(&names, specs.as_ref(), call.output_count())?;
    labels.into_iter().enumerate().try_for_each(|(position, [name, spec])| {
        call.invocation.check_cancelled()?;
        let request = Request { name, spec, element: call.output_info(position)?.element };
        let value = checkpoint::restore(reader, &request, call.invocation)?;
        call.set_output(position, value)
    })
}

/// Inputs: the prefixes of bundles, and the one that they are to become.
fn merge(node: &mut KernelNode) -> Result<()> {
    let deletes_folders: bool = node.op.get("delete_old_dirs")?;
    let allows_missing: bool = node.op.get("allow_missing_files")?;
    node.run_with(move |call| {
        let (access, paths, target) = (&FileAccess::of(call)?, call.input(0)?, call.input(1)?);
        ensure!(paths.shape().len() == 1, "the prefixes must be a vector, not {paths}");
        let mut bundles = Vec::new();
        for prefix in paths.strings()?.iter().map(|path| Prefix { access, path }) {
            call.invocation.check_cancelled()?;
            if !allows_missing || prefix.index()?.exists() {
                bundles.push(Bundle::open(prefix, call.budget())?);
            }
        }
        ensure!(!bundles.is_empty(), "there is no checkpoint to merge");
        checkpoint::merge(Prefix { access, path: one_string(&target)? }, &bundles, call.budget())?;
        for path in paths.strings()?.iter().filter(|_| deletes_folders) {
            let folder = &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
            access
                .permit(folder, Naming::Checkpoint)
                .iter()
                .for_each(|folder| folder.discard_folder());
        }
        Ok(())
    })
}
