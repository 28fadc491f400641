//! One integer, float or pointer, with all that a correct compiler may make of it.
//!
//! The core runs a program once, and so follows one of its executions. Where the LangRef allows others, the value says
//! how far they may differ, and passes that on to whatever is computed from it.

use super::float::widen;
use nvconform_numerics::float::Format;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scalar {
    /// Its value in this execution.
    pub bits: u128,
    /// The bits that may differ in another.
    pub open: u128,
    pub leeway: Leeway,
    pub trace: Trace,
}

/// What more is known of the open bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Leeway {
    #[default]
    Any,
    Poison,
    /// A good pointer, to something that each compiler places as it likes.
    Address,
    /// One of these floats, among which a NaN stands for every NaN.
    Either(Format, [u64; 4]),
    /// The result of a function that has no stated accuracy, and must only be recognisable.
    Near(Format),
}

/// How a float came about, which decides what fast-math flags on its user allow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Trace {
    #[default]
    Fresh,
    /// From small whole numbers alone, which come out alike in any order.
    Whole,
    /// By an approximate intrinsic, which a division may be merged into.
    Approximate,
    Computed,
    Quotient,
    /// A product that was rounded, with its factors, which a sum may take in its place.
    Product([u64; 2]),
    /// One whose factors are not known.
    RoundedProduct,
}

/// The share by which a result that is only near may be off. It is several units of bfloat, the coarsest format.
const NEARNESS: f64 = 1.0 / 32.0;

pub fn mask(width: u32) -> u128 {
    !u128::MAX.unbounded_shl(width)
}

pub fn signed(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)) as i128 >> (128 - width)
}

impl Scalar {
    pub fn exact(bits: impl Into<u128>) -> Scalar {
        Scalar { bits: bits.into(), ..Scalar::default() }
    }

    /// A value of which nothing can be relied on.
    pub fn any(bits: u128, width: u32) -> Scalar {
        Scalar { bits, open: mask(width), ..Scalar::default() }
    }

    pub fn poison(bits: u128, width: u32) -> Scalar {
        Scalar { leeway: Leeway::Poison, ..Scalar::any(bits, width) }
    }

    /// A pointer of which only the alignment is the same under every compiler.
    pub fn address(bits: u64, alignment: u64, width: u32) -> Scalar {
        let open = mask(width) & !u128::from(alignment - 1);
        Scalar { bits: bits.into(), open, leeway: Leeway::Address, trace: Trace::Fresh }
    }

    /// One of some floats, of which this execution takes the first.
    pub fn either(format: Format, choices: &[u64]) -> Scalar {
        let (mut distinct, mut count) = ([choices[0]; 4], 0);
        for choice in choices.iter().map(|&own| if format.is_nan(own) { format.canonical_nan() } else { own }) {
            match count {
                _ if distinct[..count].contains(&choice) => {}
                4 => return Scalar::any(distinct[0].into(), format.bits()),
                _ => {
                    distinct[count..].fill(choice);
                    count += 1;
                }
            }
        }
        let varying = |&own: &u64| if format.is_nan(own) { mask(format.bits()) } else { (own ^ distinct[0]).into() };
        match distinct.iter().map(varying).fold(0, |all, own| all | own) {
            0 => Scalar::exact(distinct[0]),
            open => {
                Scalar { bits: distinct[0].into(), open, leeway: Leeway::Either(format, distinct), trace: Trace::Fresh }
            }
        }
    }

    pub fn is_poison(self) -> bool {
        self.leeway == Leeway::Poison
    }

    pub fn known(self) -> Option<u128> {
        (self.open == 0).then_some(self.bits)
    }

    /// Its bits, if they are good for reaching memory.
    pub fn pointer(self) -> Option<u64> {
        (self.open == 0 || self.leeway == Leeway::Address).then_some(self.bits as u64)
    }

    /// The result of an operation that is known only if all its operands are.
    pub fn from_all(bits: u128, width: u32, operands: &[Scalar]) -> Scalar {
        match operands {
            _ if operands.iter().any(|own| own.is_poison()) => Scalar::poison(bits, width),
            _ if operands.iter().any(|own| own.open != 0) => Scalar::any(bits, width),
            _ => Scalar::exact(bits),
        }
    }

    /// The result of an operation that only moves bits, and so moves the open ones alike.
    pub fn moved(self, width: u32, movement: impl Fn(u128) -> u128) -> Scalar {
        let bits = movement(self.bits) & mask(width);
        match self.leeway {
            Leeway::Poison => Scalar::poison(bits, width),
            _ => Scalar { bits, open: movement(self.open) & mask(width), ..Scalar::default() },
        }
    }

    pub fn poisoned_if(self, is_broken: bool, width: u32) -> Scalar {
        if is_broken { Scalar::poison(self.bits, width) } else { self }
    }

    /// Whether a correct compiler may give these bits in its place.
    pub fn allows(self, actual: u128) -> bool {
        match self.leeway {
            Leeway::Either(format, choices) => choices
                .iter()
                .any(|&own| u128::from(own) == actual || format.is_nan(own) && format.is_nan(actual as u64)),
            Leeway::Near(format) => {
                let (expected, actual) = (widen(format, self.bits as u64), widen(format, actual as u64));
                (expected - actual).abs() <= NEARNESS * expected.abs().max(NEARNESS)
            }
            _ => (self.bits ^ actual) & !self.open == 0,
        }
    }
}
