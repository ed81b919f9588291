//! Changes a protocol buffer of any type, with its lengths kept right.

use fastrand::Rng;
use prost::encoding::{decode_varint, encode_varint};

const VARINT: u64 = 0;
const DELIMITED: u64 = 2;

/// A key, and the bytes of the value.
type Field = (u64, Vec<u8>);

fn fields(mut message: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let key = decode_varint(&mut message).ok().filter(|key| (8..256).contains(key))?;
        let len = match key & 7 {
            VARINT => message.iter().position(|&byte| byte < 0x80)? + 1,
            1 => 8,
            DELIMITED => decode_varint(&mut message).ok()? as usize,
            5 => 4,
            _ => return None,
        };
        fields.push((key, message.split_off(..len)?.into()));
    }
    Some(fields)
}

/// Makes a few changes.
pub fn message(message: &mut Vec<u8>, random: &mut Rng) {
    (0..random.usize(1..=3)).for_each(|_| change(message, random));
}

/// Makes one change. Bytes that are no message are taken for text or for packed numbers.
pub fn change(message: &mut Vec<u8>, random: &mut Rng) {
    let Some(mut fields) = fields(message) else {
        let is_text = message.iter().all(|byte| (b' '..=b'~').contains(byte));
        return match random.u8(..3) {
            _ if is_text => super::text(message, random),
            0 => super::bytes(message, random),
            _ => varints(message, random),
        };
    };
    let (at, other) = (random.choice(0..fields.len()), random.choice(0..fields.len()));
    match (random.u8(..20), at.zip(other)) {
        // Fields that are zero are not stored, and would otherwise never change.
        (0, _) | (_, None) => {
            let mut value = vec![0];
            varints(&mut value, random);
            let is_one = value.iter().filter(|&&byte| byte < 0x80).count() == 1;
            let kind = if is_one && random.bool() { VARINT } else { DELIMITED };
            fields.push((random.u64(1..9) << 3 | kind, value));
        }
        (1, _) => super::items(&mut fields, 1, random),
        (2, Some((at, other))) if fields[at].0 & 7 == fields[other].0 & 7 => {
            fields[at].1 = fields[other].1.clone();
        }
        (_, Some((at, _))) => match &mut fields[at] {
            (key, value) if *key & 7 == VARINT => {
                let old = decode_varint(&mut &value[..]).unwrap_or(0) as i64;
                value.clear();
                encode_varint(super::integer(old, 8, random) as u64, value);
            }
            (key, value) if *key & 7 == DELIMITED => change(value, random),
            (_, value) => super::overwrite(value, random),
        },
    }
    message.clear();
    for (key, value) in fields {
        encode_varint(key, message);
        if key & 7 == DELIMITED {
            encode_varint(value.len() as u64, message);
        }
        message.extend(value);
    }
}

fn varints(packed: &mut Vec<u8>, random: &mut Rng) {
    let mut rest = &packed[..];
    let mut values = Vec::from_iter(std::iter::from_fn(|| decode_varint(&mut rest).ok()));
    match random.choice(0..values.len()).filter(|_| random.u8(..4) > 0) {
        Some(at) => values[at] = super::integer(values[at] as i64, 8, random) as u64,
        None => super::items(&mut values, 1, random),
    }
    packed.clear();
    values.into_iter().for_each(|value| encode_varint(value, packed));
}
