//! The video instructions (ISA 9.7.20).

use super::{Decoder, compare::COMPARISONS};
use crate::{
    lane::{Input, Output},
    program::Op,
    syntax::Operand,
};
use nvconform_numerics::{
    integer::Sign,
    video::{
        Operation,
        scalar::{Field, MultiplyAdd, Part, Scalar, Secondary, Sum},
        simd::{Combine, Simd, Source},
    },
};

/// An operand without its selector, and the selector, such as `b0` or `h32`.
fn split_selector<'a>(operand: &Operand<'a>) -> (Operand<'a>, Option<&'a str>) {
    match *operand {
        Operand::Name(name, selector) => (Operand::Name(name, None), selector),
        _ => (operand.clone(), None),
    }
}

/// The part of a register that a scalar instruction's selector names.
fn part(selector: Option<&str>) -> Option<Part> {
    match selector.map(str::as_bytes) {
        None => Some(Part::Word),
        Some(&[b'b', index @ b'0'..=b'3']) => Some(Part::Byte((index - b'0').into())),
        Some(&[b'h', index @ b'0'..=b'1']) => Some(Part::Half((index - b'0').into())),
        Some(_) => None,
    }
}

/// The indices in a selector of an instruction on `N` elements, from the last one written to the first.
fn indices<const N: usize>(selector: &str) -> Option<Vec<u32>> {
    let digits = selector.strip_prefix(if N == 2 { 'h' } else { 'b' })?;
    digits.chars().rev().map(|digit| digit.to_digit(2 * N as u32)).collect()
}

/// The elements that a destination's selector names. It must list them from the highest down.
fn mask<const N: usize>(selector: Option<&str>) -> Option<[bool; N]> {
    let Some(selector) = selector else { return Some([true; N]) };
    let indices = indices::<N>(selector)?;
    let is_valid = indices.is_sorted_by(|lower, higher| lower < higher) && *indices.last()? < N as u32;
    is_valid.then(|| std::array::from_fn(|element| indices.contains(&(element as u32))))
}

/// The qualifiers that the scalar and the SIMD instructions share.
struct Form {
    operation: Operation,
    /// The signs of `d`, `a` and `b`.
    signs: [Sign; 3],
    saturate: bool,
}

impl<'a> Decoder<'_, '_, '_, 'a> {
    pub(super) fn video(&mut self, opcode: &str) -> Option<Op> {
        if opcode == "vmad" {
            return self.vmad();
        }
        let stem = opcode.trim_end_matches(['2', '4']);
        let form = self.video_form(stem)?;
        let is_shift = matches!(form.operation, Operation::ShiftLeft(_) | Operation::ShiftRight(_));
        match &opcode[stem.len()..] {
            "" if is_shift && form.signs[2] == Sign::Signed => None,
            "" if form.operation != Operation::Average => self.scalar_video(form),
            "2" if !is_shift => self.simd_video::<2>(form),
            "4" if !is_shift => self.simd_video::<4>(form),
            _ => None,
        }
    }

    fn video_form(&mut self, stem: &str) -> Option<Form> {
        let operation = match stem {
            "vadd" => Operation::Add,
            "vsub" => Operation::Subtract,
            "vavrg" => Operation::Average,
            "vabsdiff" => Operation::AbsoluteDifference,
            "vmin" => Operation::Min,
            "vmax" => Operation::Max,
            "vshl" => Operation::ShiftLeft(self.excess()?),
            "vshr" => Operation::ShiftRight(self.excess()?),
            "vset" => Operation::Set(self.choose(&COMPARISONS)?),
            _ => return None,
        };
        // The result of a comparison is unsigned and always fits, so it has neither a type nor `.sat`.
        let (d, saturate) = match operation {
            Operation::Set(_) => (Sign::Unsigned, false),
            _ => (self.word_sign()?, self.has("sat")),
        };
        Some(Form { operation, signs: [d, self.word_sign()?, self.word_sign()?], saturate })
    }

    fn selected_output(&mut self) -> Option<(Output, Option<&'a str>)> {
        let (register, selector) = split_selector(self.operand()?);
        Some((self.write(&register, 32)?, selector))
    }

    /// Reads an operand of a scalar instruction.
    fn field(&mut self, operand: &Operand, sign: Sign) -> Option<(Input, Field)> {
        let (register, selector) = split_selector(operand);
        Some((self.read(&register, 32)?, Field { sign, part: part(selector)? }))
    }

    fn scalar_video(&mut self, Form { operation, signs, saturate }: Form) -> Option<Op> {
        let secondary = self.choose(&[("add", Secondary::Add), ("min", Secondary::Min), ("max", Secondary::Max)]);
        let (d, selector) = self.selected_output()?;
        let (a, b) = (self.operand()?, self.operand()?);
        let ((a, a_field), (b, b_field)) = (self.field(a, signs[1])?, self.field(b, signs[2])?);
        let c = match (secondary, selector) {
            (Some(_), Some(_)) => return None,
            // This form has no use for `c`, but ptxas lets it have one.
            (None, None) if self.peek().is_none() => self.constant(0, 32),
            _ => self.input(32)?,
        };
        let d_field = Field { sign: signs[0], part: part(selector)? };
        let scalar = Scalar { operation, d: d_field, a: a_field, b: b_field, saturate, secondary };
        self.compute_rare(&[d], move |lane| scalar.apply(lane.u32(a), lane.u32(b), lane.u32(c)))
    }

    /// Takes an operand of `vmad`, and says whether it is negated.
    fn negatable_field(&mut self, sign: Sign) -> Option<((Input, Field), bool)> {
        match self.operand()? {
            Operand::Negated(operand) => Some((self.field(operand, sign)?, true)),
            operand => Some((self.field(operand, sign)?, false)),
        }
    }

    fn vmad(&mut self) -> Option<Op> {
        let (d_sign, a_sign, b_sign) = (self.word_sign()?, self.word_sign()?, self.word_sign()?);
        let (saturate, scale) = (self.has("sat"), self.choose(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0));
        let d = self.output(32)?;
        let ((a, a_field), negates_a) = self.negatable_field(a_sign)?;
        let ((b, b_field), negates_b) = self.negatable_field(b_sign)?;
        let ((c, Field { part: Part::Word, .. }), negates_c) = self.negatable_field(d_sign)? else { return None };
        let sum = match (self.has("po"), negates_a != negates_b, negates_c) {
            (false, false, false) => Sum::Plain,
            (true, false, false) => Sum::PlusOne,
            (false, true, false) => Sum::NegatedProduct,
            (false, false, true) => Sum::NegatedAddend,
            _ => return None,
        };
        let vmad = MultiplyAdd { a: a_field, b: b_field, sum, scale, saturate };
        self.compute_rare(&[d], move |lane| vmad.apply(lane.u32(a), lane.u32(b), lane.u32(c)))
    }

    /// Takes an operand of a SIMD instruction. Without a selector, its elements are the `N` from index `first` on.
    fn source<const N: usize>(&mut self, sign: Sign, first: usize) -> Option<(Input, Source<N>)> {
        let (register, selector) = split_selector(self.operand()?);
        let indices = match selector {
            Some(selector) => indices::<N>(selector)?.try_into().ok()?,
            None => std::array::from_fn(|element| (first + element) as u32),
        };
        Some((self.read(&register, 32)?, Source { sign, indices }))
    }

    fn simd_video<const N: usize>(&mut self, Form { operation, signs, saturate }: Form) -> Option<Op> {
        let combine = match (saturate, self.has("add")) {
            (false, false) => Combine::Merge,
            (true, false) => Combine::SaturateAndMerge(signs[0]),
            (false, true) => Combine::Accumulate,
            (true, true) => return None,
        };
        let (d, selector) = self.selected_output()?;
        let ((a, a_source), (b, b_source)) = (self.source::<N>(signs[1], 0)?, self.source::<N>(signs[2], N)?);
        let (simd, c) = (Simd { operation, a: a_source, b: b_source, mask: mask(selector)?, combine }, self.input(32)?);
        self.compute_rare(&[d], move |lane| simd.apply(lane.u32(a), lane.u32(b), lane.u32(c)))
    }
}
