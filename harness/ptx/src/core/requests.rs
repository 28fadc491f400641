//! Between registers and the machine's requests and warp-wide operations.

use super::{
    Flow, Step,
    undefined::{Origin, Undefined, Use},
};
use crate::{
    lane::Output,
    program::{Answered, CollectiveOp, Effect, Instruction, Op, Thread},
};
use nvconform_isa::Fault;
use nvconform_machine::{Collective, CollectiveOperands, Stop, Threads, lanes_of, lanes_where};

impl Step<'_> {
    /// Lanes with the same operands make their request together.
    pub(super) fn effect(
        &mut self,
        instruction: &Instruction,
        effect: &Effect,
        threads: Threads,
    ) -> Result<Flow, Stop> {
        self.require_defined(&instruction.reads, threads.lanes, Use::Operand)?;
        self.buffers.tensor_memory.clear();
        for input in &effect.stored {
            self.require_defined(&[input.low], threads.lanes, Use::Operand)?;
            self.buffers.tensor_memory.push(*self.registers.row(input.low));
        }
        self.buffers.tensor_memory.resize(effect.stored.len() + effect.loaded.len(), [0; 32]);
        let (mut left, mut gone) = (threads.lanes, 0);
        while left != 0 {
            let alike = threads.with(self.registers.alike(&instruction.reads, left));
            left &= !alike.lanes;
            Fault::undefined_if(
                effect.is_uniform && left != 0,
                "an .aligned instruction has different operands in one warp",
            )?;
            if let Some(first) = &effect.first {
                self.machine.perform((alike, self.pc), first, &mut [])?;
            }
            let request = (effect.request)(Thread {
                lane: self.lane(alike.first_lane()),
                machine: self.machine,
                block: alike.block,
            });
            if self.machine.perform((alike, self.pc), &request, &mut self.buffers.tensor_memory)? {
                gone |= alike.lanes;
            }
        }
        for (output, row) in effect.loaded.iter().zip(&self.buffers.tensor_memory) {
            output.targets().for_each(|target| self.registers.write(target, threads.lanes, |lane| row[lane]));
        }
        self.take_answers(instruction, threads.lanes & !gone);
        Ok(Flow::Next { gone })
    }

    pub(super) fn collective(
        &mut self,
        instruction: &Instruction,
        op: &CollectiveOp,
        threads: Threads,
    ) -> Result<Flow, Stop> {
        self.require_defined(&instruction.reads, threads.lanes, Use::Operand)?;
        let mut operands = CollectiveOperands::default();
        if let Some([selector, clamp]) = op.selectors {
            (operands.selectors, operands.clamps) = (*self.registers.row(selector.low), *self.registers.row(clamp.low));
        }
        if let Some(value) = op.value {
            operands.values = std::array::from_fn(|lane| self.lane(lane).u64(value) ^ u64::from(value.is_negated));
            // The undefined bits of a value travel in its upper half.
            for lane in lanes_of(self.registers.undefined_among(&[value.low]) & threads.lanes) {
                let bits = self.registers.undefined_in(value.low, lane).map_or(0, |undefined| undefined.bits);
                operands.values[lane] |= u64::from(bits) << 32;
            }
        }
        let (mut left, mut gone) = (threads.lanes, 0);
        while left != 0 {
            let alike = threads.with(op.members.map_or(left, |members| self.registers.alike(&[members.low], left)));
            let members = op.members.map_or(left, |members| self.lane(alike.first_lane()).u32(members));
            left &= !alike.lanes;
            if self.machine.collective((alike, self.pc), op.collective, members, &operands)? {
                gone |= alike.lanes;
            }
        }
        self.take_answers(instruction, threads.lanes & !gone);
        Ok(Flow::Next { gone })
    }

    /// Moves the machine's answers for these lanes into the instruction's outputs.
    pub(super) fn take_answers(&mut self, instruction: &Instruction, lanes: u32) {
        let (Answered { value, flag, report }, collective) = match &instruction.op {
            Op::Effect(effect) => (effect.answered, None),
            Op::Collective(op) => (op.answered, Some(op.collective)),
            _ => unreachable!("only requests have answers"),
        };
        let answers = &self.machine.warp(self.group).answers;
        let targets = |output: Option<Output>| output.into_iter().flat_map(Output::targets).filter(|_| lanes != 0);
        let tainted =
            if collective.is_some() { lanes & lanes_where(|lane| answers.values[lane] >> 32 != 0) } else { 0 };
        let undefined = |bits, origin| Undefined { bits, origin, line: Some(instruction.line) };
        for (target, shift) in targets(value).zip([0, 32]) {
            self.registers.write(target, lanes, |lane| (answers.values[lane] >> shift) as u32);
            for lane in lanes_of(answers.undefined & lanes | tainted) {
                let (bits, origin) = match answers.undefined >> lane & 1 {
                    1 => (u32::MAX, Origin::InactiveLane),
                    _ => ((answers.values[lane] >> 32) as u32, Origin::Register),
                };
                self.registers.set_undefined(target, lane, undefined(bits, origin));
            }
        }
        for (output, bits) in [(flag, answers.flags), (report, answers.reports)] {
            targets(output)
                .for_each(|target| self.registers.write(target, lanes, |lane| u32::from(bits & 1 << lane != 0)));
        }
        // A shuffle's flag only says whether its source is in range.
        for target in targets(flag).filter(|_| !matches!(collective, Some(Collective::Shuffle(_)))) {
            lanes_of(tainted)
                .for_each(|lane| self.registers.set_undefined(target, lane, undefined(1, Origin::Register)));
        }
    }
}
