//! The correctly rounded operations: on f32 and f64, on halves, in mixed precision, and on the alternate formats
//! (ISA 9.7.3 to 9.7.6).

use super::{
    Decoder, IEEE_ROUNDINGS,
    types::{BF16, BF16X2, F16, F16X2, F32, F32X2, F64, FloatType},
};
use crate::{Looseness, lane::Lane, program::Op};
use nvconform_numerics::float::{
    Arithmetic, Conversion, Format, Mode, Number,
    Operation::{self, Add, Div, Fma, FmaOutOfBounds, Mul, Rcp, Sqrt, Sub},
    Rounding,
};

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn float_arithmetic(&mut self, operation: Operation) -> Option<Op> {
        let types: Vec<_> = std::iter::from_fn(|| self.float_type()).collect();
        match (operation, &types[..]) {
            (_, &[ty]) => self.uniform_arithmetic(operation, ty),
            (Add | Sub, &[F32, a @ (F16 | BF16)]) => self.widening_arithmetic(operation, F32, &[a, F32]),
            (Fma, &[F32, a @ (F16 | BF16)]) => self.widening_arithmetic(operation, F32, &[a, a, F32]),
            (Add | Sub, [F32X2, F16X2 | BF16X2, F32X2]) | (Fma, [F32X2, F16X2 | BF16X2, F32X2, F32X2]) => {
                self.widening_arithmetic(operation, F32X2, &types[1..])
            }
            (Add | Sub | Mul, &[d @ (F16X2 | BF16X2), F32X2, F32X2]) => self.narrowing_arithmetic(operation, d),
            (Mul, &[d @ F16X2, F16X2, c @ BF16X2] | &[d @ BF16X2, BF16X2, c @ F16X2]) => self.product_of_halves(d, c),
            (Add | Sub, &[d, a]) => self.alternate_arithmetic(operation, d, &[a, d]),
            (Mul, &[d, a, b]) => self.alternate_arithmetic(operation, d, &[a, b]),
            (Fma, &[d, a, b]) => self.alternate_arithmetic(operation, d, &[a, b, d]),
            _ => None,
        }
    }

    /// `mad` is an older name of `fma` on f32 and f64.
    pub(super) fn float_mad(&mut self) -> Option<Op> {
        let ty = self.float_type().filter(|&ty| matches!(ty, F32 | F64))?;
        self.uniform_arithmetic(Fma, ty)
    }

    /// Only `add`, `sub` and `mul` may leave their rounding out. ptxas may then fuse them, which we never do.
    fn rounding_of(&mut self, operation: Operation, allowed: &[Rounding]) -> Option<Rounding> {
        self.rounding(allowed).or(matches!(operation, Add | Sub | Mul).then_some(Rounding::NearestEven))
    }

    /// The forms whose operands have the type of the result.
    fn uniform_arithmetic(&mut self, operation: Operation, ty: FloatType) -> Option<Op> {
        let is_basic = !matches!(operation, Div | Rcp | Sqrt);
        let roundings = match ty {
            F32 | F64 => &IEEE_ROUNDINGS[..],
            F32X2 if is_basic => &IEEE_ROUNDINGS,
            F16 | F16X2 | BF16 | BF16X2 if is_basic => &[Rounding::NearestEven],
            _ => return None,
        };
        // ptxas takes two qualifiers that the ISA does not have here, and emits the same code as without them.
        let is_directed_bf16 = operation == Fma
            && ty.format == Format::Bf16
            && self.rounding(&[Rounding::TowardZero, Rounding::Down, Rounding::Up]).is_some();
        if is_directed_bf16 || self.has_if(operation == Rcp && ty == F64, "ftz") {
            self.mark(Looseness::Unspecified);
        }
        let is_half_fma = operation == Fma && ty.is_half();
        let operation = if self.has_if(is_half_fma, "oob") { FmaOutOfBounds } else { operation };
        let mode = Mode {
            rounding: if is_directed_bf16 { Rounding::NearestEven } else { self.rounding_of(operation, roundings)? },
            flush: self.has_if(ty.can_flush() && operation != FmaOutOfBounds, "ftz"),
            clamp: self.clamp(is_basic && matches!(ty, F32 | F16 | F16X2), is_half_fma),
            ..Mode::default()
        };
        self.rounded(operation, mode, ty, &[ty; 3][..operation.operands()])
    }

    /// From halves and f32 to f32.
    fn widening_arithmetic(&mut self, operation: Operation, result: FloatType, operands: &[FloatType]) -> Option<Op> {
        let rounding = self.rounding_of(operation, &IEEE_ROUNDINGS)?;
        let mode = Mode { clamp: self.clamp(result == F32, false), ..rounding.into() };
        self.rounded(operation, mode, result, operands)
    }

    /// From pairs of f32 to a pair of halves. The ISA does not say what the `.ftz` of the f16 form flushes. It is
    /// inferred to be the operands and the result, as in every other arithmetic instruction.
    fn narrowing_arithmetic(&mut self, operation: Operation, result: FloatType) -> Option<Op> {
        let flush = result == F16X2;
        self.require(if flush { &["rz", "ftz"] } else { &["rz"] })?;
        self.rounded(operation, Mode { flush, ..Rounding::TowardZero.into() }, result, &[F32X2; 2])
    }

    /// An f16 times a bf16. The ISA converts the second factor to the type of the first, and does not say how that
    /// rounds, so the result is only certain if the conversion is exact.
    fn product_of_halves(&mut self, result: FloatType, other: FloatType) -> Option<Op> {
        let (d, [a, c]) = (self.output(result.bits())?, self.float_inputs(&[result, other])?);
        let convert = |to: FloatType, from: FloatType, bits| {
            Conversion::new(Number::Float(to.format), Number::Float(from.format), Mode::default()).apply(bits, 0)
        };
        let factor = move |lane: Lane, index| other.format.read(other.element(lane.u64(c), index), false);
        let is_exact =
            move |bits| other.format.is_nan(bits) || convert(other, result, convert(result, other, bits)) == bits;
        self.mark_unspecified_if(move |lane| (0..2).any(|index| !is_exact(factor(lane, index))));
        let product = Arithmetic::new(Mul, result.format, Mode::default());
        self.compute_rare(&[d], move |lane| {
            result.packing.pack(|index| {
                product.apply([result.element(lane.u64(a), index), convert(result, other, factor(lane, index)), 0])
            })
        })
    }

    /// On four values of 8 bits or fewer.
    fn alternate_arithmetic(&mut self, operation: Operation, result: FloatType, operands: &[FloatType]) -> Option<Op> {
        let is_fp8 = matches!(result.format, Format::E4m3 | Format::E5m2);
        if !is_fp8 || operands.iter().chain([&result]).any(|ty| ty.packing.count != 4) {
            return None;
        }
        let rounding = self.rounding(&[Rounding::NearestEven]).unwrap_or_default();
        let mode = Mode { finite: self.has("satfinite"), ..rounding.into() };
        self.rounded(operation, mode, result, operands)
    }

    /// Takes the operands, and computes each element of the result from the same element of each of them.
    fn rounded(&mut self, operation: Operation, mode: Mode, result: FloatType, operands: &[FloatType]) -> Option<Op> {
        let (d, inputs) = (self.output(result.bits())?, self.float_inputs(operands)?);
        let types: [_; 3] = std::array::from_fn(|operand| operands.get(operand).copied().unwrap_or(result));
        let arithmetic = Arithmetic { operation, result: result.format, operands: types.map(|ty| ty.format), mode };
        self.host_arithmetic(arithmetic, result, d, inputs).or_else(|| {
            self.compute_rare(&[d], move |lane| {
                result.packing.pack(|index| {
                    arithmetic.apply([0, 1, 2].map(|operand| types[operand].element(lane.u64(inputs[operand]), index)))
                })
            })
        })
    }
}
