//! Reads the specs by which a plugin defines an op, such as `x: N * T` and `T: {half, float} = DT_FLOAT`.

use flexlite_device::tensorflow::proto::{ArgDef, AttrDef, AttrValue, OpDef};
use flexlite_device::tensorflow::{Attribute, DataType, ShapeAttribute};
use flexlite_runtime::{Result, ensure, invalid};

use crate::proto::encode;

/// The names of TensorFlow's types, from number 1 on.
const TYPES: &str = "float double int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 \
    bfloat16 qint16 quint16 uint16 complex128 half resource variant uint32 uint64 float8_e5m2 \
    float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz int4 uint4 int2 uint2";
const REAL: [i32; 12] = [1, 2, 3, 4, 5, 6, 9, 14, 17, 19, 22, 23];
const QUANTIZED: [i32; 5] = [11, 12, 13, 15, 16];
const COMPLEX: [i32; 2] = [8, 18];

/// A `TF_OpDefinitionBuilder`.
#[derive(Default)]
pub struct Specs {
    pub name: String,
    pub attributes: Vec<String>,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub is_stateful: bool,
}

impl Specs {
    pub fn parse(&self) -> Result<OpDef> {
        ensure!(!self.name.is_empty(), "an op has no name");
        let blame = |spec: &str, error: flexlite_runtime::Error| {
            error.within(format_args!("op {}: spec {spec:?}", self.name))
        };
        let mut op =
            OpDef { name: self.name.clone(), is_stateful: self.is_stateful, ..OpDef::default() };
        for spec in &self.attributes {
            op.attr.push(attribute(spec).map_err(|error| blame(spec, error))?);
        }
        for (specs, arguments) in
            [(&self.inputs, &mut op.input_arg), (&self.outputs, &mut op.output_arg)]
        {
            for spec in specs {
                arguments.push(argument(spec, &mut op.attr).map_err(|error| blame(spec, error))?);
            }
        }
        Ok(op)
    }
}

fn named(spec: &str) -> Result<(String, &str)> {
    let parts = spec.split_once(':').filter(|(name, _)| !name.trim().is_empty());
    let (name, rest) =
        parts.ok_or_else(|| invalid!("it does not start with a name and a colon"))?;
    Ok((name.trim().into(), rest.trim()))
}

/// What stands between a start and an end.
fn between<'a>(text: &'a str, start: &str, end: char) -> Option<&'a str> {
    Some(text.strip_prefix(start)?.strip_suffix(end)?.trim())
}

/// The parts around the first `separator` that is not in quotes.
fn split_once(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut quote = None;
    let at = text.find(|letter: char| {
        match quote {
            Some(open) if open == letter => quote = None,
            None if "'\"".contains(letter) => quote = Some(letter),
            _ => {}
        }
        quote.is_none() && letter == separator
    })?;
    Some((text[..at].trim(), text[at + 1..].trim()))
}

fn list(mut text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    while let Some((item, rest)) = split_once(text, ',') {
        items.push(item);
        text = rest;
    }
    items.extend((!text.is_empty()).then_some(text));
    items
}

fn quoted(text: &str) -> Option<&str> {
    between_quotes(text, '\'').or_else(|| between_quotes(text, '"'))
}

fn between_quotes(text: &str, quote: char) -> Option<&str> {
    text.strip_prefix(quote)?.strip_suffix(quote)
}

fn type_number(name: &str) -> Option<i32> {
    let name = match name {
        "float16" => "half",
        "float32" => "float",
        "float64" => "double",
        other => other,
    };
    Some(TYPES.split_whitespace().position(|own| own == name)? as i32 + 1)
}

/// The types that a type's name, or a family's, stands for.
fn types(name: &str) -> Result<Vec<Attribute>> {
    let numbers = match name {
        "realnumbertype" | "realnumerictype" => REAL.into(),
        "numbertype" | "numerictype" => [&REAL[..], &QUANTIZED, &COMPLEX].concat(),
        "quantizedtype" => QUANTIZED.into(),
        _ => vec![type_number(name).ok_or_else(|| invalid!("there is no type {name}"))?],
    };
    Ok(numbers.into_iter().map(|number| DataType(number).into()).collect())
}

fn attribute(spec: &str) -> Result<AttrDef> {
    let (name, rest) = named(spec)?;
    let mut declared = AttrDef { name, ..AttrDef::default() };
    let (mut kind, mut default) = split_once(rest, '=').map_or((rest, None), |(a, b)| (a, Some(b)));
    if let (Some(bounded), Some(rest)) = (kind.strip_suffix('>'), default) {
        let least;
        (least, default) = split_once(rest, '=').map_or((rest, None), |(a, b)| (a, Some(b)));
        declared.minimum = least.parse().map_err(|_| invalid!("{least} is no integer"))?;
        (kind, declared.has_minimum) = (bounded.trim(), true);
    }
    let listed = between(kind, "list(", ')');
    let (item, allowed) = match listed.unwrap_or(kind) {
        item @ ("string" | "int" | "float" | "bool" | "type" | "shape" | "tensor" | "func") => {
            (item, None)
        }
        other => {
            let choices = list(between(other, "{", '}').unwrap_or(other));
            match choices.iter().map(|choice| quoted(choice).map(Attribute::from)).collect() {
                Some(strings) => ("string", Some(strings)),
                None => {
                    let types = choices.into_iter().map(types).collect::<Result<Vec<_>>>()?;
                    ("type", Some(types.concat()))
                }
            }
        }
    };
    let stated = |value: Attribute| AttrValue { value: Some(encode(&value)) };
    declared.r#type = if listed.is_some() { format!("list({item})") } else { item.into() };
    declared.allowed_values = allowed.map(Attribute::List).map(stated);
    // A tensor's default is left out, so a node must state that attribute.
    if let Some(text) = default.filter(|_| item != "tensor") {
        let parsed = match listed.and(between(text, "[", ']')) {
            Some(items) => list(items)
                .into_iter()
                .map(|it| value(item, it))
                .collect::<Option<_>>()
                .map(Attribute::List),
            None => value(item, text).filter(|_| listed.is_none()),
        };
        let parsed = parsed.ok_or_else(|| invalid!("{text} is no {}", declared.r#type))?;
        declared.default_value = Some(stated(parsed));
    }
    Ok(declared)
}

fn value(kind: &str, text: &str) -> Option<Attribute> {
    Some(match kind {
        "string" => quoted(text)?.into(),
        "int" => text.parse::<i64>().ok()?.into(),
        "float" => text.parse::<f32>().or_else(|_| text.trim_end_matches('f').parse()).ok()?.into(),
        "bool" => text.to_ascii_lowercase().parse::<bool>().ok()?.into(),
        "type" => DataType(type_number(&text.strip_prefix("DT_")?.to_ascii_lowercase())?).into(),
        "shape" if text.contains("unknown_rank") => ShapeAttribute(None).into(),
        "shape" => {
            let words =
                between(text, "{", '}')?.split(|it: char| !it.is_ascii_digit() && it != '-');
            let sizes = words.filter(|word| !word.is_empty()).map(|size| size.parse().ok());
            ShapeAttribute(Some(sizes.collect::<Option<_>>()?)).into()
        }
        _ => return None,
    })
}

fn argument(spec: &str, attributes: &mut [AttrDef]) -> Result<ArgDef> {
    let (name, rest) = named(spec)?;
    let referred = between(rest, "Ref(", ')');
    let mut argument = ArgDef { name, is_ref: referred.is_some(), ..ArgDef::default() };
    // A list has at least one tensor, unless its attribute says otherwise.
    let mut refer = |name: &str, kinds: &[&str]| {
        let found =
            attributes.iter_mut().find(|it| it.name == name && kinds.contains(&&*it.r#type));
        let found =
            found.ok_or_else(|| invalid!("there is no attribute {name} of kind {}", kinds[0]))?;
        if found.r#type != "type" && !found.has_minimum {
            (found.has_minimum, found.minimum) = (true, 1);
        }
        Ok::<_, flexlite_runtime::Error>(found.r#type == "type")
    };
    let mut kind = referred.unwrap_or(rest);
    if let Some((count, rest)) = split_once(kind, '*') {
        refer(count, &["int"])?;
        (argument.number_attr, kind) = (count.into(), rest);
    }
    match type_number(kind) {
        Some(number) => argument.r#type = number,
        None if refer(kind, &["type", "list(type)"])? => argument.type_attr = kind.into(),
        None => argument.type_list_attr = kind.into(),
    }
    Ok(argument)
}

#[cfg(test)]
mod tests {
    use flexlite_device::tensorflow::definition;

    use super::*;

    fn specs(name: &str, attributes: &[&str], inputs: &[&str], outputs: &[&str]) -> Specs {
        let [attributes, inputs, outputs] = [attributes, inputs, outputs]
            .map(|all| all.iter().map(|spec| spec.to_string()).collect());
        Specs { name: name.into(), attributes, inputs, outputs, is_stateful: false }
    }

    #[test]
    fn specs_give_tensorflows_own_definitions() {
        let conv = [
            "T: {half, bfloat16, float, double, int32}",
            "strides: list(int)",
            "use_cudnn_on_gpu: bool = true",
            "padding: {'SAME', 'VALID', 'EXPLICIT'}",
            "explicit_paddings: list(int) = []",
            "data_format: { 'NHWC', 'NCHW' } = 'NHWC' ",
            "dilations: list(int) = [1, 1, 1, 1]",
        ];
        let concat = ["N: int >= 2", "T: type", "Tidx: {int32, int64} = DT_INT32"];
        let leaky = ["alpha: float = 0.2", "T: {half, bfloat16, float, double} = DT_FLOAT"];
        let placeholder = ["dtype: type", "shape: shape = { unknown_rank: true }"];
        let rows = [
            specs("Conv2D", &conv, &["input: T", "filter: T"], &["output: T"]),
            specs("ConcatV2", &concat, &["values: N * T", "axis: Tidx"], &["output: T"]),
            specs("IdentityN", &["T: list(type)"], &["input: T"], &["output: T"]),
            specs("LeakyRelu", &leaky, &["features: T"], &["activations: T"]),
            specs("LogicalNot", &[], &["x: bool"], &["y: bool"]),
            specs("Placeholder", &placeholder, &[], &["output: dtype"]),
        ];
        for row in rows {
            assert_eq!(row.parse().ok(), definition(&row.name));
        }
    }

    #[test]
    fn separators_in_quotes_are_text() {
        let parsed = attribute("mode: list({'a,b', \"c=d\"}) >= 1 = ['c=d']").unwrap();
        let strings = |items: Attribute| Some(AttrValue { value: Some(encode(&items)) });
        assert_eq!(parsed.allowed_values, strings(["a,b", "c=d"].into()));
        assert_eq!((parsed.minimum, parsed.default_value), (1, strings(["c=d"].into())));
    }

    #[test]
    fn bad_specs_are_named() {
        let rows: [(&[_], &[_], _); 5] = [
            (&["T"], &[], "it does not start with a name and a colon"),
            (&["T: {float, real}"], &[], "there is no type real"),
            (&["n: int = 1.5"], &[], "1.5 is no int"),
            (&["n: int >= x"], &[], "x is no integer"),
            (&["N: float"], &["x: N * float"], "there is no attribute N of kind int"),
        ];
        for (attributes, inputs, cause) in rows {
            let message = specs("Op", attributes, inputs, &[]).parse().unwrap_err().to_string();
            assert!(message.starts_with("op Op: spec ") && message.ends_with(cause), "{message}");
        }
    }
}
