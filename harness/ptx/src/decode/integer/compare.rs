//! Comparing integers, and choosing by the sign of one (ISA 9.7.7).

use super::{
    Decoder,
    function::value,
    types::{IntegerType, for_types},
};
use crate::{
    decode::boolean::BooleanOp,
    lane::{Lane, SINK},
    program::Op,
};
use nvconform_numerics::integer::{Comparison, Int, set, slct};

/// The comparisons of all signed and unsigned types.
pub const COMPARISONS: [(&str, Comparison); 6] = [
    ("eq", Comparison::Equal),
    ("ne", Comparison::NotEqual),
    ("lt", Comparison::Less),
    ("le", Comparison::LessOrEqual),
    ("gt", Comparison::Greater),
    ("ge", Comparison::GreaterOrEqual),
];

/// The other names that only the unsigned types have.
const UNSIGNED_COMPARISONS: [(&str, Comparison); 4] = [
    ("lo", Comparison::Less),
    ("ls", Comparison::LessOrEqual),
    ("hi", Comparison::Greater),
    ("hs", Comparison::GreaterOrEqual),
];

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn integer_comparison(&mut self, opcode: &str) -> Option<Op> {
        let first = self.integer_type()?;
        if opcode == "set" && first.is_packed() {
            let comparison = self.comparison_of(first)?;
            return for_types!(first, packed, T => self.elementwise(move |a: T, b| set(comparison, a, b)));
        }
        let ty = match (opcode, first) {
            ("setp", _) => first,
            (_, IntegerType::U32 | IntegerType::S32) => self.integer_type()?,
            _ => return None,
        };
        let comparison = self.comparison_of(ty)?;
        for_types!(ty, scalars, T => match opcode {
            "setp" => self.integer_setp::<T>(comparison),
            _ => self.integer_set::<T>(comparison),
        })
    }

    /// Takes a comparison that this type has.
    fn comparison_of(&mut self, ty: IntegerType) -> Option<Comparison> {
        match self.choose(&COMPARISONS) {
            equality @ Some(Comparison::Equal | Comparison::NotEqual) => equality,
            _ if ty.is_untyped() => None,
            None if !ty.element().is_signed() => self.choose(&UNSIGNED_COMPARISONS),
            order => order,
        }
    }

    /// Takes `a` and `b`, and returns whether the comparison holds for them in a lane.
    fn compared<T: Int>(&mut self, comparison: Comparison) -> Option<impl Fn(Lane) -> bool + Send + Sync + use<T>> {
        let (a, b) = (self.input(T::TYPE.bits)?, self.input(T::TYPE.bits)?);
        // With the answer for each order known, one loop without branches serves all the comparisons. It starts from
        // the answer for a greater `a`, and flips that where another order holds and has the other answer.
        let [if_less, if_equal, if_greater] = [-1, 0, 1].map(|difference| comparison.holds(difference, 0));
        Some(move |lane: Lane| {
            let (a, b) = (value::<T>(lane, a), value::<T>(lane, b));
            if_greater ^ (a < b) & (if_less != if_greater) ^ (a == b) & (if_equal != if_greater)
        })
    }

    /// Takes the optional `.BoolOp` and its predicate, and returns what they make of a comparison's result.
    fn combined(&mut self) -> Option<impl Fn(Lane, bool) -> bool + Send + Sync + use<>> {
        let (operation, c) = match self.first(BooleanOp::from_word) {
            Some(operation) => (operation, self.input(1)?),
            None => (BooleanOp::Or, self.constant(0, 1)),
        };
        Some(move |lane: Lane, holds| operation.apply(holds, lane.test(c)))
    }

    fn integer_setp<T: Int>(&mut self, comparison: Comparison) -> Option<Op> {
        let ([p, q], holds) = (self.output_pair(1)?, self.compared::<T>(comparison)?);
        if q.slot == SINK && self.peek().is_none() {
            return self.compute(&[p], holds);
        }
        let combined = self.combined()?;
        self.compute(&[p, q], move |lane| {
            let holds = holds(lane);
            (combined(lane, holds), combined(lane, !holds))
        })
    }

    fn integer_set<T: Int>(&mut self, comparison: Comparison) -> Option<Op> {
        let (d, holds, combined) = (self.output(32)?, self.compared::<T>(comparison)?, self.combined()?);
        self.compute_rare(&[d], move |lane| if combined(lane, holds(lane)) { u32::MAX } else { 0 })
    }

    pub(super) fn integer_slct(&mut self) -> Option<Op> {
        let ty = self.integer_type()?;
        self.require(&["s32"])?;
        for_types!(ty, scalars, T => self.rare(slct::<T>))
    }
}
