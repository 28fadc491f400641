//! Runs LLVM IR on the machine, after the LangRef.
//!
//! A group of lanes takes one step at a time, and each lane computes it on its own. Undefined behaviour is a fault, and
//! so is a branch or an address that the LangRef leaves open, since the core could then follow only one of the ways.

mod calls;
mod constants;
mod effects;
pub(crate) mod float;
mod guest;
mod integer;
mod intrinsics;
mod link;
mod memory;
mod program;
mod promises;
mod pure;
pub(crate) mod scalar;

pub use link::Dialect;
pub use program::Program;

use crate::{Op, Type};
use memory::Cells;
use nvconform_isa::Fault;
use nvconform_machine::{Byte, Core, Ending, Grid, Machine, NO_JOIN, Options, Stop, Threads, Turn, memory::Space};
use nvconform_ptx::{Fragments, Guest};
use program::{Action, Edge, Source, Step};
use promises::Promises;
use pure::Computation;
use scalar::{Leeway, Scalar};
use std::{
    hash::{Hash, Hasher},
    ops::Range,
};

/// The machine with the IR core on it. It is reused from launch to launch, to spare its allocations.
#[derive(Default)]
pub struct Interpreter {
    pub machine: Machine,
    state: State,
}

/// What a launch met that bears on how far it can be compared with another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notes {
    /// Whether any value had open bits, so that a compiled form may well use undefined ones.
    pub has_open_values: bool,
    /// Whether PTX got an address that each compiler chooses, so that its requests may differ.
    pub has_lent_address: bool,
}

#[derive(Default)]
struct State {
    /// 32 for each resident warp.
    threads: Vec<Thread>,
    guest: Guest,
    cells: Cells,
    notes: Notes,
    /// The places of what initialisers leave undefined in constant memory, of which the machine keeps no record.
    undefined_constants: Vec<Range<u64>>,
}

#[derive(Default, Hash)]
struct Thread {
    frames: Vec<Frame>,
    /// The local addresses of what is on its stack.
    objects: Vec<Range<u64>>,
    /// Whether the fragment that it is in has such an address, and whether it has a value with open bits.
    has_lent_address: bool,
    has_lent_open: bool,
}

#[derive(Default, Hash)]
struct Frame {
    routine: usize,
    registers: Vec<Scalar>,
    /// The instruction that called it.
    call: u32,
    stack_start: u64,
    /// A pointer to the arguments that a variadic function has no parameters for.
    extra_arguments: Scalar,
}

struct IrCore<'a, 'm> {
    program: &'a Program<'m>,
    state: &'a mut State,
}

/// One thread at one instruction.
struct Lane<'a, 'm> {
    program: &'a Program<'m>,
    machine: &'a mut Machine,
    thread: &'a mut Thread,
    guest: &'a mut Guest,
    cells: &'a mut Cells,
    notes: &'a mut Notes,
    threads: Threads,
    pc: u32,
}

impl Interpreter {
    /// Runs a grid on a machine that [`Machine::prepare`] has set up with the program's linkage.
    pub fn launch(&mut self, program: &Program, grid: &Grid, options: &Options) -> Result<(), Box<Ending>> {
        let State { guest, cells, notes, undefined_constants, .. } = &mut self.state;
        *undefined_constants = program
            .undefined
            .iter()
            .filter(|range| Space::of_generic(range.start).0 == Space::Constant)
            .cloned()
            .collect();
        guest.begin_launch();
        *notes = Notes::default();
        *cells = program.loose_values.iter().map(|&(place, width, value)| ((0, place), (width, value))).collect();
        let global = &mut self.machine.global;
        global.takes_undefined = true;
        let loose = program.loose_values.iter().map(|&(place, width, _)| place..place + u64::from(width.div_ceil(8)));
        global.undefined.extend(
            program
                .undefined
                .iter()
                .cloned()
                .chain(loose)
                .filter(|range| Space::of_generic(range.start).0 == Space::Global)
                .flatten(),
        );
        let grid = Grid { static_shared_bytes: program.linkage.static_shared_bytes, ..*grid };
        self.machine.launch(&mut IrCore { program, state: &mut self.state }, &grid, options)
    }

    pub fn notes(&self) -> Notes {
        self.state.notes
    }

    /// The bytes that the last launch has left in global memory of which nothing can be compared.
    pub fn open_bytes(&self) -> usize {
        self.machine.global.undefined.len().saturating_sub(self.bounded_bytes())
    }

    /// Those that are not exact, and yet not open.
    fn bounded_bytes(&self) -> usize {
        let is_bounded = |value: &Scalar, width| match value.leeway {
            Leeway::Poison | Leeway::Address => false,
            leeway => leeway != Leeway::Any || value.open != scalar::mask(width),
        };
        let bounded = self.state.cells.iter().filter(|(_, (width, value))| is_bounded(value, *width));
        let places = bounded.flat_map(|(&(_, place), &(width, _))| place..place + u64::from(width.div_ceil(8)));
        places.filter(|place| self.machine.global.undefined.contains(place)).count()
    }

    /// Whether it has written global memory, which held `before`, and left nothing there to compare.
    pub fn leaves_all_open(&self, before: &[u8]) -> bool {
        self.open_bytes() > 0 && self.bounded_bytes() == 0 && !self.machine.global.has_changed_defined(before)
    }

    /// The first bytes of `actual` that no correct compiler could leave where the last launch left `expected`, in
    /// global or constant memory from a generic address on.
    pub fn first_mismatch(&self, address: u64, expected: &[u8], actual: &[u8]) -> Option<Range<usize>> {
        let is_undefined = |place: u64| {
            self.machine.global.undefined.contains(&place)
                || self.state.undefined_constants.iter().any(|range| range.contains(&place))
        };
        let byte = |at: usize| Byte { value: expected[at], is_undefined: is_undefined(address + at as u64) };
        let differing = (0..expected.len().min(actual.len()))
            .filter(|_| expected != actual)
            .filter(|&at| expected[at] != actual[at]);
        differing.into_iter().find_map(|at| {
            let nearest = self.state.cells.range((0, address)..=(0, address + at as u64)).next_back();
            let cell = nearest.map(|(&(_, start), cell)| ((start - address) as usize, cell));
            let cell = cell.map(|(start, cell)| (start..start + cell.0.div_ceil(8) as usize, cell));
            let Some((range, cell)) = cell.filter(|(range, _)| range.contains(&at) && range.end <= actual.len()) else {
                return (!byte(at).is_undefined).then_some(at..at + 1);
            };
            let value = memory::from_bytes(&range.clone().map(byte).collect::<Vec<_>>(), cell.0, Some(cell));
            let bits = actual[range.clone()].iter().rfold(0, |all, &byte| all << 8 | u128::from(byte));
            (!value.allows(bits & scalar::mask(cell.0))).then_some(range)
        })
    }
}

impl<'m> Program<'m> {
    fn step(&self, pc: u32) -> &Step<'m> {
        &self.steps[(pc - Fragments::HOST_CODE) as usize]
    }
}

impl<'m> IrCore<'_, 'm> {
    fn lane<'a>(&'a mut self, machine: &'a mut Machine, threads: Threads, pc: u32) -> Lane<'a, 'm> {
        let State { threads: all, guest, cells, notes, .. } = &mut *self.state;
        Lane {
            program: self.program,
            machine,
            thread: &mut all[32 * threads.warp + threads.first_lane()],
            guest,
            cells,
            notes,
            threads,
            pc,
        }
    }
}

impl Core for IrCore<'_, '_> {
    fn lines(&self) -> u32 {
        self.program.lines
    }

    fn warp_bytes(&self) -> usize {
        32 * size_of::<Scalar>() * self.program.routines.iter().map(|routine| routine.registers).sum::<usize>()
    }

    fn start(&mut self, machine: &mut Machine, threads: Threads) -> Result<u32, Stop> {
        let all = &mut self.state.threads;
        all.resize_with(all.len().max(32 * (threads.warp + 1)), Thread::default);
        all[32 * threads.warp..][..32].fill_with(Thread::default);
        self.program.fragments.iter().try_for_each(|fragments| self.state.guest.start(fragments, machine, threads))?;
        threads.each().try_fold(0, |_, thread| self.lane(machine, thread, 0).enter_kernel())
    }

    fn run(&mut self, machine: &mut Machine, turn: Turn) -> Result<(), Stop> {
        let (program, group, mut pc) = (self.program, turn.threads, turn.pc);
        if let Some(fragments) = program.fragments.as_ref().filter(|_| pc < Fragments::HOST_CODE) {
            return self.state.guest.run(fragments, machine, turn);
        }
        let mut sides: Vec<(u32, u32)> = Vec::new();
        loop {
            let (step, mut finished) = (program.step(pc), 0);
            sides.clear();
            for thread in machine.in_some_order(group) {
                machine.focus_on(step.instruction.line, thread);
                let Some(next) = self.lane(machine, thread, pc).take(step)? else {
                    finished |= thread.lanes;
                    continue;
                };
                match sides.iter_mut().find(|(own, _)| *own == next) {
                    Some((_, lanes)) => *lanes |= thread.lanes,
                    None => sides.push((next, thread.lanes)),
                }
            }
            let is_over = machine.spend(1);
            match (&step.action, &sides[..]) {
                (Action::Call(_) | Action::Enter(..), _) => machine.warp(group).expect_return(pc + 1, group.lanes),
                (_, &[(next, _)]) if finished == 0 && next != turn.join && !(is_over && next <= pc) => {
                    pc = next;
                    continue;
                }
                _ => {}
            }
            let join = if let (Action::Jump { join, .. }, 2..) = (&step.action, sides.len()) { *join } else { NO_JOIN };
            machine.diverge(group, join, &mut sides);
            return if finished == 0 { Ok(()) } else { machine.exit(group.with(finished)) };
        }
    }

    fn hash_warp(&self, warp: usize, mut hasher: &mut dyn Hasher) {
        self.state.threads[32 * warp..][..32].hash(&mut hasher);
        if self.program.fragments.is_some() {
            self.state.guest.hash_warp(warp, hasher);
        }
    }
}

impl Lane<'_, '_> {
    fn frame(&self) -> &Frame {
        self.thread.frames.last().expect("a thread that runs has a frame")
    }

    fn read<'s>(&'s self, source: &'s Source) -> &'s [Scalar] {
        match source {
            Source::Registers(registers) => &self.frame().registers[registers.clone()],
            Source::Constant(leaves) => leaves,
        }
    }

    fn write(&mut self, registers: &Range<usize>, leaves: &[Scalar]) {
        let frame = self.thread.frames.last_mut().expect("a thread that runs has a frame");
        frame.registers[registers.clone()].iter_mut().zip(leaves).for_each(|(register, leaf)| *register = *leaf);
    }

    fn hold(&self, promises: &Promises, leaves: &mut [Scalar], ty: &Type) -> Result<(), Fault> {
        promises.hold(leaves, ty, self.program.layout, &|space, address| self.object_at(space, address))
    }

    /// Gives a step its result.
    fn finish(&mut self, step: &Step, mut leaves: Vec<Scalar>) -> Result<(), Fault> {
        self.hold(&step.promises, &mut leaves, &step.instruction.ty)?;
        self.notes.has_open_values |= leaves.iter().any(|leaf| leaf.open != 0 && leaf.leeway != Leeway::Address);
        self.write(&step.result, &leaves);
        Ok(())
    }

    /// Takes a step, and returns the next instruction unless the thread has finished.
    fn take(&mut self, step: &Step) -> Result<Option<u32>, Stop> {
        let values: Vec<_> = step.operands.iter().map(|source| self.read(source).to_vec()).collect();
        let operands: Vec<_> = values.iter().map(Vec::as_slice).collect();
        let own = Computation {
            instruction: step.instruction,
            operands: &operands,
            layout: self.program.layout,
            environment: step.environment,
        };
        let result = match &step.action {
            Action::Compute => own.evaluate(Some(&|space, address| self.object_at(space, address)))?,
            Action::Intrinsic(evaluate) => evaluate(&own),
            Action::Memory => self.affect_memory(&own)?,
            &Action::Builtin(builtin) => self.run_builtin(builtin, &own)?,
            Action::Jump { edges, .. } => return Ok(Some(self.jump(&own, edges)?)),
            Action::Call(promises) => return self.call(&own, promises).map(Some),
            Action::Return => return self.leave(operands.concat()),
            Action::Unreachable => return Err(Fault::Undefined("`unreachable` is reached").into()),
            &Action::Enter(fragment, ref meaning) => return Ok(Some(self.enter_fragment(&own, fragment, meaning)?)),
            &Action::Resume(fragment) => {
                return Ok(self.resume_from_fragment(step, fragment).map(|()| Some(self.pc + 1))?);
            }
        };
        self.finish(step, result)?;
        Ok(Some(self.pc + 1))
    }

    fn jump(&mut self, own: &Computation, edges: &[Edge]) -> Result<u32, Fault> {
        let condition =
            own.element(0, 0).known().ok_or(Fault::Undefined("a branch on a value that is open or poison"))?;
        let side = match own.instruction.op {
            Op::Switch => (1..own.operands.len()).find(|&case| own.element(case, 0).bits == condition).unwrap_or(0),
            _ => usize::from(condition == 0 && edges.len() == 2),
        };
        // All phis read before any is written.
        let Edge { target, phis } = &edges[side];
        let values: Vec<_> = phis
            .iter()
            .map(|(instruction, _, source)| Computation { instruction, ..*own }.passed(self.read(source).into()))
            .collect();
        phis.iter().zip(values).for_each(|((_, registers, _), leaves)| self.write(registers, &leaves));
        Ok(*target)
    }
}
