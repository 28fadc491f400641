//! Comparison and selection, where the operands or the result are floats (ISA 9.7.7 and 9.7.8), and `testp`.

use super::{
    Decoder,
    types::{BF16, BF16X2, F16, F16X2, F32, F64, FloatType},
};
use crate::{
    decode::boolean::BooleanOp,
    lane::{Input, Lane, Output, SINK},
    program::Op,
    syntax::Type,
};
use nvconform_numerics::{
    float::{Comparison, Format, Property},
    integer::{self, Sign},
};

/// A type that can be compared, or that can take the answer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Float(FloatType),
    Integer(integer::Type),
    /// A `.b` type, which is only equal or not.
    Bits(u32),
}

impl Kind {
    fn from_word(word: &str) -> Option<Kind> {
        let Type { bits, is_signed, is_float } = Type::from_word(word).filter(|ty| (16..=64).contains(&ty.bits))?;
        Some(match (is_float, is_signed) {
            (true, _) => Kind::Float(FloatType::from_word(word)?),
            _ if word.starts_with('b') => Kind::Bits(bits),
            (_, true) => Kind::Integer(integer::Type::new(Sign::Signed, bits)),
            (_, false) => Kind::Integer(integer::Type::new(Sign::Unsigned, bits)),
        })
    }

    fn bits(self) -> u32 {
        match self {
            Kind::Float(ty) => ty.bits(),
            Kind::Integer(integer::Type { bits, .. }) | Kind::Bits(bits) => bits,
        }
    }

    fn is_pair(self) -> bool {
        matches!(self, Kind::Float(F16X2 | BF16X2))
    }

    /// The comparison that a qualifier names, if values of this type have it.
    fn comparison(self, word: &str) -> Option<Comparison> {
        let is_unsigned = matches!(self, Kind::Integer(ty) if !ty.is_signed());
        let ordered = |word: &str| match (word, self) {
            ("eq", _) => Some(Comparison::EQUAL),
            ("ne", _) => Some(Comparison::NOT_EQUAL),
            (_, Kind::Bits(_)) => None,
            ("lt", _) => Some(Comparison::LESS),
            ("le", _) => Some(Comparison::LESS_OR_EQUAL),
            ("gt", _) => Some(Comparison::GREATER),
            ("ge", _) => Some(Comparison::GREATER_OR_EQUAL),
            _ => None,
        };
        match (word, self) {
            ("lo", _) if is_unsigned => ordered("lt"),
            ("ls", _) if is_unsigned => ordered("le"),
            ("hi", _) if is_unsigned => ordered("gt"),
            ("hs", _) if is_unsigned => ordered("ge"),
            ("num", Kind::Float(_)) => Some(Comparison::NUMBERS),
            ("nan", Kind::Float(_)) => Some(Comparison::NAN),
            (_, Kind::Float(_)) if let Some(word) = word.strip_suffix('u') => {
                ordered(word).map(Comparison::or_unordered)
            }
            _ => ordered(word),
        }
    }
}

/// What `set` and `setp` have in common: `a CmpOp b`, perhaps followed by `BoolOp c`.
#[derive(Clone, Copy)]
struct Condition {
    kind: Kind,
    comparison: Comparison,
    flush: bool,
    operands: [Input; 2],
    then: Option<(BooleanOp, Input)>,
}

impl Condition {
    /// Compares one element of each operand.
    fn compare(&self, lane: Lane, index: u32) -> bool {
        let [a, b] = self.operands.map(|operand| lane.u64(operand));
        match self.kind {
            Kind::Float(ty) => self.comparison.holds(ty.format, self.flush, ty.element(a, index), ty.element(b, index)),
            Kind::Integer(ty) => self.comparison.answer(ty.value(a), ty.value(b)),
            Kind::Bits(_) => self.comparison.answer(a, b),
        }
    }

    fn combine(&self, lane: Lane, answer: bool) -> bool {
        self.then.map_or(answer, |(operation, c)| operation.apply(answer, lane.test(c)))
    }

    fn holds(&self, lane: Lane, index: u32) -> bool {
        self.combine(lane, self.compare(lane, index))
    }
}

impl Decoder<'_, '_, '_, '_> {
    fn condition(&mut self, kind: Kind, can_flush: bool) -> Option<Condition> {
        let (comparison, flush) = (self.first(|word| kind.comparison(word))?, self.has_if(can_flush, "ftz"));
        let operands = [self.input(kind.bits())?, self.input(kind.bits())?];
        let operation = self.first(BooleanOp::from_word);
        let then = operation.zip(self.input_if(operation.is_some(), 1)?);
        Some(Condition { kind, comparison, flush, operands, then })
    }

    pub(super) fn float_setp(&mut self) -> Option<Op> {
        let ty = self.float_type().filter(|ty| ty.is_comparable())?;
        let [p, q] = match ty {
            F16 | BF16 => [self.output(1)?, Output { slot: SINK, bits: 1 }],
            _ => self.output_pair(1)?,
        };
        let condition = self.condition(Kind::Float(ty), ty.can_flush())?;
        if let Condition { comparison, flush, operands, then: None, .. } = condition
            && q.slot == SINK
            && let Some(op) = self.host_comparison(comparison, ty, flush, p, operands)
        {
            return Some(op);
        }
        self.compute(&[p, q], move |lane| {
            // The second predicate answers for the upper half of a pair, and otherwise for the opposite comparison.
            let first = condition.compare(lane, 0);
            let second = if condition.kind.is_pair() { condition.compare(lane, 1) } else { !first };
            (condition.combine(lane, first), condition.combine(lane, second))
        })
    }

    pub(super) fn float_set(&mut self) -> Option<Op> {
        use Kind::{Bits, Float, Integer};
        let (result, kind) = (self.first(Kind::from_word)?, self.first(Kind::from_word)?);
        let is_legal = match (result, kind) {
            (Float(F16X2 | BF16X2), _) | (Float(_), Float(BF16)) => result == kind,
            (Float(F16 | BF16), Float(F16)) => true,
            (Float(F16 | BF16 | F32), Float(F32 | F64) | Integer(_) | Bits(_)) => true,
            (Integer(ty), Float(F16 | BF16)) => ty.bits <= 32,
            (Integer(ty), Float(_)) => ty.bits == 32,
            _ => false,
        };
        let d = self.output(result.bits()).filter(|_| is_legal)?;
        let can_flush = matches!(kind, Float(ty) if ty.can_flush()) && result != Float(BF16);
        let condition = self.condition(kind, can_flush)?;
        let truth = match result {
            Float(ty) => ty.format.one(),
            _ if kind.is_pair() => u16::MAX.into(),
            _ => u64::MAX,
        };
        self.compute_rare(&[d], move |lane| {
            let answer = |index| if condition.holds(lane, index) { truth } else { 0 };
            if kind.is_pair() { F16X2.packing.pack(answer) } else { answer(0) }
        })
    }

    pub(super) fn float_slct(&mut self) -> Option<Op> {
        let result = self.first(Kind::from_word).filter(|kind| !matches!(kind, Kind::Float(ty) if ty.is_half()))?;
        let is_float = self.choose(&[("f32", true), ("s32", false)])?;
        let (bits, flush) = (result.bits(), self.has_if(is_float, "ftz"));
        let (d, a, b, c) = (self.output(bits)?, self.input(bits)?, self.input(bits)?, self.input(32)?);
        self.compute_rare(&[d], move |lane| match is_float {
            true => {
                lane.u64(if Comparison::GREATER_OR_EQUAL.holds(Format::F32, flush, lane.u64(c), 0) { a } else { b })
            }
            false => integer::slct(lane.u64(a), lane.u64(b), lane.u32(c) as i32),
        })
    }

    pub(super) fn testp(&mut self) -> Option<Op> {
        let property = self.choose(&[
            ("finite", Property::Finite),
            ("infinite", Property::Infinite),
            ("number", Property::Number),
            ("notanumber", Property::NotANumber),
            ("normal", Property::Normal),
            ("subnormal", Property::Subnormal),
        ])?;
        let ty = self.float_type().filter(|&ty| matches!(ty, F32 | F64))?;
        let (p, a) = (self.output(1)?, self.input(ty.bits())?);
        self.compute_rare(&[p], move |lane| property.holds(ty.format, lane.u64(a)))
    }
}
