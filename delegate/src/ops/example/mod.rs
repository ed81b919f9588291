//! Ops that parse `Example` and `SequenceExample` records. They differ only in how they spell the
//! features that they want, so each row turns its spelling into a list of `Feature`s.

mod parser;
mod wire;

use alloc::{format, vec::Vec};

use flexlite_device::tensorflow::ShapeAttribute;
use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::type_sets::STRING;
use flexlite_runtime::{ElementType, Result, ensure, invalid};

use self::parser::{Feature, Key, Layout};
use super::irregular::{self, append_strings};

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("ParseExample", STRING, |node| lower(node, &[1], &[Section::Example])),
    KernelRow::new("ParseExampleV2", STRING, |node| lower(node, &[0, 1], &[Section::Example])),
    KernelRow::new("ParseSequenceExample", STRING, |node| lower(node, &[0, 1], SEQUENCE)),
    KernelRow::new("ParseSequenceExampleV2", STRING, |node| lower(node, &[0, 1], SEQUENCE)),
    KernelRow::new("ParseSingleExample", STRING, |node| lower(node, &[0], &[Section::Example])),
    KernelRow::new("ParseSingleSequenceExample", STRING, |node| lower(node, &[0], SEQUENCE)),
];

/// A part of a record that maps keys to features.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Example,
    Context,
    Lists,
}

const SEQUENCE: &[Section] = &[Section::Context, Section::Lists];

/// `ranks` are those that the tensor of records may have.
fn lower(node: &mut KernelNode, ranks: &'static [usize], sections: &[Section]) -> Result<()> {
    let mut reader = Reader { node, features: Vec::new(), next_output: 0 };
    sections.iter().try_for_each(|&section| reader.section(section))?;
    let Reader { features, next_output, .. } = reader;
    ensure!(next_output == node.outputs.len(), "the outputs do not match the features' types");
    irregular::lower(node, move |call, scratch| {
        let records = call.input(0)?;
        ensure!(ranks.contains(&records.shape().len()), "{records} must have {ranks:?} axes");
        parser::parse(call, scratch, &records, &features)
    })
}

struct Reader<'a, 'n> {
    node: &'a mut KernelNode<'n>,
    features: Vec<Feature>,
    next_output: usize,
}

impl Reader<'_, '_> {
    fn section(&mut self, section: Section) -> Result<()> {
        let (op, is_list) = (self.node.op, section == Section::Lists);
        let (prefix, dense_types) = match section {
            Section::Example => ("", "Tdense"),
            Section::Context => ("context_", "Tcontext_dense"),
            Section::Lists => ("feature_list_", "feature_list_dense_types"),
        };
        let name = |ending: &str| format!("{prefix}{ending}");

        self.group(&name("sparse_keys"), &name("sparse_types"), is_list, 3, &|_, at| {
            Ok((at[1], Layout::Sparse { indices: at[0], shape: at[2] }))
        })?;

        let shapes: Vec<ShapeAttribute> = op.get(&name("dense_shapes"))?;
        let shape = |number: usize| {
            let sizes = shapes.get(number).and_then(|shape| shape.0.as_deref());
            sizes.ok_or_else(|| invalid!("dense feature {number} has no shape"))
        };
        if is_list {
            let optional = self.input_of(&name("dense_missing_assumed_empty"))?;
            let has_lengths = op.name() != "ParseSingleSequenceExample";
            let outputs = 1 + usize::from(has_lengths);
            self.group(&name("dense_keys"), dense_types, true, outputs, &|number, at| {
                let (step, lengths) = (fixed(shape(number)?)?, has_lengths.then_some(at[1]));
                Ok((at[0], Layout::Steps { step, lengths, optional: (optional, number) }))
            })?;
        } else {
            let defaults = op.input_range(&name("dense_defaults"))?.start;
            self.group(&name("dense_keys"), dense_types, false, 1, &|number, at| {
                let default = defaults + number;
                let layout = match shape(number)? {
                    [-1, item @ ..] if section == Section::Example => {
                        Layout::Padded { item: fixed(item)?, default }
                    }
                    sizes => Layout::Fixed { shape: fixed(sizes)?, default },
                };
                Ok((at[0], layout))
            })?;
        }

        if !op.name().ends_with("V2") {
            return Ok(());
        }
        let (keys, types) = (name("ragged_keys"), name("ragged_value_types"));
        self.group(&keys, &types, is_list, 2 + usize::from(is_list), &|_, at| {
            Ok((at[0], Layout::Ragged { splits: [at[1], at[2]] }))
        })
    }

    /// Adds features of one layout. Each has `outputs` outputs, which lie in as many lists. From a
    /// feature's number and outputs, `layout` gives the output of its values and its layout.
    fn group(
        &mut self,
        keys: &str,
        types: &str,
        is_list: bool,
        outputs: usize,
        layout: &dyn Fn(usize, [usize; 3]) -> Result<(usize, Layout)>,
    ) -> Result<()> {
        let types: Vec<ElementType> = self.node.op.get(types)?;
        let (count, first) = (types.len(), self.input_of(keys)?);
        let scalars = self.node.op.input_range(keys).ok();
        let scalars = scalars.filter(|_| !self.node.op.name().ends_with("V2"));
        ensure!(scalars.as_ref().is_none_or(|all| all.len() == count), "{keys} must be {count}");
        for (number, element) in types.into_iter().enumerate() {
            let key = match scalars {
                Some(_) => Key { input: first + number, index: 0, among: 1 },
                None => Key { input: first, index: number, among: count },
            };
            let at = [0, 1, 2].map(|list| self.next_output + list * count + number);
            let (values, layout) = layout(number, at)?;
            self.features.push(Feature { key, element, is_list, values, layout });
        }
        self.next_output += outputs * count;
        Ok(())
    }

    /// The position of the input of this name, or of a new one that holds the attribute.
    fn input_of(&mut self, name: &str) -> Result<usize> {
        let op = self.node.op;
        op.input_range(name).map(|range| range.start).or_else(|_| {
            let strings: Vec<&[u8]> = op.get(name)?;
            append_strings(self.node, &[strings.len()], &strings)?;
            Ok(self.node.inputs.len() - 1)
        })
    }
}

fn fixed(sizes: &[i64]) -> Result<Shape> {
    let shape = shape::from_ints(sizes.iter().copied())?;
    shape::element_count(&shape).map(|_| shape)
}
