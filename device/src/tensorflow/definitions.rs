//! The definitions of the ops that a Flex model may hold.

use super::proto::{Message, OpDef};

/// `OpDef` messages, each after its length. `tools/generate_op_definitions.py` writes the file.
const DEFINITIONS: &[u8] = include_bytes!("definitions.bin");

/// The arguments, attributes and defaults of the op with this name.
pub fn definition(name: &str) -> Option<OpDef> {
    let mut rest = DEFINITIONS;
    loop {
        let len = prost::decode_length_delimiter(&mut rest).ok()?;
        let message = rest.split_off(..len)?;
        // Each starts with its name: a tag, a length of one byte, and the letters.
        if let [_, name_len, letters @ ..] = message
            && letters.get(..usize::from(*name_len)) == Some(name.as_bytes())
        {
            return OpDef::decode(message).ok();
        }
    }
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
