//! Between a call's values and the registers of the PTX that it stands for.

use super::{
    Lane,
    integer::regroup,
    memory::Pointer,
    program::{Action, Step},
    pure::Computation,
    scalar::{Leeway, Scalar, Trace},
};
use crate::{
    Value,
    meanings::{Domain, Meaning},
};
use nvconform_isa::Fault;
use nvconform_ptx::Fragments;

impl Lane<'_, '_> {
    fn fragments(&self) -> &Fragments {
        self.program.fragments.as_ref().expect("a program that enters fragments has linked them")
    }

    pub fn enter_fragment(&mut self, own: &Computation, fragment: usize, meaning: &Meaning) -> Result<u32, Fault> {
        for &(argument, domain) in &meaning.domains {
            if let Domain::Aligned(alignment) = domain {
                self.reach(Pointer { alignment, ..own.pointer(argument) }, 0, false)?;
            }
        }
        let fragments = self.program.fragments.as_ref().expect("a program that enters fragments has linked them");
        (self.thread.has_lent_address, self.thread.has_lent_open) = (false, false);
        for (register, binding) in meaning.registers.iter().enumerate() {
            let value = binding.argument.map_or(Scalar::any(0, binding.bits), |argument| {
                let width = own.layout.leaves(own.type_of(argument))[binding.leaves.start].bits;
                regroup(&own.operands[argument][binding.leaves.clone()], (width, binding.bits), 1)[0]
            });
            let is_address = value.leeway == Leeway::Address;
            self.thread.has_lent_address |= is_address;
            self.thread.has_lent_open |= binding.argument.is_some() && value.open != 0 && !is_address;
            self.guest.write(
                fragments,
                (fragment, register),
                self.threads,
                [value.bits, if is_address { 0 } else { value.open }],
            );
        }
        self.notes.has_lent_address |= self.thread.has_lent_address;
        Ok(fragments.entry(fragment))
    }

    /// `step` is the one that follows the step which entered the fragment.
    pub fn resume_from_fragment(&mut self, step: &Step, fragment: usize) -> Result<(), Fault> {
        let Action::Enter(_, meaning) = &self.program.step(self.pc - 1).action else {
            unreachable!("the two steps come together")
        };
        let (call, leaves) = (step.instruction, self.program.layout.leaves(&step.instruction.ty));
        // Inline PTX reaches the same emulator on both sides, so what the ISA leaves open in it comes out alike.
        let is_inline = call.operands.last().is_some_and(|callee| matches!(callee.value, Value::Assembly(_)));
        let is_unspecified = self.guest.was_unspecified(self.fragments(), fragment, is_inline);
        let mut result: Vec<_> = leaves.iter().map(|leaf| Scalar::any(0, leaf.bits)).collect();
        for (register, binding) in
            meaning.registers.iter().enumerate().filter(|(_, binding)| binding.argument.is_none())
        {
            let [bits, open] = self.guest.read(self.fragments(), (fragment, register), self.threads);
            let parts = regroup(
                &[Scalar { open, ..Scalar::exact(bits) }],
                (binding.bits, leaves[binding.leaves.start].bits),
                binding.leaves.len(),
            );
            result[binding.leaves.clone()].copy_from_slice(&parts);
        }
        for (value, leaf) in result.iter_mut().zip(&leaves) {
            *value = match leaf.ty.format() {
                // The PTX core only samples what undefined bits may do, which is not enough to call a result exact.
                _ if is_unspecified || self.thread.has_lent_open => Scalar::any(value.bits, leaf.bits),
                _ if self.thread.has_lent_address && leaf.ty.address_space().is_some() => {
                    Scalar::address(value.bits as u64, 1, leaf.bits)
                }
                // LLVM may fold an intrinsic, or turn it into an instruction of its own, with any NaN.
                Some(format) if value.open == 0 && !is_inline => Scalar::either(format, &[value.bits as u64]),
                None if self.thread.has_lent_address => Scalar::any(value.bits, leaf.bits),
                _ => *value,
            };
        }
        if call.callee().is_some_and(|name| name.contains(".approx")) {
            result.iter_mut().for_each(|value| value.trace = Trace::Approximate);
        }
        self.finish(step, result)
    }
}
