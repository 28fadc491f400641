//! The arithmetic of reductions.

use crate::{Assumption, Element, Element::*, Reading, named};
use half::{bf16, f16};

named! {
    /// In the order of LLVM's `red_op` immediate.
    pub enum Reduction {
        Add = "add",
        Min = "min",
        Max = "max",
        Inc = "inc",
        Dec = "dec",
        And = "and",
        Or = "or",
        Xor = "xor",
    }
}

impl Reduction {
    /// The map types on which a tensor reduction runs.
    pub fn tensor_elements(self) -> &'static [Element] {
        match self {
            Reduction::Add => &[U32, S32, U64, F16, Bf16, F32, F32Ftz, Tf32, Tf32Ftz],
            Reduction::Min | Reduction::Max => &[U32, S32, U64, S64, F16, Bf16],
            Reduction::Inc | Reduction::Dec => &[U32],
            Reduction::And | Reduction::Or | Reduction::Xor => &[U32, S32, U64],
        }
    }

    /// Combines each element of `source` into `destination`.
    pub fn combine(self, element: Element, destination: &mut [u8], source: &[u8], reading: &mut Reading) {
        match element.bits() {
            16 => self.combine_words::<2>(element, destination, source, reading),
            32 => self.combine_words::<4>(element, destination, source, reading),
            _ => self.combine_words::<8>(element, destination, source, reading),
        }
    }

    fn combine_words<const N: usize>(self, element: Element, into: &mut [u8], from: &[u8], reading: &mut Reading) {
        let widen = |bytes: &[u8; N]| {
            let mut word = [0; 8];
            word[..N].copy_from_slice(bytes);
            u64::from_le_bytes(word)
        };
        for (old, new) in into.as_chunks_mut::<N>().0.iter_mut().zip(from.as_chunks::<N>().0) {
            let result = self.apply(element, widen(old), widen(new), reading);
            old.copy_from_slice(&result.to_le_bytes()[..N]);
        }
    }

    /// One element. Bits of the result above the element's width are meaningless.
    #[inline]
    pub fn apply(self, element: Element, old: u64, new: u64, reading: &mut Reading) -> u64 {
        // Flipping the sign bit puts signed values in unsigned order.
        let bias = if matches!(element, S32 | S64) { element.sign_bit() } else { 0 };
        match self {
            Reduction::Add if element.is_float() => float_add(element, old, new, reading),
            Reduction::Min | Reduction::Max if element.is_float() => {
                if reading.takes_rival_if(element.is_nan(old) || element.is_nan(new), Assumption::ExtremeNan) {
                    return if element.is_nan(old) { old } else { new };
                }
                if reading.takes_rival_if(old != new && old | new == element.sign_bit(), Assumption::ExtremeZero) {
                    return old;
                }
                float_extreme(element, self == Reduction::Max, old, new)
            }
            Reduction::Add => old.wrapping_add(new),
            Reduction::Min => (old ^ bias).min(new ^ bias) ^ bias,
            Reduction::Max => (old ^ bias).max(new ^ bias) ^ bias,
            Reduction::Inc if old >= new => 0,
            Reduction::Inc => old + 1,
            Reduction::Dec if old == 0 || old > new => new,
            Reduction::Dec => old - 1,
            Reduction::And => old & new,
            Reduction::Or => old | new,
            Reduction::Xor => old ^ new,
        }
    }
}

fn float_add(element: Element, old: u64, new: u64, reading: &mut Reading) -> u64 {
    let round = reading.takes_rival_if(element.is_tf32(), Assumption::AddTf32);
    let mut flush = |value: u64| {
        let subnormal = element.bits() == 32 && element.is_subnormal(value);
        let flushes = element.is_ftz() != reading.takes_rival_if(subnormal, Assumption::AddSubnormal);
        if subnormal && flushes { value & element.sign_bit() } else { value }
    };
    let (a, b) = (flush(old), flush(new));
    // `half` adds in f32, whose 24 bits make the second rounding harmless for both 16-bit types.
    let sum = flush(match element {
        F16 => (f16::from_bits(a as u16) + f16::from_bits(b as u16)).to_bits().into(),
        Bf16 => (bf16::from_bits(a as u16) + bf16::from_bits(b as u16)).to_bits().into(),
        F64 => (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
        _ => (f32::from_bits(a as u32) + f32::from_bits(b as u32)).to_bits().into(),
    });
    if !element.is_nan(sum) {
        return if round { crate::transfer::round_to_tf32(sum as u32).into() } else { sum };
    }
    // Which NaN the host's own add gives depends on the host, so the rival takes it from the operands.
    let payload = [a, b].into_iter().find(|&operand| element.is_nan(operand));
    let quiet = element.infinity() >> 1 & !element.infinity();
    match reading.takes_rival(Assumption::AddNan) {
        true => payload.unwrap_or(element.infinity()) | quiet,
        false => element.sign_bit() - 1,
    }
}

/// PTX's `min` and `max` on the bits of two floats: a lone NaN loses, and -0 is less than +0.
pub fn float_extreme(element: Element, max: bool, a: u64, b: u64) -> u64 {
    let sign = element.sign_bit();
    let order = |value: u64| if value & sign == 0 { value as i64 } else { -1 - (value & (sign - 1)) as i64 };
    match (element.is_nan(a), element.is_nan(b)) {
        (true, true) => sign - 1,
        (true, false) => b,
        (false, true) => a,
        _ if max => std::cmp::max_by_key(a, b, |&value| order(value)),
        _ => std::cmp::min_by_key(a, b, |&value| order(value)),
    }
}
