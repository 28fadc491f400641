//! Runs decoded instructions on the machine, one group of lanes at a time.

mod calls;
mod fragments;
mod memory;
mod registers;
mod requests;
mod undefined;

use crate::{
    Program,
    lane::{Input, Lane, Row},
    program::{Instruction, Notes, Op, Preset},
};
use calls::CallStack;
pub use fragments::{Fragment, Fragments, Guest};
use nvconform_isa::Fault;
use nvconform_machine::{Core, Data, Machine, Stop, Threads, Turn, lanes_of};
use registers::Registers;
use std::{
    collections::BTreeSet,
    hash::{Hash, Hasher},
};
use undefined::Use;

/// What the core keeps from launch to launch, to spare its allocations.
#[derive(Default)]
pub struct State {
    warps: Vec<WarpState>,
    buffers: Box<Buffers>,
    /// The instructions that gave a loose result.
    pub loose: BTreeSet<u32>,
}

#[derive(Default)]
struct WarpState {
    registers: Registers,
    /// One for each lane, once any has called.
    stacks: Vec<CallStack>,
}

/// Room for the operands of one instruction.
#[derive(Default)]
struct Buffers {
    addresses: [u64; 32],
    data: Data,
    expected: Data,
    tensor_memory: Vec<[u32; 32]>,
}

pub struct PtxCore<'a> {
    pub program: &'a Program,
    pub state: &'a mut State,
}

/// One warp in its turn.
struct Step<'a> {
    program: &'a Program,
    machine: &'a mut Machine,
    registers: &'a mut Registers,
    stacks: &'a mut Vec<CallStack>,
    buffers: &'a mut Buffers,
    loose: &'a mut BTreeSet<u32>,
    /// The whole group, whatever a guard says.
    group: Threads,
    pc: u32,
}

/// What became of the lanes that executed an instruction.
enum Flow {
    /// All but these, which block or have exited, go on to the next.
    Next { gone: u32 },
    /// The whole group goes on there.
    Jump(u32),
    /// The whole group is back with the machine.
    Handed,
}

const NEXT: Flow = Flow::Next { gone: 0 };

impl PtxCore<'_> {
    fn step<'a>(&'a mut self, machine: &'a mut Machine, group: Threads, pc: u32) -> Step<'a> {
        let State { warps, buffers, loose } = &mut *self.state;
        let WarpState { registers, stacks } = &mut warps[group.warp];
        Step { program: self.program, machine, registers, stacks, buffers, loose, group, pc }
    }
}

impl Core for PtxCore<'_> {
    fn lines(&self) -> u32 {
        self.program.lines
    }

    fn warp_bytes(&self) -> usize {
        self.program.widths.len() * size_of::<Row>()
    }

    fn start(&mut self, machine: &mut Machine, threads: Threads) -> Result<u32, Stop> {
        let (program, warps) = (self.program, &mut self.state.warps);
        warps.resize_with(warps.len().max(threads.warp + 1), WarpState::default);
        let (WarpState { registers, stacks }, position) = (&mut warps[threads.warp], machine.position(threads.warp));
        stacks.iter_mut().for_each(CallStack::clear);
        registers.reset(program.widths.len());
        for &(slot, preset) in &program.presets {
            let row = match preset {
                Preset::Special(special) => special.row(machine.grid(), position),
                Preset::Word(word) | Preset::DynamicShared(word) => Row([word; 32]),
            };
            registers.preset(slot, row);
        }
        self.step(machine, threads, 0).enter_kernel().map(|()| 0)
    }

    fn run(&mut self, machine: &mut Machine, turn: Turn) -> Result<(), Stop> {
        self.step(machine, turn.threads, turn.pc).run(turn)
    }

    fn hash_warp(&self, warp: usize, hasher: &mut dyn Hasher) {
        self.state.hash_warp(warp, hasher);
    }
}

impl State {
    fn hash_warp(&self, warp: usize, mut hasher: &mut dyn Hasher) {
        let WarpState { registers, stacks } = &self.warps[warp];
        (registers.rows(), stacks).hash(&mut hasher);
    }
}

impl Step<'_> {
    fn run(&mut self, turn: Turn) -> Result<(), Stop> {
        let (instructions, mut steps) = (&self.program.instructions[..], 0);
        if turn.is_answered {
            self.take_answers(&instructions[self.pc as usize], self.group.lanes);
            self.pc += 1;
        }
        while self.pc != turn.join || !turn.is_answered && steps == 0 {
            let instruction = &instructions[self.pc as usize];
            steps += 1;
            // Most instructions are arithmetic on defined values with no guard, and this is all that they need.
            if let Instruction { op: Op::Compute { kernel, targets }, guard: None, notes: None, reads, .. } =
                instruction
                && self.registers.undefined_among(reads) & self.group.lanes == 0
            {
                self.registers.compute(kernel, targets, self.group.lanes);
                self.pc += 1;
                continue;
            }
            match self.execute(instruction)? {
                Flow::Next { gone: 0 } => self.pc += 1,
                Flow::Next { gone } => {
                    (self.pc, self.group.lanes) = (self.pc + 1, self.group.lanes & !gone);
                    break;
                }
                Flow::Jump(target) => {
                    let is_backward = std::mem::replace(&mut self.pc, target) >= target;
                    if is_backward && self.machine.spend(std::mem::replace(&mut steps, 0)) || target == turn.join {
                        break;
                    }
                }
                Flow::Handed => {
                    self.group.lanes = 0;
                    break;
                }
            }
        }
        self.machine.spend(steps);
        self.machine.warp(self.group).resume_at(self.pc, self.group.lanes);
        Ok(())
    }

    fn lane(&self, index: usize) -> Lane<'_> {
        Lane { rows: self.registers.rows(), index }
    }

    #[inline]
    fn execute(&mut self, instruction: &Instruction) -> Result<Flow, Stop> {
        self.machine.focus_on(instruction.line, self.group);
        let mut threads = self.group;
        if let Some(guard) = instruction.guard {
            self.require_defined(&[guard.low], threads.lanes, Use::Branch)?;
            threads.lanes &= self.registers.where_true(guard);
            if threads.lanes == 0 {
                return Ok(NEXT);
            }
            self.machine.focus_on(instruction.line, threads);
        }
        if let Some(notes) = &instruction.notes
            && self.heed(notes, threads)?
        {
            return Ok(Flow::Handed);
        }
        match &instruction.op {
            Op::Compute { kernel, targets } => self.registers.compute_with_undefined(
                instruction,
                (kernel, targets),
                threads.lanes,
                &self.program.widths,
            ),
            &Op::Branch { target, .. } if threads == self.group => return Ok(Flow::Jump(target)),
            &Op::Branch { target, join, is_uniform } => return self.part(join, is_uniform, &[(target, threads.lanes)]),
            Op::Load(load) => self.load(instruction, load, threads)?,
            Op::Store(store) => self.store(instruction, store, threads)?,
            Op::Atomic(atomic) => self.atomic(instruction, atomic, threads)?,
            Op::Collective(collective) => return self.collective(instruction, collective, threads),
            Op::Effect(effect) => return self.effect(instruction, effect, threads),
            Op::Control(control) => return self.control(control, threads),
        }
        Ok(NEXT)
    }

    /// Does what an instruction's notes ask for before it runs. Returns whether the group must first wait for its warp.
    fn heed(&mut self, notes: &Notes, threads: Threads) -> Result<bool, Fault> {
        if notes.is_aligned && threads.lanes != self.machine.warp(threads).alive() {
            Fault::undefined_if(threads != self.group, "an .aligned instruction runs in a diverged warp")?;
            self.machine.await_convergence(threads, self.pc);
            return Ok(true);
        }
        if let Some(slot) = self.program.clock.filter(|_| notes.reads_clock) {
            let now = self.machine.read_clock();
            self.registers.preset(slot, Row([now as u32; 32]));
            self.registers.preset(slot + 1, Row([(now >> 32) as u32; 32]));
        }
        if notes.looseness.is_some() && !self.loose.contains(&self.pc) {
            let is_loose =
                |is_loose: &dyn Fn(Lane) -> bool| lanes_of(threads.lanes).any(|lane| is_loose(self.lane(lane)));
            if notes.is_loose.as_ref().is_none_or(|holds| is_loose(holds)) {
                self.loose.insert(self.pc);
            }
        }
        Ok(false)
    }

    /// Sends some lanes of the group to each of these instructions, and the rest to the next one.
    fn part(&mut self, join: u32, is_uniform: bool, taken: &[(u32, u32)]) -> Result<Flow, Stop> {
        let staying = taken.iter().fold(self.group.lanes, |staying, (_, lanes)| staying & !lanes);
        if let (&[(target, _)], 0) = (taken, staying) {
            return Ok(Flow::Jump(target));
        }
        Fault::undefined_if(is_uniform, "a .uni branch or call diverges")?;
        match *taken {
            [side] => self.machine.diverge(self.group, join, &mut [(self.pc + 1, staying), side]),
            _ => self.machine.diverge(self.group, join, &mut [&[(self.pc + 1, staying)], taken].concat()),
        }
        Ok(Flow::Handed)
    }

    /// Sorts lanes by the value of an operand.
    fn by_value(&self, input: Input, mut lanes: u32) -> Vec<(u64, u32)> {
        let mut groups = Vec::new();
        while lanes != 0 {
            let alike = self.registers.alike(&[input.low, input.high], lanes);
            groups.push((self.lane(alike.trailing_zeros() as usize).u64(input), alike));
            lanes &= !alike;
        }
        groups
    }
}
