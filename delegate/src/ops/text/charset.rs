//! The encodings that text is read from and written in.

use alloc::string::String;

use flexlite_runtime::{Result, unsupported};

use crate::ops::irregular::Column;

/// Takes where a character starts, and the character unless its bytes are malformed.
pub type Sink<'a> = &'a mut dyn FnMut(usize, Option<char>) -> Result<()>;

#[derive(Clone, Copy)]
pub enum ByteOrder {
    Big,
    Little,
    /// Big, unless the string starts with a mark that says otherwise.
    Marked,
}

#[derive(Clone, Copy)]
pub enum Charset {
    Ascii,
    Latin1,
    Utf8,
    Utf16(ByteOrder),
    Utf32(ByteOrder),
    #[cfg(feature = "encodings")]
    Legacy(&'static encoding_rs::Encoding),
}

impl Charset {
    /// Names match as in ICU, whatever their case and punctuation.
    pub fn named(name: &str) -> Result<Self> {
        let letters = name.chars().filter(char::is_ascii_alphanumeric);
        Ok(match &*letters.map(|letter| letter.to_ascii_lowercase()).collect::<String>() {
            "ascii" | "usascii" => Self::Ascii,
            "latin1" | "l1" | "iso88591" => Self::Latin1,
            "utf8" => Self::Utf8,
            "utf16" => Self::Utf16(ByteOrder::Marked),
            "utf16be" => Self::Utf16(ByteOrder::Big),
            "utf16le" => Self::Utf16(ByteOrder::Little),
            "utf32" => Self::Utf32(ByteOrder::Marked),
            "utf32be" => Self::Utf32(ByteOrder::Big),
            "utf32le" => Self::Utf32(ByteOrder::Little),
            _ => {
                #[cfg(feature = "encodings")]
                if let Some(found) =
                    encoding_rs::Encoding::for_label_no_replacement(name.as_bytes())
                {
                    return Ok(Self::Legacy(found));
                }
                return Err(unsupported!("the encoding {name} is not supported"));
            }
        })
    }

    pub fn decode(self, string: &[u8], sink: Sink) -> Result<()> {
        let mut bytes = string.iter().enumerate();
        match self {
            Self::Ascii => {
                bytes.try_for_each(|(at, &byte)| sink(at, byte.is_ascii().then(|| byte.into())))
            }
            Self::Latin1 => bytes.try_for_each(|(at, &byte)| sink(at, Some(byte.into()))),
            Self::Utf8 => decode_utf8(string, sink),
            Self::Utf16(order) => decode_units(string, 2, order, sink),
            Self::Utf32(order) => decode_units(string, 4, order, sink),
            #[cfg(feature = "encodings")]
            Self::Legacy(encoding) => decode_legacy(string, encoding, sink),
        }
    }

    /// Writes UTF-8, or big-endian UTF-16 or UTF-32, which is all that the ops allow.
    pub fn encode(self, letter: char, column: &mut Column) -> Result<()> {
        match self {
            Self::Utf16(_) => (letter.encode_utf16(&mut [0; 2]).iter())
                .try_for_each(|unit| column.write(&unit.to_be_bytes())),
            Self::Utf32(_) => column.write(&u32::from(letter).to_be_bytes()),
            _ => column.write(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
}

fn decode_utf8(string: &[u8], sink: Sink) -> Result<()> {
    let mut start = 0;
    for chunk in string.utf8_chunks() {
        chunk.valid().char_indices().try_for_each(|(at, letter)| sink(start + at, Some(letter)))?;
        start += chunk.valid().len();
        if !chunk.invalid().is_empty() {
            sink(start, None)?;
            start += chunk.invalid().len();
        }
    }
    Ok(())
}

/// UTF-16 or UTF-32. A byte order mark counts as a part of the first character.
fn decode_units(string: &[u8], size: usize, order: ByteOrder, sink: Sink) -> Result<()> {
    let unit = |at: usize, is_little: bool| {
        let (bytes, append) = (string.get(at..at + size)?.iter(), |unit: u32, &byte: &u8| {
            unit << 8 | u32::from(byte)
        });
        Some(if is_little { bytes.rfold(0, append) } else { bytes.fold(0, append) })
    };
    let (mut at, is_little) = match order {
        ByteOrder::Marked if unit(0, true) == Some(0xfeff) => (size, true),
        ByteOrder::Marked if unit(0, false) == Some(0xfeff) => (size, false),
        order => (0, matches!(order, ByteOrder::Little)),
    };
    let mut start = 0;
    while at < string.len() {
        let (code, units) = match (size, unit(at, is_little), unit(at + size, is_little)) {
            (2, Some(high @ 0xd800..0xdc00), Some(low @ 0xdc00..0xe000)) => {
                (Some(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)), 2)
            }
            (2, Some(0xd800..0xdc00), None) => (None, 2),
            (_, code, _) => (code, 1),
        };
        sink(start, code.and_then(char::from_u32))?;
        at += units * size;
        start = at;
    }
    Ok(())
}

/// The decoder gets one byte at a time, which shows where each character starts.
#[cfg(feature = "encodings")]
fn decode_legacy(
    string: &[u8],
    encoding: &'static encoding_rs::Encoding,
    sink: Sink,
) -> Result<()> {
    let (mut decoder, mut buffer) = (encoding.new_decoder_without_bom_handling(), [0; 32]);
    let (mut start, mut at) = (0, 0);
    loop {
        let (next, is_last) = (&string[at..string.len().min(at + 1)], at == string.len());
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(next, &mut buffer, is_last);
        at += read;
        for letter in str::from_utf8(&buffer[..written]).unwrap_or_default().chars() {
            sink(core::mem::replace(&mut start, at), Some(letter))?;
        }
        if let encoding_rs::DecoderResult::Malformed(_, after) = result {
            sink(core::mem::replace(&mut start, at - usize::from(after)), None)?;
        } else if is_last {
            return Ok(());
        }
    }
}
