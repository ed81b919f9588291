//! Prints, as JSON, the multiply-adds a second that one core does in loops of nothing else.

use std::array::from_fn;
use std::hint::black_box;
use std::time::Instant;

use flexlite_kernels::simd::Simd;
use flexlite_kernels::{Cpu, InstructionSet, with_dot_token};

const TURNS: usize = 1 << 16;
const ATTEMPTS: usize = 200;

/// The most calls of `multiply` a second, each of which feeds the next of its chain.
#[inline(always)]
fn rate<V: Copy, const CHAINS: usize>(one: V, multiply: impl Fn(V, V) -> V) -> f64 {
    let mut best = 0f64;
    for _ in 0..ATTEMPTS {
        // The compiler must not know that the chains are equal.
        let (mut chains, factor): ([V; CHAINS], V) = (from_fn(|_| black_box(one)), black_box(one));
        let start = Instant::now();
        for _ in 0..TURNS {
            for chain in &mut chains {
                *chain = multiply(*chain, factor);
            }
        }
        for chain in chains {
            black_box(chain);
        }
        best = best.max((TURNS * CHAINS) as f64 / start.elapsed().as_secs_f64());
    }
    best
}

/// For floats, 16-bit integers and bytes. Each sum is also a factor, so no product can be hoisted.
#[inline(always)]
fn limits<S: Simd>(simd: S) -> [f64; 3] {
    // As many chains as leave a few registers free.
    macro_rules! rate {
        ($one:expr, |$sum:ident, $factor:ident| $product:expr) => {
            S::LANES as f64
                * match S::REGISTERS.count {
                    32.. => rate::<_, 24>(
                        $one,
                        #[inline(always)]
                        |$sum, $factor| $product,
                    ),
                    _ => rate::<_, 12>(
                        $one,
                        #[inline(always)]
                        |$sum, $factor| $product,
                    ),
                }
        };
    }
    let floats = rate!(simd.splat_f32(1e-9), |sum, factor| simd.mul_add_f32(sum, factor, sum));
    let pairs = 2.0 * rate!(simd.splat(3), |sum, factor| simd.dot_pairs(sum, sum, factor));
    let quads = match S::REGISTERS.has_signed_quads {
        true => rate!(simd.splat(3), |sum, factor| simd.dot_signed_quads(sum, sum, factor)),
        false => rate!(simd.splat(3), |sum, factor| simd.dot_quads(sum, sum, factor)),
    };
    [floats, pairs, pairs.max(4.0 * quads)]
}

fn limits_of(cpu: Cpu<'_>) -> [f64; 3] {
    with_dot_token!(cpu, |simd| simd.enter(
        #[inline(always)]
        || limits(simd)
    ))
}

fn main() -> Result<(), &'static str> {
    let name = std::env::args().nth(1);
    let set = name.map_or(Some(InstructionSet::best()), |name| InstructionSet::from_name(&name));
    let cpu = set.and_then(Cpu::serial).ok_or("this processor has no such kernels")?;
    let ([floats, words, bytes], name) = (limits_of(cpu), cpu.instruction_set().name());
    println!(r#"{{"kernels": "{name}", "f32": {floats}, "16-bit": {words}, "8-bit": {bytes}}}"#);
    Ok(())
}
