//! One use of a TensorFlow op, checked against its definition.

use alloc::{string::String, vec::Vec};
use core::ops::Range;

use flexlite_runtime::{Budget, ElementType, Result, ensure, invalid, unsupported};

use super::proto::{ArgDef, AttrDef, OpDef, Value};
use super::{Attribute, Attributes, DataType, FromAttribute};

/// More tensors than any real list argument has.
const MAX_LIST: usize = 1 << 20;

/// An op with a value for each of its attributes.
pub struct Operation {
    definition: OpDef,
    attributes: Attributes,
}

impl Operation {
    /// Checks an op's attributes and the types of its inputs. An attribute that is left out follows
    /// from the inputs if it can, and else takes its default.
    pub fn new(
        definition: OpDef,
        attributes: Attributes,
        inputs: &[ElementType],
        budget: &Budget,
    ) -> Result<Self> {
        let mut op = Self { definition, attributes };
        op.infer_attributes(inputs);
        for declared in &op.definition.attr {
            let name = &declared.name;
            if !op.attributes.contains_key(name) {
                let default = declared
                    .default_value
                    .clone()
                    .ok_or_else(|| invalid!("attribute {name} is missing"))?;
                let no_function = |_: &str| Err(invalid!("attribute {name} is missing"));
                op.attributes
                    .insert(name.clone(), Attribute::from_proto(default, budget, &no_function)?);
            }
            check(declared, &op.attributes[name])
                .map_err(|error| error.within(format_args!("attribute {name}")))?;
        }
        // Newer converters write attributes that we do not know, whose blank value means "as before".
        let is_declared =
            |name: &str| op.definition.attr.iter().any(|declared| declared.name == name);
        let unknown =
            op.attributes.iter().find(|(name, value)| !is_declared(name) && !value.is_blank());
        if let Some((name, _)) = unknown {
            return Err(unsupported!("attribute {name} is not supported"));
        }
        compare("input", &op.types(&op.definition.input_arg)?, inputs)?;
        Ok(op)
    }

    /// The op's name, such as `Conv2D`.
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// The op's definition.
    pub fn definition(&self) -> &OpDef {
        &self.definition
    }

    /// Every attribute, those that were left out included.
    pub fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    /// The value of an attribute.
    pub fn get<'a, T: FromAttribute<'a>>(&'a self, name: &str) -> Result<T> {
        let attribute =
            self.attributes.get(name).ok_or_else(|| invalid!("attribute {name} is missing"))?;
        T::from_attribute(attribute)
            .ok_or_else(|| invalid!("attribute {name} has the wrong length or is out of range"))
    }

    /// The value of an attribute that only some of the ops sharing a kernel have.
    pub fn get_or<'a, T: FromAttribute<'a>>(&'a self, name: &str, absent: T) -> Result<T> {
        let is_declared = self.definition.attr.iter().any(|declared| declared.name == name);
        if is_declared { self.get(name) } else { Ok(absent) }
    }

    /// The positions of the inputs that make up the argument of this name.
    pub fn input_range(&self, name: &str) -> Result<Range<usize>> {
        let arguments = &self.definition.input_arg;
        let position = arguments.iter().position(|argument| argument.name == name);
        let position =
            position.ok_or_else(|| invalid!("{} has no argument {name}", self.name()))?;
        Ok(self.types(&arguments[..position])?.len()..self.types(&arguments[..=position])?.len())
    }

    /// The types of its outputs, with list arguments flattened.
    pub fn output_types(&self) -> Result<Vec<ElementType>> {
        self.types(&self.definition.output_arg)
    }

    /// Refuses outputs of other types than the op gives.
    pub fn check_outputs(&self, outputs: &[ElementType]) -> Result<()> {
        compare("output", &self.output_types()?, outputs)
    }

    /// The type of each tensor that makes up one of its definition's arguments.
    pub fn argument_types(&self, argument: &ArgDef) -> Result<Vec<DataType>> {
        let ArgDef { r#type, type_attr, number_attr, type_list_attr, .. } = argument;
        if !type_list_attr.is_empty() {
            return self.get(type_list_attr);
        }
        let count = if number_attr.is_empty() { 1 } else { self.get(number_attr)? };
        ensure!(count <= MAX_LIST, "attribute {number_attr} is over {MAX_LIST}");
        let number = if type_attr.is_empty() { DataType(*r#type) } else { self.get(type_attr)? };
        Ok(alloc::vec![number; count])
    }

    fn types(&self, arguments: &[ArgDef]) -> Result<Vec<ElementType>> {
        let mut types = Vec::new();
        for argument in arguments {
            for number in self.argument_types(argument)? {
                types.push(number.element()?);
            }
        }
        Ok(types)
    }

    /// Lists whose length is not given share the inputs that are left over equally.
    fn infer_attributes(&mut self, mut inputs: &[ElementType]) {
        let stated_len =
            |argument: &ArgDef| match (&*argument.number_attr, &*argument.type_list_attr) {
                ("", "") => Some(1),
                (number, "") => self.get::<usize>(number).ok(),
                (_, list) => self.get::<Vec<DataType>>(list).ok().map(|types| types.len()),
            };
        let lens: Vec<Option<usize>> = self.definition.input_arg.iter().map(stated_len).collect();
        let left_over =
            lens.iter().flatten().fold(inputs.len(), |left, len| left.saturating_sub(*len));
        let share = left_over / lens.iter().filter(|len| len.is_none()).count().max(1);
        for (argument, len) in self.definition.input_arg.iter().zip(lens) {
            let Some(types) = inputs.split_off(..len.unwrap_or(share)) else { return };
            let list = Attribute::List(types.iter().map(|&element| element.into()).collect());
            let found = [
                (&argument.number_attr, Some(Attribute::Int(types.len() as i64))),
                (&argument.type_attr, types.first().map(|&element| element.into())),
                (&argument.type_list_attr, Some(list)),
            ];
            for (name, value) in found {
                if let Some(value) = value.filter(|_| !name.is_empty()) {
                    self.attributes.entry(name.clone()).or_insert(value);
                }
            }
        }
    }
}

fn check(declared: &AttrDef, value: &Attribute) -> Result<()> {
    ensure!(value.is_a(&declared.r#type), "it must be of kind {}", declared.r#type);
    let (amount, items) = match value {
        Attribute::List(items) => (items.len() as i64, &items[..]),
        Attribute::Int(amount) => (*amount, &[][..]),
        other => (i64::MAX, core::slice::from_ref(other)),
    };
    ensure!(
        !declared.has_minimum || amount >= declared.minimum,
        "{amount} is below the minimum of {}",
        declared.minimum
    );
    let Some(Value::List(allowed)) =
        declared.allowed_values.as_ref().and_then(|allowed| allowed.value.as_ref())
    else {
        return Ok(());
    };
    for item in items {
        match item {
            Attribute::String(text) => {
                ensure!(
                    allowed.s.contains(text),
                    "{:?} is not allowed",
                    String::from_utf8_lossy(text)
                );
            }
            // A tensor does not tell a quantised type from the integers that it is stored as.
            Attribute::Type(number) => {
                let element = number.element()?;
                let is_allowed = allowed
                    .r#type
                    .iter()
                    .any(|&other| DataType(other).element().is_ok_and(|other| other == element));
                ensure!(is_allowed, "type {element} is not allowed");
            }
            _ => {}
        }
    }
    Ok(())
}

fn compare(what: &str, needed: &[ElementType], given: &[ElementType]) -> Result<()> {
    ensure!(
        needed.len() == given.len(),
        "the op has {} {what}s, not {}",
        needed.len(),
        given.len()
    );
    for (position, (needed, given)) in needed.iter().zip(given).enumerate() {
        ensure!(needed == given, "{what} {position} must be {needed}, not {given}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use alloc::{string::ToString, vec};

    use ElementType::{Bool, F32, I32, I64};

    use super::*;

    fn operation(
        name: &str,
        attributes: Vec<(&str, Attribute)>,
        inputs: &[ElementType],
    ) -> Result<Operation> {
        let attributes = attributes.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Operation::new(
            crate::tensorflow::definition(name).unwrap(),
            attributes,
            inputs,
            &Budget::default(),
        )
    }

    #[test]
    fn missing_attributes_follow_from_inputs_or_defaults() {
        let concat = operation("ConcatV2", vec![], &[F32, F32, F32, I64]).unwrap();
        assert_eq!((concat.get("N"), concat.get("Tidx")), (Ok(3), Ok(I64)));
        assert_eq!(concat.input_range("axis"), Ok(3..4));
        assert_eq!(concat.output_types().unwrap(), [F32]);

        let given = vec![
            ("strides", [1, 2, 2, 1].into()),
            ("padding", "SAME".into()),
            ("later", false.into()),
        ];
        let conv = operation("Conv2D", given, &[F32, F32]).unwrap();
        assert_eq!((conv.get("dilations"), conv.get("data_format")), (Ok([1usize; 4]), Ok("NHWC")));
    }

    #[test]
    fn misuse_is_refused_with_its_cause() {
        let strides = || ("strides", [1; 4].into());
        let rows: [(_, _, &[_], _); 8] = [
            ("Erf", vec![], &[Bool], "attribute T: type bool is not allowed"),
            ("Erf", vec![], &[F32, F32], "the op has 1 inputs, not 2"),
            ("Erf", vec![("fast", true.into())], &[F32], "attribute fast is not supported"),
            ("AddV2", vec![], &[F32, I32], "input 1 must be float32, not int32"),
            ("ConcatV2", vec![], &[F32, I32], "attribute N: 1 is below the minimum of 2"),
            ("Conv2D", vec![strides()], &[F32, F32], "attribute padding is missing"),
            (
                "Conv2D",
                vec![strides(), ("padding", 1.into())],
                &[F32, F32],
                "attribute padding: it must be of kind string",
            ),
            (
                "Conv2D",
                vec![strides(), ("padding", "FULL".into())],
                &[F32, F32],
                "attribute padding: \"FULL\" is not allowed",
            ),
        ];
        for (name, attributes, inputs, message) in rows {
            assert_eq!(operation(name, attributes, inputs).err().unwrap().to_string(), message);
        }
    }
}
