//! FarmHash's Fingerprint64, which models rely on to put features in the same buckets everywhere.

use core::num::Wrapping;

type Word = Wrapping<u64>;

const K0: Word = Wrapping(0xc3a5_c85c_97cb_3127);
const K1: Word = Wrapping(0xb492_b66f_be98_f273);
const K2: Word = Wrapping(0x9ae1_6a3b_2f90_404f);

/// The fingerprint of these bytes.
pub fn fingerprint64(bytes: &[u8]) -> u64 {
    let len = Wrapping(bytes.len() as u64);
    let factor = K2 + len + len;
    let front = |offset| word(bytes, offset);
    let back = |offset| word(bytes, bytes.len() - offset);
    let hash = match bytes.len() {
        0 => K2,
        count @ 1..4 => {
            let byte = |position: usize| Wrapping(u64::from(bytes[position]));
            let (low, high) = (byte(0) + (byte(count / 2) << 8), len + (byte(count - 1) << 2));
            fold((low * K2) ^ (high * K0)) * K2
        }
        count @ 4..8 => {
            let half = |at: usize| {
                Wrapping(u32::from_le_bytes(core::array::from_fn(|i| bytes[at + i])).into())
            };
            combine((len + (half(0) << 3), half(count - 4)), factor)
        }
        8..=16 => {
            let (head, tail) = (front(0) + K2, back(8));
            combine((rotate(tail, 37) * factor + head, (rotate(head, 25) + tail) * factor), factor)
        }
        17..=32 => {
            combine(stir([front(0) * K1, front(8), back(8) * factor, back(16) * K2], K2), factor)
        }
        33..=64 => {
            let head = front(0) * K2;
            let outer = stir([head, front(8), back(8) * factor, back(16) * K2], K2);
            let third = (outer.0 + back(32)) * factor;
            let fourth = (combine(outer, factor) + back(24)) * factor;
            combine(stir([front(16) * factor, front(24), third, fourth], head), factor)
        }
        _ => long(bytes),
    };
    hash.0
}

/// What carries over from one 64-byte block to the next.
#[derive(Default)]
struct State {
    x: Word,
    y: Word,
    z: Word,
    low: (Word, Word),
    high: (Word, Word),
}

fn long(bytes: &[u8]) -> Word {
    let (seed, offset) = (Wrapping(81), Wrapping(113));
    let y = seed * K1 + offset;
    let (x, z) = (seed * K2 + word(bytes, 0), fold(y * K2 + offset) * K2);
    let mut state = State { x, y, z, ..State::default() };
    let blocks = bytes[..bytes.len() - 1].chunks_exact(64);
    let rest = blocks.remainder().len();
    blocks.for_each(|block| state.absorb(block, K1, Wrapping(1)));

    let factor = K1 + ((state.z & Wrapping(0xff)) << 1);
    state.high.0 += rest as u64;
    state.low.0 += state.high.0;
    state.high.0 += state.low.0;
    state.absorb(&bytes[bytes.len() - 64..], factor, Wrapping(9));
    let State { x, y, z, low, high } = state;
    let first = combine((low.0, high.0), factor) + fold(y) * K0 + z;
    combine((first, combine((low.1, high.1), factor) + x), factor)
}

impl State {
    fn absorb(&mut self, block: &[u8], factor: Word, weight: Word) {
        let Self { x, y, z, low, high } = *self;
        self.z = (rotate(x + y + low.0 + word(block, 8), 37) * factor) ^ (high.1 * weight);
        self.y =
            rotate(y + low.1 + word(block, 48), 42) * factor + low.0 * weight + word(block, 40);
        self.x = rotate(z + high.0, 33) * factor;
        self.low = half_block(block, low.1 * factor, self.z + high.0);
        self.high = half_block(&block[32..], self.x + high.1, self.y + word(block, 16));
    }
}

fn half_block(bytes: &[u8], first_seed: Word, second_seed: Word) -> (Word, Word) {
    let (start, last) = (first_seed + word(bytes, 0), word(bytes, 24));
    let sum = start + word(bytes, 8) + word(bytes, 16);
    (sum + last, rotate(second_seed + start + last, 21) + rotate(sum, 44) + start)
}

fn stir([a, b, c, d]: [Word; 4], offset: Word) -> (Word, Word) {
    (rotate(a + b, 43) + rotate(c, 30) + d, a + rotate(b + offset, 18) + c)
}

fn combine((first, second): (Word, Word), factor: Word) -> Word {
    fold((second ^ fold((first ^ second) * factor)) * factor) * factor
}

fn fold(value: Word) -> Word {
    value ^ (value >> 47)
}

fn rotate(value: Word, bits: u32) -> Word {
    Wrapping(value.0.rotate_right(bits))
}

fn word(bytes: &[u8], offset: usize) -> Word {
    Wrapping(u64::from_le(bytemuck::pod_read_unaligned(&bytes[offset..offset + 8])))
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::fingerprint64;

    #[test]
    fn agrees_with_the_farmhash_crate() {
        let mut random = fastrand::Rng::with_seed(1);
        // The crate reads one block too many when the length is a multiple of 64.
        for len in (0..400).filter(|len| *len <= 64 || len % 64 != 0) {
            let bytes: Vec<u8> = (0..len).map(|_| random.u8(..)).collect();
            assert_eq!(fingerprint64(&bytes), ::farmhash::fingerprint64(&bytes), "{len} bytes");
        }
    }

    #[test]
    fn agrees_with_tensorflow_on_whole_blocks() {
        // From tf.fingerprint, on the bytes 0, 1, 2 and so on.
        for (len, expected) in [(128, 0x1c48_4c95_f0ea_5dd3), (192, 0x6a48_f302_825f_e8d4)] {
            assert_eq!(fingerprint64(&(0..len).collect::<Vec<u8>>()), expected);
        }
    }
}
