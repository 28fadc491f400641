//! The float arithmetic against LLVM's APFloat, its host paths against its general one, and its bounds.

mod apfloat;
mod bounds;
mod host;
mod properties;

use fastrand::Rng;
use nvconform_numerics::float::{Format, Rounding};

const CASES: usize = 10_000;
const ROUNDINGS: [Rounding; 5] =
    [Rounding::NearestEven, Rounding::NearestAway, Rounding::TowardZero, Rounding::Down, Rounding::Up];

/// Bits with long runs of zeros or of ones, which make ties and carries.
fn pattern(rng: &mut Rng) -> u64 {
    let mut run = || u64::MAX >> rng.u32(..64);
    let (first, second) = (run(), run());
    match rng.u32(..6) {
        0 => first,
        1 => first ^ second,
        2 => !(first ^ second),
        3 => rng.u64(..) & !first,
        4 => rng.u64(..3),
        _ => rng.u64(..),
    }
}

/// A value whose exponent is often at an end of the range or near that of 1.
fn edgy(rng: &mut Rng, format: Format) -> u64 {
    let (largest, reach) = ((1 << format.exponent_bits()) - 1, u64::from(format.fraction_bits()) + 3);
    let exponent = match rng.u32(..6) {
        0 => rng.u64(..2),
        1 => largest - rng.u64(..3),
        2 => largest / 2 - rng.u64(..2),
        3 => (largest / 2 + rng.u64(..2 * reach)).wrapping_sub(reach),
        _ => rng.u64(..),
    };
    let shift = format.bits() - u32::from(format.is_signed()) - format.exponent_bits();
    let sign = rng.u64(..) & format.sign_bit();
    format.read(sign | (exponent & largest) << shift | pattern(rng) & ((1 << shift) - 1), false)
}

/// Three operands. Now and then two are neighbours, so that they cancel.
fn operands(rng: &mut Rng, format: Format) -> [u64; 3] {
    let mut operands = [(); 3].map(|()| edgy(rng, format));
    if rng.u32(..4) == 0 {
        operands[rng.usize(1..3)] = operands[0] ^ rng.u64(..) & (format.sign_bit() | 3);
    }
    operands
}
