//! Seeded tests of the integer and video operations. Each compares with another formulation: exact arithmetic in 128
//! bits, a loop over single bits, or an identity.

/// Calls a generic function once for each of Rust's integer types of 8 to 64 bits.
macro_rules! for_every_type {
    ($check:ident) => {
        $check::<u8>();
        $check::<i8>();
        $check::<u16>();
        $check::<i16>();
        $check::<u32>();
        $check::<i32>();
        $check::<u64>();
        $check::<i64>();
    };
}

mod arithmetic;
mod bits;
mod sparse;
mod video;

use nvconform_numerics::integer::Int;

/// An integer type whose exact value the tests get from Rust, and not from the code under test.
trait Exact: Int + Into<i128> + TryFrom<i128> {
    const WIDTH: u32 = 8 * size_of::<Self>() as u32;

    fn exact(self) -> i128 {
        self.into()
    }

    fn fits(value: i128) -> bool {
        Self::try_from(value).is_ok()
    }

    /// The value of this type that is congruent to `value`.
    fn wrapped(value: i128) -> Self {
        let residue = value.rem_euclid(1 << Self::WIDTH);
        Self::try_from(residue).or(Self::try_from(residue - (1 << Self::WIDTH))).ok().unwrap()
    }

    fn clamped(value: i128) -> Self {
        let lowest = if Self::fits(-1) { -1 << (Self::WIDTH - 1) } else { 0 };
        Self::wrapped(value.clamp(lowest, lowest + (1 << Self::WIDTH) - 1))
    }
}

impl<T: Int + Into<i128> + TryFrom<i128>> Exact for T {}

/// Operands of which half lie beside zero or beside a power of two, where carries, signs and limits change.
fn samples<T: Exact, const N: usize>() -> impl Iterator<Item = [T; N]> {
    let mut rng = fastrand::Rng::with_seed(T::WIDTH.into());
    let mut draw = move || {
        T::wrapped(match rng.u8(..6) {
            0 => rng.i128(-2..=2),
            1 => (1 << (T::WIDTH - 1)) + rng.i128(-2..=2),
            2 => (1 << rng.u32(..T::WIDTH)) + rng.i128(-1..=1),
            _ => rng.i128(..),
        })
    };
    (0..3000).map(move |_| std::array::from_fn(|_| draw()))
}
