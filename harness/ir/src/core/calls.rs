//! Frames: entering the kernel, calls with `byval` and variable arguments, and returns.

use super::{Frame, Lane, effects::PLAIN, memory::Pointer, promises::Promises, pure::Computation, scalar::Scalar};
use crate::{Attributes, GENERIC, Op, PARAMETER, Type};
use nvconform_isa::Fault;
use nvconform_machine::{
    Stop,
    memory::{FUNCTION_ADDRESSES, PARAMETER_BASE, Space},
    request::Strength,
};

const MAX_FRAMES: usize = 256;

/// The most that a variable argument is aligned to, which the buffer of them is aligned to as well.
const ARGUMENT_ALIGNMENT: u64 = 256;

impl Lane<'_, '_> {
    /// The callee's own copy of what a `byval` pointer points to.
    fn copy_by_value(&mut self, from: Pointer, ty: &Type, attributes: &Attributes, space: u32) -> Result<Scalar, Stop> {
        let layout = self.program.layout;
        let copy = self.allocate(layout.size(ty), attributes.number("align").unwrap_or(layout.alignment(ty)), space)?;
        self.copy([copy, from], layout.size(ty), Strength::Weak)?;
        Ok(copy.value)
    }

    fn enter(&mut self, index: usize, arguments: Vec<Vec<Scalar>>, mut frame: Frame) -> Result<u32, Stop> {
        let routine = &self.program.routines[index];
        if self.thread.frames.len() == MAX_FRAMES {
            return Err(Stop::Unknown("a recursion is deeper than the core follows"));
        }
        (frame.routine, frame.registers) = (index, vec![Scalar::default(); routine.registers]);
        for ((mut leaves, (registers, promises)), parameter) in
            arguments.into_iter().zip(&routine.parameters).zip(&routine.source.parameters)
        {
            self.hold(promises, &mut leaves, &parameter.ty)?;
            frame.registers[registers.clone()].copy_from_slice(&leaves);
        }
        self.thread.frames.push(frame);
        routine.entry.ok_or(Stop::Unknown("it calls a function that its module does not define"))
    }

    fn new_frame(&self) -> Frame {
        Frame { call: self.pc, stack_start: self.machine.stack_end(self.threads).into(), ..Frame::default() }
    }

    pub fn enter_kernel(&mut self) -> Result<u32, Stop> {
        let (program, frame, mut arguments) = (self.program, self.new_frame(), Vec::new());
        for (parameter, place) in program.kernel().parameters.iter().zip(&program.linkage.parameters) {
            let address = u64::from(PARAMETER_BASE) + place.bytes.start as u64;
            let (generic, space) =
                (Space::Parameter.window() + address, parameter.ty.address_space().unwrap_or(GENERIC));
            let pointer = Pointer { value: Scalar::exact(generic), space: GENERIC, alignment: 1 };
            arguments.push(match parameter.attributes.by_value() {
                None => self.peek(generic, &parameter.ty)?,
                Some(_) if space == PARAMETER => vec![Scalar::exact(address)],
                Some(_) if parameter.attributes.has("nvvm.grid_constant") => vec![pointer.value],
                Some(ty) => vec![self.copy_by_value(pointer, ty, &parameter.attributes, space)?],
            });
        }
        self.enter(0, arguments, frame)
    }

    /// Enters the callee, and returns its first instruction.
    pub fn call(&mut self, own: &Computation, promises: &[Promises]) -> Result<u32, Stop> {
        let Op::Call(call) = &own.instruction.op else { unreachable!("only a call calls") };
        let (program, count, mut frame) = (self.program, promises.len(), self.new_frame());
        let offset = own
            .element(count, 0)
            .pointer()
            .and_then(|address| address.checked_sub(FUNCTION_ADDRESSES))
            .filter(|offset| offset % 16 == 0);
        let index = offset.map(|offset| offset as usize / 16).filter(|&index| index < program.routines.len());
        let index = index.ok_or(Fault::Undefined("a call to an address that is no function"))?;
        let callee = program.routines[index].source;
        let fixed = call.fixed.as_ref().map_or(count, Vec::len);
        let is_alike = |(index, parameter): (usize, &crate::Parameter)| {
            parameter.ty == *own.type_of(index)
                && call.arguments[index].by_value().is_none_or(|ty| parameter.attributes.by_value() == Some(ty))
        };
        let fits = (callee.parameters.len(), callee.is_variadic, &callee.result)
            == (fixed, call.fixed.is_some(), &own.instruction.ty)
            && callee.parameters.iter().enumerate().all(is_alike)
            && !callee.is_kernel()
            && ["fastcc", "coldcc"]
                .iter()
                .all(|convention| callee.prefix.has(convention) == call.prefix.has(convention));
        Fault::undefined_if(!fits, "a call does not fit its function's type or convention")?;

        let mut arguments = Vec::new();
        for (index, parameter) in callee.parameters.iter().enumerate() {
            let (mut leaves, pointer) = (own.operands[index].to_vec(), own.pointer(index));
            self.hold(&promises[index], &mut leaves, &parameter.ty)?;
            arguments.push(match parameter.attributes.by_value() {
                Some(ty) => {
                    // Where the call states no alignment, the target assumes one, and NVPTX that of the type.
                    let alignment = call.arguments[index].number("align").unwrap_or(own.layout.alignment(ty));
                    vec![self.copy_by_value(
                        Pointer { alignment, ..pointer },
                        ty,
                        &parameter.attributes,
                        pointer.space,
                    )?]
                }
                None => leaves,
            });
        }
        if callee.is_variadic {
            // NVPTX passes the other arguments in a buffer, laid out as a struct of them. Front ends rely on that.
            let types: Vec<_> = (fixed..count)
                .map(|index| call.arguments[index].by_value().unwrap_or(own.type_of(index)).clone())
                .collect();
            let buffer_type = Type::structure(types.clone());
            let buffer = self.allocate(own.layout.size(&buffer_type), ARGUMENT_ALIGNMENT, GENERIC)?;
            for (index, ty) in (fixed..count).zip(&types) {
                let slot = buffer.plus(own.layout.offset(&buffer_type, (index - fixed) as u64));
                match call.arguments[index].by_value() {
                    Some(_) => self.copy([slot, own.pointer(index)], own.layout.size(ty), Strength::Weak)?,
                    None => self.store(slot, (ty, own.operands[index]), PLAIN, false)?,
                }
            }
            frame.extra_arguments = buffer.value;
        }
        self.enter(index, arguments, frame)
    }

    /// `va_arg`
    pub fn next_argument(&mut self, list: Pointer, ty: &Type) -> Result<Vec<Scalar>, Stop> {
        let (layout, list_type) = (self.program.layout, Type::Pointer(GENERIC));
        let next = self.load(list, &list_type, PLAIN)?[0];
        let value = Scalar { bits: next.bits.next_multiple_of(layout.alignment(ty).into()), ..next };
        let pointer = Pointer { value, space: GENERIC, alignment: 1 };
        self.store(list, (&list_type, &[pointer.plus(layout.size(ty)).value]), PLAIN, false)?;
        self.load(pointer, ty, PLAIN)
    }

    /// Leaves a function. Returns the instruction that follows its call, or `None` if it is the kernel.
    pub fn leave(&mut self, mut result: Vec<Scalar>) -> Result<Option<u32>, Stop> {
        let (program, frame) = (self.program, self.thread.frames.pop().expect("a thread that runs has a frame"));
        let routine = &program.routines[frame.routine];
        for (parameter, (registers, _)) in routine.source.parameters.iter().zip(&routine.parameters) {
            if let (true, Some(space)) = (parameter.attributes.has("dead_on_return"), parameter.ty.address_space()) {
                self.forget(Pointer { value: frame.registers[registers.start], space, alignment: 1 })?;
            }
        }
        if self.thread.frames.is_empty() {
            return Ok(None);
        }
        let call = program.step(frame.call);
        self.hold(&routine.result, &mut result, &routine.source.result)?;
        self.release(frame.stack_start)?;
        let passing = Computation {
            instruction: call.instruction,
            operands: &[],
            layout: program.layout,
            environment: call.environment,
        };
        self.finish(call, passing.passed(result))?;
        Ok(Some(frame.call + 1))
    }
}
