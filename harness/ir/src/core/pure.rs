//! The instructions that only compute, for the core and for constant expressions.

use super::{
    float::{Environment, Float},
    integer,
    scalar::{Leeway, Scalar, mask, signed},
};
use crate::{CLUSTER, Cast, Flag, FloatOp, GENERIC, GLOBAL, Instruction, Layout, Op, SHARED, Type, state_space};
use nvconform_isa::Fault;
use nvconform_machine::memory::Space;
use nvconform_numerics::float::{Format, Operation};
use std::ops::Range;

/// The addresses of the object that an address in an address space lies in or just after.
pub type ObjectAt<'a> = &'a dyn Fn(u32, u64) -> Option<Range<u64>>;

/// One instruction with the leaves of its operands.
#[derive(Clone, Copy)]
pub struct Computation<'a> {
    pub instruction: &'a Instruction,
    pub operands: &'a [&'a [Scalar]],
    pub layout: Layout,
    pub environment: Environment,
}

impl Computation<'_> {
    pub fn type_of(&self, operand: usize) -> &Type {
        &self.instruction.operands[operand].ty
    }

    pub fn width_of(&self, operand: usize) -> u32 {
        self.layout.bits(self.type_of(operand))
    }

    pub fn width(&self) -> u32 {
        self.layout.bits(&self.instruction.ty)
    }

    pub fn float(&self, ty: &Type) -> Float {
        let environment =
            Environment { flags: self.environment.flags.with(self.instruction.flags), ..self.environment };
        Float { format: ty.format().unwrap_or(Format::F64), environment }
    }

    /// An operand's element for one element of the result. A scalar serves for all.
    pub fn element(&self, operand: usize, index: usize) -> Scalar {
        let leaves = self.operands.get(operand).copied().unwrap_or_default();
        leaves.get(index).or(leaves.first()).copied().unwrap_or_default()
    }

    pub fn elementwise<const N: usize>(&self, compute: impl Fn([Scalar; N]) -> Scalar) -> Vec<Scalar> {
        (0..self.instruction.ty.leaf_count() as usize)
            .map(|index| compute(std::array::from_fn(|operand| self.element(operand, index))))
            .collect()
    }

    /// A value that a `select`, a `phi` or a call passes on, under the fast-math flags of that instruction alone.
    pub fn passed(&self, mut leaves: Vec<Scalar>) -> Vec<Scalar> {
        if self.instruction.flags != Default::default() {
            let plain = Computation { environment: Environment::default(), ..*self };
            let floats = leaves
                .iter_mut()
                .zip(self.layout.leaves(&self.instruction.ty))
                .filter(|(_, leaf)| leaf.ty.format().is_some());
            floats.for_each(|(value, leaf)| *value = plain.float(leaf.ty).passed(*value));
        }
        leaves
    }

    /// `objects` is `None` for a constant expression, whose bounds are checked where it is used.
    pub fn evaluate(&self, objects: Option<ObjectAt>) -> Result<Vec<Scalar>, Fault> {
        let Instruction { op, flags, ty, .. } = self.instruction;
        let (operands, width, float) = (self.operands, self.width(), self.float(self.type_of(0)));
        let member = |indices: &[u64]| {
            let (start, ty) = indices.iter().fold((0, self.type_of(0)), |(start, ty), &index| {
                (start + ty.leaves_before(index), ty.member(index).unwrap_or(ty))
            });
            start as usize..(start + ty.leaf_count()) as usize
        };
        let position = |index: Scalar| {
            index.known().filter(|&index| index < operands[0].len() as u128).map(|index| index as usize)
        };
        Ok(match op {
            &Op::Integer(op) => {
                let pairs = operands[0].iter().zip(operands[1]);
                return pairs.map(|(&a, &b)| integer::binary(op, *flags, width, [a, b])).collect();
            }
            Op::Float(FloatOp::Rem) => self.elementwise(|pair: [_; 2]| float.remainder(&pair)),
            Op::Float(op) => {
                let operation = [Operation::Add, Operation::Sub, Operation::Mul, Operation::Div][*op as usize];
                self.elementwise(|pair: [_; 2]| float.arithmetic(operation, &pair, false))
            }
            Op::Negate => self.elementwise(|own: [_; 1]| float.with_sign(&own, |is_negative, _| !is_negative)),
            &Op::CompareIntegers(predicate) => self.elementwise(|pair| {
                let result = integer::compare(predicate, *flags, self.width_of(0), pair);
                let may_meet = objects.is_some_and(|objects| self.may_meet(pair, objects));
                if may_meet && !result.is_poison() { Scalar::any(result.bits, 1) } else { result }
            }),
            &Op::CompareFloats(predicate) => self.elementwise(|pair: [_; 2]| float.compare(predicate, &pair)),
            Op::Cast(Cast::Bitcast) => {
                integer::regroup(operands[0], (self.width_of(0), width), ty.leaf_count() as usize)
            }
            &Op::Cast(cast) => self.elementwise(|[value]| self.cast(cast, value)),
            Op::Select => {
                let leaves = self.layout.leaves(ty).into_iter().enumerate();
                self.passed(
                    leaves
                        .map(|(index, leaf)| {
                            integer::select(self.element(0, index), leaf.bits, [operands[1][index], operands[2][index]])
                        })
                        .collect(),
                )
            }
            Op::Freeze => self
                .elementwise(|[value]| if value.is_poison() { Scalar { leeway: Leeway::Any, ..value } } else { value }),
            Op::Address(indexed) => {
                (0..ty.leaf_count() as usize).map(|index| self.address(indexed, index, objects)).collect()
            }
            Op::ExtractElement => {
                vec![position(operands[1][0]).map_or(Scalar::poison(0, width), |index| operands[0][index])]
            }
            Op::InsertElement => match position(operands[2][0]) {
                Some(index) => [&operands[0][..index], operands[1], &operands[0][index + 1..]].concat(),
                None => vec![Scalar::poison(0, width); operands[0].len()],
            },
            Op::Shuffle => {
                let both = [operands[0], operands[1]].concat();
                let pick = |index: &Scalar| index.known().and_then(|index| both.get(index as usize)).copied();
                operands[2].iter().map(|index| pick(index).unwrap_or(Scalar::poison(0, width))).collect()
            }
            Op::ExtractValue(indices) => operands[0][member(indices)].into(),
            Op::InsertValue(indices) => {
                [&operands[0][..member(indices).start], operands[1], &operands[0][member(indices).end..]].concat()
            }
            _ => unreachable!("`{}` does more than compute", op.word()),
        })
    }

    /// Whether two different addresses may be equal under another compiler, which may place one object right after
    /// another. Only addresses of bytes within two objects are sure to stay apart.
    fn may_meet(&self, pair: [Scalar; 2], objects: ObjectAt) -> bool {
        if pair.iter().any(|own| own.leeway != Leeway::Address) || pair[0].bits == pair[1].bits {
            return false;
        }
        let space = self.type_of(0).address_space().unwrap_or(GENERIC);
        let [a, b] = pair.map(|own| own.bits as u64);
        match (objects(space, a), objects(space, b)) {
            (Some(first), Some(second)) => first != second && (first.end == a || second.end == b),
            _ => true,
        }
    }

    fn cast(&self, cast: Cast, value: Scalar) -> Scalar {
        let (from, to, flags) = (self.width_of(0), self.width(), self.instruction.flags);
        let (source, result) = (self.float(self.type_of(0)), self.float(&self.instruction.ty));
        match cast {
            Cast::FpTrunc | Cast::FpExt => source.convert(result.format, value),
            Cast::FpToUi | Cast::FpToSi => source.to_integer(value, (to, cast == Cast::FpToSi), false, f64::trunc),
            Cast::UiToFp | Cast::SiToFp => result
                .convert_integer(value, (from, cast == Cast::SiToFp))
                .poisoned_if(flags.has(Flag::NonNegative) && (value.bits | value.open) >> (from - 1) == 1, to),
            Cast::AddressSpace => {
                let [from, to] =
                    [self.type_of(0), &self.instruction.ty].map(|ty| ty.address_space().unwrap_or(GENERIC));
                cast_pointer(value, (from, to), self.layout)
            }
            _ => integer::resize(value, flags, (from, to), cast == Cast::SExt),
        }
    }

    /// One element of a `getelementptr`.
    fn address(&self, indexed: &Type, element: usize, objects: Option<ObjectAt>) -> Scalar {
        let (base, width, flags) = (self.element(0, element), self.width(), self.instruction.flags);
        let (is_in_bounds, space) = (flags.has(Flag::InBounds), self.instruction.ty.address_space().unwrap_or(GENERIC));
        let object_at = |address: u128| objects.and_then(|objects| objects(space, address as u64));
        let (object, mut ty, mut result, mut total, mut is_broken) =
            (object_at(base.bits), indexed, base, 0i128, false);
        for operand in 1..self.operands.len() {
            let (index, own_width) = (self.element(operand, element), self.width_of(operand));
            let number = signed(integer::resize(index, Default::default(), (own_width, width), true).bits, width);
            let offset = match ty {
                _ if operand == 1 => number.wrapping_mul(self.layout.size(ty).into()),
                Type::Struct { .. } => self.layout.offset(ty, number as u64).into(),
                _ => number.wrapping_mul(self.layout.offset(ty, 1).into()),
            };
            ty = if operand == 1 { ty } else { ty.member(number as u64).unwrap_or(ty) };
            total = total.wrapping_add(offset);
            let exact = (result.bits as i128).wrapping_add(offset);
            let is_cut = |number: i128| signed(number as u128, width) != number;
            let is_plain = index.open == 0 && result.pointer().is_some();
            let wraps = exact as u128 > mask(width) || number != signed(index.bits, own_width) || !is_plain;
            let is_outside =
                object.as_ref().is_none_or(|object| !(object.start.into()..=object.end.into()).contains(&exact));
            is_broken |= index.is_poison()
                || (is_in_bounds || flags.has(Flag::Nusw)) && (wraps || is_cut(offset) || is_cut(total))
                || flags.has(Flag::Nuw) && (wraps || offset < 0)
                || is_in_bounds && objects.is_some() && number != 0 && is_outside;
            let bits = exact as u128 & mask(width);
            result = if is_plain { Scalar { bits, ..result } } else { Scalar::any(bits, width) };
        }
        // A pointer may only reach the object that it was derived from, wherever its address leads.
        let has_strayed = object.is_some() && object_at(result.bits).is_some_and(|reached| Some(reached) != object);
        result.poisoned_if(is_broken || has_strayed || base.is_poison(), width)
    }
}

/// `addrspacecast`. A pointer that does not lie in the space that it is cast to has no address there.
pub fn cast_pointer(value: Scalar, (from, to): (u32, u32), layout: Layout) -> Scalar {
    let width = layout.bits(&Type::Pointer(to));
    let (Some(source), Some(target), Some(address)) = (state_space(from), state_space(to), value.pointer()) else {
        return Scalar::poison(0, width);
    };
    let generic = address.wrapping_add(source.window());
    let (space, inner) = Space::of_generic(generic);
    // No compiler's null in a narrow space is an address of anything, and it may fold its cast to null.
    let is_valid = [GENERIC, GLOBAL].contains(&from) || (1..1 << 32).contains(&address);
    let is_in_target = match to {
        GENERIC => from != GLOBAL || space == Space::Global,
        SHARED | CLUSTER => space == Space::Cluster && (to == CLUSTER || inner >> 24 == 0),
        _ => space == target,
    };
    let bits = u128::from(if to == GENERIC { generic } else { inner }) & mask(width);
    let open = if value.open == 0 { 0 } else { mask(width) & u128::MAX << value.open.trailing_zeros() };
    Scalar { bits, open, ..value }.poisoned_if(!is_valid || !is_in_target, width)
}
