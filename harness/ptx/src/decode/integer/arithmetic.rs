//! Sums, products, quotients and extremes (ISA 9.7.1).

use super::{
    Decoder,
    function::value,
    types::{IntegerType, for_types},
};
use crate::{Looseness, program::Op};
use nvconform_numerics::integer::{
    Half, Int, abs, add, add_sat, clmad, div, dp2a, dp4a, max, min, mul, mul_wide, mul24, neg, packed, relu, rem, sad,
    sub, sub_sat,
};

impl Decoder<'_, '_, '_, '_> {
    /// A rare form that works on each element of two words. A 32-bit type has one element.
    pub(super) fn elementwise<T: Int>(
        &mut self,
        operation: impl Fn(T, T) -> T + Copy + Send + Sync + 'static,
    ) -> Option<Op> {
        self.rare(move |a, b| packed(a, b, operation))
    }

    pub(super) fn integer_sum(&mut self, opcode: &str) -> Option<Op> {
        let ty = self.integer_type()?;
        match opcode {
            "add" if self.has("sat") => {
                for_types!(ty, [U32, S32, U8x4, U16x2, S8x4, S16x2], T => self.elementwise(add_sat::<T>))
            }
            "add" if ty.is_packed() => for_types!(ty, packed, T => self.elementwise(add::<T>)),
            "add" => for_types!(ty, integers, T => self.common(add::<T>)),
            "sub" if self.has("sat") => for_types!(ty, [S32, U8x4, S8x4], T => self.elementwise(sub_sat::<T>)),
            "sub" if ty.is_packed() => for_types!(ty, [U8x4, S8x4], T => self.elementwise(sub::<T>)),
            "sub" => for_types!(ty, integers, T => self.common(sub::<T>)),
            "sad" => for_types!(ty, integers, T => self.rare(sad::<T>)),
            "abs" => for_types!(ty, [S16, S32, S64], T => self.common(abs::<T>)),
            "neg" if ty == IntegerType::S8x4 => self.rare(|a| packed(0, a, sub::<i8>)),
            "neg" => for_types!(ty, [S16, S32, S64], T => self.common(neg::<T>)),
            _ => None,
        }
    }

    pub(super) fn integer_product(&mut self, opcode: &str) -> Option<Op> {
        let ty = self.integer_type()?;
        if self.has("wide") {
            return match ty {
                IntegerType::U16 => self.wide_product::<u16, u32>(opcode),
                IntegerType::S16 => self.wide_product::<i16, u32>(opcode),
                IntegerType::U32 => self.wide_product::<u32, u64>(opcode),
                IntegerType::S32 => self.wide_product::<i32, u64>(opcode),
                _ => None,
            };
        }
        match (opcode, self.half()?) {
            ("mul", Half::Low) => for_types!(ty, integers, T => self.common(|a: T, b| mul(Half::Low, a, b))),
            ("mul", Half::High) => for_types!(ty, integers, T => self.common(|a: T, b| mul(Half::High, a, b))),
            ("mad", Half::Low) => for_types!(ty, integers, T => self.common(|a: T, b, c| add(mul(Half::Low, a, b), c))),
            ("mad", Half::High) if self.has("sat") => {
                for_types!(ty, [S32], T => self.rare(|a: T, b, c| add_sat(mul(Half::High, a, b), c)))
            }
            ("mad", Half::High) => for_types!(ty, integers, T => self.rare(|a: T, b, c| add(mul(Half::High, a, b), c))),
            ("mul24", half) => for_types!(ty, [U32, S32], T => self.rare(move |a: T, b| mul24(half, a, b))),
            ("mad24", Half::High) if self.has("sat") => {
                for_types!(ty, [S32], T => self.rare(|a: T, b, c| add_sat(mul24(Half::High, a, b), c)))
            }
            ("mad24", half) => for_types!(ty, [U32, S32], T => self.rare(move |a: T, b, c| add(mul24(half, a, b), c))),
            ("clmad", half) if matches!(ty, IntegerType::U64 | IntegerType::S64) => {
                // ptxas takes `.s64`, to which the ISA gives no meaning.
                if ty == IntegerType::S64 {
                    self.mark(Looseness::Unspecified);
                }
                self.rare(move |a, b, c| clmad(half, a, b, c))
            }
            _ => None,
        }
    }

    fn wide_product<T: Int, Wide: Int>(&mut self, opcode: &str) -> Option<Op> {
        let (narrow, wide) = (T::TYPE.bits, Wide::TYPE.bits);
        let (d, a, b) = (self.output(wide)?, self.input(narrow)?, self.input(narrow)?);
        let c = match opcode {
            "mul" => self.constant(0, wide),
            "mad" => self.input(wide)?,
            _ => return None,
        };
        self.compute_common(d, move |lane| {
            add::<Wide>(mul_wide::<T, _>(value(lane, a), value(lane, b)), value(lane, c))
        })
    }

    pub(super) fn dot_product(&mut self, opcode: &str) -> Option<Op> {
        let signs = [self.word_sign()?, self.word_sign()?];
        if opcode == "dp4a" {
            return self.rare(move |a, b, c| dp4a(signs, a, b, c));
        }
        let half = self.half()?;
        self.rare(move |a, b, c| dp2a(half, signs, a, b, c))
    }

    pub(super) fn integer_division(&mut self, opcode: &str) -> Option<Op> {
        let ty = self.integer_type()?;
        match opcode {
            "div" => for_types!(ty, integers, T => self.partly_specified(div::<T>)),
            _ => for_types!(ty, integers, T => self.partly_specified(rem::<T>)),
        }
    }

    pub(super) fn integer_extremum(&mut self, opcode: &str) -> Option<Op> {
        let (ty, is_max) = (self.integer_type()?, opcode == "max");
        if self.has("relu") {
            for_types!(ty, [S32, S8x4, S16x2], T => self.elementwise(move |a: T, b| relu(extremum(is_max, a, b))))
        } else if ty.is_packed() {
            for_types!(ty, packed, T => self.elementwise(move |a: T, b| extremum(is_max, a, b)))
        } else if is_max {
            for_types!(ty, integers, T => self.common(max::<T>))
        } else {
            for_types!(ty, integers, T => self.common(min::<T>))
        }
    }
}

fn extremum<T: Int>(is_max: bool, a: T, b: T) -> T {
    if is_max { max(a, b) } else { min(a, b) }
}
