//! The arithmetic of reductions.

use crate::{Assumption, Element, Element::*, Reading, named};
use nvconform_numerics::float::{Extremum, Format, Operation, host};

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
            Reduction::Add | Reduction::Min | Reduction::Max if element.is_float() => {
                // A constant format lets each arm be compiled down to that format's few operations.
                match element.format() {
                    Format::F16 => self.apply_float(element, Format::F16, [old, new], reading),
                    Format::Bf16 => self.apply_float(element, Format::Bf16, [old, new], reading),
                    Format::F64 => self.apply_float(element, Format::F64, [old, new], reading),
                    _ => self.apply_float(element, Format::F32, [old, new], reading),
                }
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

    #[inline(always)]
    fn apply_float(self, element: Element, format: Format, [old, new]: [u64; 2], reading: &mut Reading) -> u64 {
        if self == Reduction::Add {
            return float_add(element, format, [old, new], reading);
        }
        if reading.takes_rival_if(format.is_nan(old) || format.is_nan(new), Assumption::ExtremeNan) {
            return if format.is_nan(old) { old } else { new };
        }
        if reading.takes_rival_if(old != new && old | new == format.sign_bit(), Assumption::ExtremeZero) {
            return old;
        }
        Extremum { max: self == Reduction::Max, ..Extremum::default() }.apply(format, old, new)
    }
}

#[inline(always)]
fn float_add(element: Element, format: Format, [old, new]: [u64; 2], reading: &mut Reading) -> u64 {
    let round = reading.takes_rival_if(element.is_tf32(), Assumption::AddTf32);
    // A subnormal sum is exact, so it makes no difference that it is flushed after rounding.
    let mut flush = |value: u64| {
        let subnormal = format == Format::F32 && format.is_subnormal(value);
        format.read(value, element.is_ftz() != reading.takes_rival_if(subnormal, Assumption::AddSubnormal))
    };
    let (a, b) = (flush(old), flush(new));
    let sum = flush(match format {
        Format::F64 => host::double::arithmetic(Operation::Add, [a, b, 0]),
        Format::F32 => host::single::arithmetic(Operation::Add, [a as u32, b as u32, 0]).into(),
        _ => host::widened_arithmetic(Operation::Add, format, false, [a, b, 0]),
    });
    if !format.is_nan(sum) {
        return if round { crate::transfer::round_to_tf32(sum as u32).into() } else { sum };
    }
    let payload = [a, b].into_iter().find(|&operand| format.is_nan(operand));
    match reading.takes_rival(Assumption::AddNan) {
        true => payload.unwrap_or(format.infinity()) | format.quiet_bit(),
        false => format.canonical_nan(),
    }
}
