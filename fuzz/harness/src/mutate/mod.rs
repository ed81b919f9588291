//! Changes inputs at random.

pub mod model;
pub mod proto;
mod tree;

use fastrand::Rng;

use crate::{one_of, tree::number};

/// A neighbour of a number of this width, a small number, or one at which arithmetic breaks.
pub fn integer(old: i64, width: usize, random: &mut Rng) -> i64 {
    let greatest = i64::MAX >> (64 - 8 * width);
    match random.u8(..12) {
        0 => old.wrapping_add(1),
        1 => old.wrapping_sub(1),
        2 => one_of(random, &[old.wrapping_neg(), old.wrapping_mul(2), old / 2]),
        3 | 4 => 0,
        5 => random.i64(-4..8),
        6 => random.i64(0..40),
        7 => (1i64 << random.usize(..8 * width)).wrapping_add(random.i64(-1..=1)),
        8 => one_of(random, &[i32::MAX, i32::MIN, 1 << 30, 1 << 16, 46_341]).into(),
        9 => -1,
        _ => one_of(random, &[greatest, greatest, greatest - 1, !greatest, -greatest]),
    }
}

/// A float at which arithmetic breaks, or one at any scale.
pub fn float(random: &mut Rng) -> f32 {
    let edges =
        [0.0, 1.0, 0.5, 1e-45, 1e-30, 1e30, 2.147_483_6e9, f32::MAX, f32::INFINITY, f32::NAN];
    let size =
        if random.bool() { one_of(random, &edges) } else { (80.0 * random.f32() - 40.0).exp2() };
    if random.u8(..4) == 0 { -size } else { size }
}

/// Replaces the number in these bytes. What does not look like an integer is taken for a float.
pub fn overwrite(field: &mut [u8], random: &mut Rng) {
    let (old, width) = (number(field), field.len());
    let is_float = (old.unsigned_abs() >> (8 * width - 7) != 0) == (random.u8(..8) > 0);
    let new = match width {
        4 if is_float => float(random).to_bits().into(),
        8 if is_float => f64::from(float(random)).to_bits() as i64,
        _ => integer(old, width, random),
    };
    field.copy_from_slice(&new.to_le_bytes()[..width]);
}

/// Changes some of the numbers of this width, but not how many they are.
pub fn values(bytes: &mut [u8], width: usize, random: &mut Rng) {
    let count = bytes.len() / width;
    if count == 0 {
        return;
    }
    let at = random.usize(..count) * width;
    overwrite(&mut bytes[at..at + width], random);
    match random.u8(..8) {
        0 => (0..count).for_each(|other| bytes.copy_within(at..at + width, other * width)),
        1 | 2 => values(bytes, width, random),
        _ => {}
    }
}

/// Removes, repeats or exchanges items of this width.
pub fn items<T: Clone>(items: &mut Vec<T>, width: usize, random: &mut Rng) {
    let count = items.len() / width;
    if count == 0 {
        return;
    }
    let [at, other] = [(); 2].map(|()| random.usize(..count) * width);
    let item = items[at..at + width].to_vec();
    match random.u8(..8) {
        0 => items.truncate(at),
        1 | 2 => _ = items.drain(at..at + width),
        3 => (0..width).for_each(|part| items.swap(at + part, other + part)),
        4 => items[other..other + width].clone_from_slice(&item),
        5 => items.extend(item.iter().cycle().take(width * random.usize(..12)).cloned()),
        _ => _ = items.splice(other..other, item),
    }
}

/// Damages bytes of any format.
pub fn bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    for _ in 0..random.usize(1..=3) {
        let (at, width) = (random.usize(..=bytes.len()), one_of(random, &[1, 1, 2, 4, 4, 8]));
        match (random.u8(..8), bytes.len() - at) {
            (0, _) => items(bytes, width, random),
            (1, _) | (_, 0) => bytes.insert(at, random.u8(..)),
            (2, _) => bytes[at] ^= 1 << random.u8(..8),
            _ => values(bytes, width, random),
        }
    }
}

/// Damages text, often where it has a number or punctuation.
pub fn text(text: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..=text.len());
    let marks = b" ,:;-.*+?=>|\\%'\"(){}[]\n\r\t\0";
    match random.u8(..5) {
        0 => {
            let start = at + text[at..].iter().position(u8::is_ascii_digit).unwrap_or(0);
            let len = text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            text.splice(start..start + len, integer(1, 8, random).to_string().into_bytes());
        }
        1 => text.insert(at, one_of(random, marks)),
        2 => _ = text.splice(at..at, one_of(random, &["é", "…", "\u{feff}", "𝄞"]).bytes()),
        3 => items(text, random.usize(1..8), random),
        _ => bytes(text, random),
    }
}
