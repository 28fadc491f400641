//! Calls, returns and the stack.
//!
//! A function's registers have their rows for good, and each lane has its own column of those. So lanes at different
//! depths of a recursion do not disturb each other, and only a call into a function that the lane is already in has to
//! save anything. Variables and `.param` arguments lie in a frame in the thread's local memory.

use super::{
    Flow, NEXT, Step,
    undefined::{Origin, Undefined, Use},
};
use crate::{
    lane::{Output, Target},
    program::{Control, Function, Op, Passed},
};
use nvconform_isa::{Fault, Trap};
use nvconform_machine::{
    NO_JOIN, Stop, Threads, lanes_of,
    memory::{FUNCTION_ADDRESSES, LOCAL_BASE},
};

/// The words of registers that one thread's recursion may have saved.
const MAX_SAVED_WORDS: usize = 1 << 17;

/// Each frame takes at least this much of the stack, as a return address would, so that endless recursion overflows.
const FRAME_OVERHEAD: u32 = 16;

#[derive(Hash)]
struct Frame {
    function: usize,
    call: u32,
    base: u32,
    /// The end of the stack before the call.
    outer_end: u32,
    has_saved: bool,
}

#[derive(Default, Hash)]
pub struct CallStack {
    frames: Vec<Frame>,
    saved: Vec<(u32, Option<Undefined>)>,
}

impl CallStack {
    pub fn clear(&mut self) {
        self.frames.clear();
        self.saved.clear();
    }
}

/// An argument or a result on its way. `None` is an undefined byte.
type Value = Vec<Option<u8>>;

impl Step<'_> {
    pub(super) fn control(&mut self, control: &Control, threads: Threads) -> Result<Flow, Stop> {
        match *control {
            Control::Switch { index, ref targets, join, is_uniform } => {
                self.require_defined(&[index.low], threads.lanes, Use::Branch)?;
                let side = |(index, lanes): (u64, u32)| Some((*targets.get(index as usize)?, lanes));
                let sides: Option<Vec<_>> = self.by_value(index, threads.lanes).into_iter().map(side).collect();
                return self.part(join, is_uniform, &sides.ok_or(Fault::Undefined("brx.idx has no such target"))?);
            }
            Control::Call { callee, ref arguments, is_uniform, .. } => {
                self.require_defined(&[callee.low, callee.high], threads.lanes, Use::Branch)?;
                let callees = self.by_value(callee, threads.lanes);
                Fault::undefined_if(
                    is_uniform && (callees.len() > 1 || threads != self.group),
                    "a .uni branch or call diverges",
                )?;
                let mut sides = vec![(self.pc + 1, self.group.lanes & !threads.lanes)];
                for (address, lanes) in callees {
                    sides.push((self.call(threads.with(lanes), address, arguments)?, lanes));
                }
                self.machine.warp(threads).expect_return(self.pc + 1, self.group.lanes);
                self.machine.diverge(self.group, NO_JOIN, &mut sides);
                return Ok(Flow::Handed);
            }
            Control::Return { is_uniform } => {
                Fault::undefined_if(is_uniform && threads != self.group, "a .uni branch or call diverges")?;
                return self.return_from(threads);
            }
            Control::Leave(pc) => {
                self.machine.diverge(
                    self.group,
                    NO_JOIN,
                    &mut [(self.pc + 1, self.group.lanes & !threads.lanes), (pc, threads.lanes)],
                );
                return Ok(Flow::Handed);
            }
            Control::Exit => return self.exit(threads),
            Control::Trap => return Err(Fault::TRAP.into()),
            Control::Breakpoint => {
                Trap::LaunchFailure.raise_if(true, "the kernel executes brkpt, and no debugger is there")?
            }
            Control::ActiveMask(mask) => self.set(mask, threads, threads.lanes),
            Control::StackSave(address) => {
                threads.each().for_each(|own| self.set(address, own, self.machine.stack_end(own)))
            }
            Control::StackRestore(address) => {
                self.require_defined(&[address.low], threads.lanes, Use::Operand)?;
                threads
                    .each()
                    .try_for_each(|own| self.machine.set_stack_end(own, self.lane(own.first_lane()).u64(address)))?
            }
            Control::Allocate { address, size, alignment } => {
                self.require_defined(&[size.low, size.high], threads.lanes, Use::Operand)?;
                for thread in threads.each() {
                    let start = u64::from(self.machine.stack_end(thread)).next_multiple_of(alignment.max(8).into());
                    self.machine
                        .set_stack_end(thread, start.saturating_add(self.lane(thread.first_lane()).u64(size)))?;
                    self.set(address, thread, start as u32);
                }
            }
        }
        Ok(NEXT)
    }

    fn set(&mut self, output: Output, threads: Threads, value: u32) {
        output
            .targets()
            .zip([value, 0])
            .for_each(|(target, word)| self.registers.write(target, threads.lanes, |_| word));
    }

    fn exit(&mut self, threads: Threads) -> Result<Flow, Stop> {
        // The others are given back first, since an exit may complete a join or a barrier that they belong to.
        self.machine.warp(threads).resume_at(self.pc + 1, self.group.lanes & !threads.lanes);
        self.machine.exit(threads).map(|()| Flow::Handed)
    }

    fn kernel_base(&self) -> u32 {
        LOCAL_BASE.next_multiple_of(self.program.functions[0].frame_alignment)
    }

    pub(super) fn enter_kernel(&mut self) -> Result<(), Stop> {
        let (kernel, base) = (&self.program.functions[0], self.kernel_base());
        for thread in self.group.each().filter(|_| kernel.frame_bytes > 0) {
            self.machine.set_stack_end(thread, u64::from(base) + u64::from(kernel.frame_bytes))?;
        }
        self.point_into_frame(kernel, self.group, base);
        Ok(())
    }

    fn point_into_frame(&mut self, function: &Function, threads: Threads, base: u32) {
        for &(slot, offset) in &function.frame_addresses {
            self.set(Output { slot, bits: 64 }, threads, base.wrapping_add(offset));
        }
    }

    /// The frame of the function that a lane is in.
    fn base(&self, lane: usize) -> u32 {
        self.stacks.get(lane).and_then(|stack| stack.frames.last()).map_or(self.kernel_base(), |frame| frame.base)
    }

    fn read_passed(&mut self, thread: Threads, passed: &Passed) -> Result<Value, Fault> {
        let lane = thread.first_lane();
        let rows = match *passed {
            Passed::Frame { offset, size } => return self.machine.read_local(thread, self.base(lane) + offset, size),
            Passed::Rows(ref rows) => rows,
        };
        let bytes_of = |target: &Target| {
            let undefined = self.registers.undefined_in(target.slot, lane).map_or(0, |undefined| undefined.bits);
            let bytes = self.registers.row(target.slot)[lane].to_le_bytes().into_iter().zip(undefined.to_le_bytes());
            bytes
                .map(|(byte, undefined)| (undefined == 0).then_some(byte))
                .take(target.mask.count_ones().div_ceil(8) as usize)
        };
        Ok(rows.iter().flat_map(bytes_of).collect())
    }

    /// What the value lacks stays undefined, and what it has too much is dropped.
    fn write_passed(&mut self, thread: Threads, passed: &Passed, value: &[Option<u8>]) -> Result<(), Fault> {
        let (lane, mut bytes) = (thread.first_lane(), value.iter().copied());
        let rows = match *passed {
            Passed::Frame { offset, size } => {
                let length = size.map_or(value.len(), |size| value.len().min(size as usize));
                return self.machine.write_local(thread, self.base(lane) + offset, &value[..length]);
            }
            Passed::Rows(ref rows) => rows,
        };
        for &target in rows {
            let count = target.mask.count_ones().div_ceil(8) as usize;
            let own: [_; 4] = std::array::from_fn(|index| if index < count { bytes.next().flatten() } else { Some(0) });
            self.registers.write(target, thread.lanes, |_| u32::from_le_bytes(own.map(|byte| byte.unwrap_or(0))));
            let bits = u32::from_le_bytes(own.map(|byte| if byte.is_none() { 0xFF } else { 0 }));
            self.registers.set_undefined(target, lane, Undefined { bits, origin: Origin::Register, line: None });
        }
        Ok(())
    }

    /// Enters the function at an address, and returns its first instruction.
    fn call(&mut self, threads: Threads, address: u64, arguments: &[Passed]) -> Result<u32, Stop> {
        let index = address
            .checked_sub(FUNCTION_ADDRESSES)
            .filter(|offset| offset % 16 == 0)
            .map(|offset| (offset / 16) as usize);
        let (index, function) = (index
            .and_then(|index| Some((index, self.program.functions.get(index).filter(|_| index > 0)?))))
        .ok_or(Fault::Trap(Trap::InvalidProgramCounter, "a call to an address that is no function"))?;
        let Some(entry) = function.entry else {
            Trap::Assertion.raise_if(function.name == "__assertfail", "an assertion in the kernel fails")?;
            return Err(Stop::Unknown("the kernel calls a function that its module does not define"));
        };
        let open = function.parameters.last().is_some_and(|last| matches!(last, Passed::Frame { size: None, .. }));
        let fits =
            arguments.len() == function.parameters.len() || open && arguments.len() + 1 == function.parameters.len();
        Fault::undefined_if(!fits, "a call has another number of arguments than its function has parameters")?;
        self.stacks.resize_with(32, CallStack::default);
        for thread in threads.each() {
            let values =
                arguments.iter().map(|argument| self.read_passed(thread, argument)).collect::<Result<Vec<_>, _>>()?;
            let extra = values.get(function.parameters.len().wrapping_sub(1)).filter(|_| open).map_or(0, Vec::len);
            let outer_end = self.machine.stack_end(thread);
            let base = (outer_end + FRAME_OVERHEAD).next_multiple_of(function.frame_alignment);
            self.machine.set_stack_end(thread, u64::from(base) + u64::from(function.frame_bytes) + extra as u64)?;

            let (lane, registers) = (thread.first_lane(), &mut *self.registers);
            let stack = &mut self.stacks[lane];
            let has_saved = stack.frames.iter().rev().any(|frame| frame.function == index);
            if has_saved {
                let word = |&slot| (registers.row(slot)[lane], registers.undefined_in(slot, lane));
                stack.saved.extend(function.registers.iter().map(word));
                if stack.saved.len() > MAX_SAVED_WORDS {
                    return Err(Stop::Unknown("a recursion is deeper than the emulator follows"));
                }
            }
            stack.frames.push(Frame { function: index, call: self.pc, base, outer_end, has_saved });
            function.registers.iter().for_each(|&slot| registers.forget(slot, thread.lanes));
            self.point_into_frame(function, thread, base);
            values
                .iter()
                .zip(&function.parameters)
                .try_for_each(|(value, own)| self.write_passed(thread, own, value))?;
        }
        Ok(entry)
    }

    fn return_from(&mut self, threads: Threads) -> Result<Flow, Stop> {
        if self.stacks.get(threads.first_lane()).is_none_or(|stack| stack.frames.is_empty()) {
            return self.exit(threads);
        }
        let mut sides = vec![(self.pc + 1, self.group.lanes & !threads.lanes)];
        for lane in lanes_of(threads.lanes) {
            let pc = self.leave(threads.with(1 << lane))? + 1;
            match sides[1..].iter_mut().find(|(own, _)| *own == pc) {
                Some((_, lanes)) => *lanes |= 1 << lane,
                None => sides.push((pc, 1 << lane)),
            }
        }
        self.machine.diverge(self.group, NO_JOIN, &mut sides);
        Ok(Flow::Handed)
    }

    /// Leaves the function that a thread is in, and returns the instruction that called it.
    fn leave(&mut self, thread: Threads) -> Result<u32, Stop> {
        let (lane, program) = (thread.first_lane(), self.program);
        let index = self.stacks[lane].frames.last().expect("only a kernel has no frame").function;
        let function = &program.functions[index];
        let values = function.results.iter().map(|own| self.read_passed(thread, own)).collect::<Result<Vec<_>, _>>()?;
        let stack = &mut self.stacks[lane];
        let Frame { call, outer_end, has_saved, .. } = stack.frames.pop().expect("it was just seen");
        let saved = stack.saved.drain(stack.saved.len() - if has_saved { function.registers.len() } else { 0 }..);
        for (&slot, (word, undefined)) in function.registers.iter().zip(saved) {
            let target = Target { slot, mask: u32::MAX };
            self.registers.write(target, thread.lanes, |_| word);
            undefined.into_iter().for_each(|undefined| self.registers.set_undefined(target, lane, undefined));
        }
        self.machine.set_stack_end(thread, outer_end.into())?;
        let Op::Control(control) = &program.instructions[call as usize].op else {
            unreachable!("a frame names its call")
        };
        if let Control::Call { results, .. } = &**control {
            results.iter().zip(&values).try_for_each(|(own, value)| self.write_passed(thread, own, value))?;
        }
        Ok(call)
    }
}
