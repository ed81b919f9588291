//! Lookup tables, and the ops that turn text and features into keys.

use smallvec::smallvec;

use crate::ElementType::{self, I64, Resource, String};
use crate::model::schema::{self, BuiltinOperator as Code, LSHProjectionType, TensorType};
use crate::ops::table::{TableFind, TableHandle, TableImport, TableSize};
use crate::ops::{lsh::LshProjection, skip_gram::SkipGram};
use crate::resources::Name;
use crate::table::TableKind;
use crate::{Form, Lowering, OpRow, Result, TypedBy, Types, ensure, invalid, unsupported};

const KEYS: Types = Types::PLAIN.and(&[String]);

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::HASHTABLE, Types::of(&[Resource]), table).typed_by(TypedBy::Output(0)),
    OpRow::builtin(Code::HASHTABLE_FIND, KEYS, |node| {
        expect_table(node, 3, 1)?;
        let (default, output) = (node.input_info(2)?.element, node.output_info(0)?.element);
        ensure!(default == output, "the default is {default}, but the output is {output}");
        node.lower_to(Form::dynamic(TableFind { has_scalar_values: true }))
    })
    .typed_by(TypedBy::Input(1)),
    OpRow::builtin(Code::HASHTABLE_IMPORT, KEYS, |node| {
        expect_table(node, 3, 0)?;
        node.lower_to(Form::dynamic(TableImport))
    })
    .typed_by(TypedBy::Input(1)),
    OpRow::builtin(Code::HASHTABLE_SIZE, Types::of(&[I64]), |node| {
        expect_table(node, 1, 1)?;
        node.lower_to(Form::dynamic(TableSize(smallvec![1])))
    })
    .typed_by(TypedBy::Output(0)),
    OpRow::builtin(Code::LSH_PROJECTION, Types::PLAIN, |node| {
        let is_sparse = match node.options::<schema::LSHProjectionOptions>().r#type() {
            LSHProjectionType::SPARSE => true,
            LSHProjectionType::DENSE => false,
            other => return Err(invalid!("projection type {other} is neither sparse nor dense")),
        };
        node.lower_to(LshProjection { is_sparse })
    })
    .typed_by(TypedBy::Input(1)),
    OpRow::builtin(Code::SKIP_GRAM, Types::of(&[String]), |node| {
        node.expect_operands(1, 1)?;
        ensure!(node.output_info(0)?.element == String, "the output must be strings");
        let options: schema::SkipGramOptions = node.options();
        node.lower_to(Form::dynamic(SkipGram {
            size: options.ngram_size().try_into().unwrap_or(0),
            max_skip: options.max_skip_size(),
            includes_shorter: options.include_all_ngrams(),
        }))
    }),
];

fn table(node: &mut Lowering) -> Result<()> {
    node.expect_operands(0, 1)?;
    let options: schema::HashtableOptions = node.options();
    let element = |code: TensorType| {
        ElementType::from_code(code.0.into()).ok_or_else(|| unsupported!("{code} is unknown"))
    };
    let (key, value) = (element(options.key_dtype())?, element(options.value_dtype())?);
    let kind = TableKind {
        key,
        key_shape: smallvec![],
        value,
        value_shape: smallvec![],
        is_mutable: false,
    };
    kind.check()?;
    let name = Name::Numbered(options.table_id());
    node.lower_to(Form::dynamic(TableHandle { name, kind, shape: smallvec![1] }))
}

fn expect_table(node: &Lowering, inputs: usize, outputs: usize) -> Result<()> {
    let element = node.input_info(0)?.element;
    ensure!(element == Resource, "input 0 must be a resource, not {element}");
    node.expect_operands(inputs, outputs)
}
