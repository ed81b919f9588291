//! The definitions of the ops that a Flex model may hold.

use super::proto::{Message, OpDef};

/// `OpDef` messages, each after its length. `tools/generate_op_definitions.py` writes the file.
static DEFINITIONS: &[u8] = include_bytes!("definitions.bin");

fn messages() -> impl Iterator<Item = &'static [u8]> {
    let mut rest = DEFINITIONS;
    core::iter::from_fn(move || {
        let len = prost::decode_length_delimiter(&mut rest).ok()?;
        rest.split_off(..len)
    })
}

/// The arguments, attributes and defaults of the op with this name.
pub fn definition(name: &str) -> Option<OpDef> {
    // Each starts with its name: a tag, a length of one byte, and the letters.
    let found = messages().find(|message| {
        matches!(message, [_, len, letters @ ..] if letters.get(..usize::from(*len)) == Some(name.as_bytes()))
    });
    OpDef::decode(found?).ok()
}

/// Those of every op.
pub fn definitions() -> impl Iterator<Item = OpDef> {
    messages().filter_map(|message| OpDef::decode(message).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ops_are_found_by_their_whole_name() {
        let names = |op: OpDef| op.input_arg.into_iter().map(|argument| argument.name);
        assert!(names(definition("Conv2D").unwrap()).eq(["input", "filter"]));
        assert!(names(definition("ZerosLike").unwrap()).eq(["x"]));
        assert!(definition("Conv2").is_none() && definition("").is_none());
    }
}
