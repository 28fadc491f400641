//! The `.approx` and `.full` instructions (ISA 9.7.3 and 9.7.4).

use super::{
    Decoder,
    types::{BF16, BF16X2, F16, F16X2, F32, F64},
};
use crate::{Looseness, program::Op};
use nvconform_numerics::float::{Approximation, Format, Function};

impl Decoder<'_, '_, '_, '_> {
    /// The function that an instruction approximates, if its qualifiers say that it approximates one.
    pub(super) fn approximated(&mut self, opcode: &str) -> Option<Function> {
        match Function::from_opcode(opcode)? {
            Function::Div if self.has("full") => Some(Function::DivFull),
            function => self.has("approx").then_some(function),
        }
    }

    pub(super) fn approximation(&mut self, function: Function) -> Option<Op> {
        let (ty, flush) = (self.float_type()?, self.has("ftz"));
        let format = match (function, ty, flush) {
            (Function::Tanh, _, true) => return None,
            (_, F32, _)
            | (Function::Tanh, F16 | F16X2 | BF16 | BF16X2, _)
            | (Function::Ex2, F16 | F16X2, false)
            | (Function::Ex2, BF16 | BF16X2, true)
            | (Function::Rsqrt, F64, false) => ty.format,
            (Function::Rcp | Function::Rsqrt, F64, true) => Format::F64Upper,
            _ => return None,
        };
        let count = if matches!(function, Function::Div | Function::DivFull) { 2 } else { 1 };
        let (d, inputs) = (self.output(ty.bits())?, self.float_inputs(&[ty; 2][..count])?);
        let approximation = Approximation { function, format, flush };
        self.mark(Looseness::Approximate(approximation, ty.packing));
        self.compute_rare(&[d], move |lane| {
            ty.packing.pack(|index| approximation.apply(inputs.map(|input| ty.element(lane.u64(input), index))))
        })
    }
}
