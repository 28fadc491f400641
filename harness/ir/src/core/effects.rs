//! The instructions and the generic intrinsics that reach memory or order it.

use super::{
    Lane,
    integer::{compare, select},
    intrinsics::Pairing,
    memory::Pointer,
    program::Builtin,
    pure::Computation,
    scalar::{Scalar, mask},
};
use crate::{
    Access, Atomicity, Flag, GENERIC, Instruction, IntegerOp, IntegerPredicate, Modification, Op, Ordering, Type,
};
use nvconform_isa::{Fault, Named};
use nvconform_machine::{
    Byte, ByteAccess, Request, Stop,
    request::{self, Fence, Scope, Semantics, Strength},
};

pub const PLAIN: (Strength, bool) = (Strength::Weak, false);

impl Atomicity {
    /// Its ordering, and whether a compiler owes it to any other thread.
    fn promise(&self) -> Result<(request::Ordering, bool), Stop> {
        let scope = match &*self.scope {
            "" => Scope::Sys,
            "device" => Scope::Gpu,
            "cluster" => Scope::Cluster,
            "block" | "singlethread" => Scope::Cta,
            _ => return Err(Stop::Unknown("a syncscope that NVPTX does not have")),
        };
        let semantics = match self.ordering {
            Ordering::Unordered | Ordering::Monotonic => Semantics::Relaxed,
            Ordering::Acquire => Semantics::Acquire,
            Ordering::Release => Semantics::Release,
            Ordering::AcquireRelease => Semantics::AcquireRelease,
            Ordering::Sequential => Semantics::Sequential,
        };
        Ok((
            request::Ordering { semantics, scope },
            self.ordering != Ordering::Unordered && *self.scope != *"singlethread",
        ))
    }
}

/// The strength of an access, and whether it must be kept.
fn manner(instruction: &Instruction, atomicity: Option<&Atomicity>) -> Result<(Strength, bool), Stop> {
    Ok(match atomicity.map(Atomicity::promise).transpose()? {
        Some((ordering, is_owed)) => (Strength::Ordered(ordering), is_owed),
        None if instruction.flags.has(Flag::Volatile) => (Strength::Volatile, true),
        None if instruction.metadata.iter().any(|(kind, _)| **kind == *"invariant.load") => (Strength::ReadOnly, false),
        None => PLAIN,
    })
}

fn known(value: Scalar) -> Result<u64, Fault> {
    value
        .known()
        .and_then(|bits| bits.try_into().ok())
        .ok_or(Fault::Undefined("a size or a condition is open or poison"))
}

impl Computation<'_> {
    /// An operand as a pointer, with the alignment that its call promises.
    pub fn pointer(&self, operand: usize) -> Pointer {
        let alignment =
            if let Op::Call(call) = &self.instruction.op { call.arguments[operand].number("align") } else { None };
        Pointer {
            value: self.element(operand, 0),
            space: self.type_of(operand).address_space().unwrap_or(GENERIC),
            alignment: alignment.unwrap_or(1),
        }
    }

    /// What an `atomicrmw` stores.
    fn modified(&self, modification: Modification, [old, operand]: [Scalar; 2]) -> Scalar {
        let (float, width) = (self.float(&self.instruction.ty), self.width());
        let apply = |op, pair| Pairing::Integer(op).apply(float, width, pair);
        let (one, zero) = (Scalar::exact(1u8), Scalar::default());
        let holds = |predicate, pair| compare(predicate, Default::default(), width, pair);
        let is_enough = holds(IntegerPredicate::Uge, [old, operand]);
        match modification {
            Modification::Exchange => operand,
            Modification::Nand => {
                apply(IntegerOp::Xor, [apply(IntegerOp::And, [old, operand]), Scalar::exact(mask(width))])
            }
            Modification::Increment => select(is_enough, width, [zero, apply(IntegerOp::Add, [old, one])]),
            Modification::Decrement => {
                // Zero becomes the largest number, so one comparison tells both ways of wrapping.
                let lower = apply(IntegerOp::Sub, [old, one]);
                select(holds(IntegerPredicate::Uge, [lower, operand]), width, [operand, lower])
            }
            Modification::SubIfAtLeast => select(is_enough, width, [apply(IntegerOp::Sub, [old, operand]), old]),
            Modification::SubSaturating => select(is_enough, width, [apply(IntegerOp::Sub, [old, operand]), zero]),
            other => {
                Pairing::combining(other.name()).expect("the others are pairings").apply(float, width, [old, operand])
            }
        }
    }
}

impl Lane<'_, '_> {
    pub fn affect_memory(&mut self, own: &Computation) -> Result<Vec<Scalar>, Stop> {
        let (instruction, layout) = (own.instruction, own.layout);
        let aligned = |operand: usize, access: &Access, ty: &Type| Pointer {
            alignment: access.alignment.unwrap_or(layout.alignment(ty)),
            ..own.pointer(operand)
        };
        let manner_of = |access: &Access| manner(instruction, access.atomicity.as_ref());
        Ok(match &instruction.op {
            Op::Alloca { ty, alignment } => {
                let count = if own.operands.is_empty() { 1 } else { known(own.element(0, 0))? };
                let space = instruction.ty.address_space().unwrap_or(GENERIC);
                vec![
                    self.allocate(
                        count.saturating_mul(layout.size(ty)),
                        alignment.unwrap_or(layout.alignment(ty)),
                        space,
                    )?
                    .value,
                ]
            }
            Op::Load(access) => self.load(aligned(0, access, &instruction.ty), &instruction.ty, manner_of(access)?)?,
            Op::Store(access) => {
                self.store(
                    aligned(1, access, own.type_of(0)),
                    (own.type_of(0), own.operands[0]),
                    manner_of(access)?,
                    false,
                )?;
                Vec::new()
            }
            &Op::Modify(modification, ref access) => {
                let (ty, pointer) = (&instruction.ty, aligned(0, access, &instruction.ty));
                let old = self.peek(self.reach(pointer, layout.store_size(ty), true)?.place, ty)?;
                let new: Vec<_> = old
                    .iter()
                    .zip(own.operands[1])
                    .map(|(&old, &operand)| own.modified(modification, [old, operand]))
                    .collect();
                self.store(pointer, (ty, &new), manner_of(access)?, true)?;
                old
            }
            &Op::CompareExchange(ref access, failure) => {
                let (ty, pointer) = (own.type_of(1), aligned(0, access, own.type_of(1)));
                let old = self.peek(self.reach(pointer, layout.store_size(ty), true)?.place, ty)?[0];
                let succeeds =
                    compare(IntegerPredicate::Eq, Default::default(), own.width_of(1), [old, own.element(1, 0)]);
                if known(succeeds)? == 1 {
                    self.store(pointer, (ty, own.operands[2]), manner_of(access)?, true)?;
                } else {
                    let atomicity = access.atomicity.clone().map(|own| Atomicity { ordering: failure, ..own });
                    self.load(pointer, ty, manner(instruction, atomicity.as_ref())?)?;
                }
                vec![old, succeeds]
            }
            Op::Fence(atomicity) => {
                if let (ordering, true) = atomicity.promise()? {
                    self.machine.perform(
                        (self.threads, self.pc),
                        &Request::Fence(Fence::Thread { ordering, is_restricted: false }),
                        &mut [],
                    )?;
                }
                Vec::new()
            }
            _ => self.next_argument(own.pointer(0), &instruction.ty)?,
        })
    }

    pub fn run_builtin(&mut self, builtin: Builtin, own: &Computation) -> Result<Vec<Scalar>, Stop> {
        let strength = if own.element(3, 0).bits == 1 { Strength::Volatile } else { Strength::Weak };
        let list_type = Type::Pointer(GENERIC);
        match builtin {
            Builtin::Nothing => {
                return Ok(own
                    .layout
                    .leaves(&own.instruction.ty)
                    .iter()
                    .map(|leaf| Scalar::any(0, leaf.bits))
                    .collect());
            }
            Builtin::Assume => {
                let has_bundles = matches!(&own.instruction.op, Op::Call(call) if call.suffix.0.iter().any(|own| own.text.starts_with('[')));
                if has_bundles {
                    return Err(Stop::Unknown("the core does not check the operand bundles of an assumption"));
                }
                Fault::undefined_if(known(own.element(0, 0))? == 0, "an assumption is false")?
            }
            Builtin::Trap => return Err(Fault::TRAP.into()),
            Builtin::Copy { .. } | Builtin::Fill if known(own.element(2, 0))? == 0 => {}
            Builtin::Copy { may_overlap } => {
                let (pointers, length) = ([own.pointer(0), own.pointer(1)], known(own.element(2, 0))?);
                let distance = self
                    .reach(pointers[0], length, true)?
                    .place
                    .abs_diff(self.reach(pointers[1], length, false)?.place);
                Fault::undefined_if(
                    !may_overlap && (1..length).contains(&distance),
                    "the two sides of a memcpy overlap",
                )?;
                self.copy(pointers, length, strength)?
            }
            Builtin::Fill => {
                let (length, value) = (known(own.element(2, 0))?, own.element(1, 0));
                let reach = self.reach(own.pointer(0), length, true)?;
                self.access(
                    reach,
                    ByteAccess::Write(&vec![
                        Byte { value: value.bits as u8, is_undefined: value.open != 0 };
                        length as usize
                    ]),
                    (strength, false),
                )?
            }
            Builtin::MaskedLoad | Builtin::MaskedStore => return self.masked(own, builtin == Builtin::MaskedStore),
            Builtin::Lifetime => self.forget(own.pointer(own.operands.len() - 1))?,
            Builtin::StackSave => {
                return Ok(vec![Scalar::address(self.machine.stack_end(self.threads).into(), 1, own.width())]);
            }
            Builtin::StackRestore => {
                let end = own.element(0, 0).pointer().filter(|&end| {
                    (self.frame().stack_start..=self.machine.stack_end(self.threads).into()).contains(&end)
                });
                self.release(end.ok_or(Fault::Undefined("the stack is restored to where it never was"))?)?
            }
            Builtin::StartArguments => {
                self.store(own.pointer(0), (&list_type, &[self.frame().extra_arguments]), PLAIN, false)?
            }
            Builtin::CopyArguments => self.copy([own.pointer(0), own.pointer(1)], 8, Strength::Weak)?,
        }
        Ok(Vec::new())
    }

    /// A masked load or store, or with a vector of pointers a gather or a scatter.
    fn masked(&mut self, own: &Computation, is_store: bool) -> Result<Vec<Scalar>, Stop> {
        // Before LLVM 22 the alignment is an operand, and follows the pointer.
        let (pointer, has_alignment) = (usize::from(is_store), own.operands.len() == 4);
        let enabled = pointer + 1 + usize::from(has_alignment);
        let data = if is_store { 0 } else { enabled + 1 };
        let (element, is_spread) = (own.type_of(data).element(), matches!(own.type_of(pointer), Type::Vector(..)));
        let alignment =
            if has_alignment { own.element(pointer + 1, 0).bits as u64 } else { own.pointer(pointer).alignment };
        let mut leaves = own.operands[data].to_vec();
        for (index, leaf) in leaves.iter_mut().enumerate() {
            if known(own.element(enabled, index))? == 1 {
                let first = Pointer { value: own.element(pointer, index), alignment, ..own.pointer(pointer) };
                self.reach(first, 0, false)?;
                let at = first.plus(if is_spread { 0 } else { index as u64 * own.layout.store_size(element) });
                match is_store {
                    true => self.store(at, (element, &[*leaf]), PLAIN, false)?,
                    false => *leaf = self.load(at, element, PLAIN)?[0],
                }
            }
        }
        Ok(if is_store { Vec::new() } else { leaves })
    }
}
