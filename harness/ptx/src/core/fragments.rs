//! Pieces of PTX that another core runs in the middle of its own code: inline assembly, and what intrinsics stand for.
//!
//! The host writes a fragment's registers and sends lanes to its first instruction. From there this core has them, so
//! they may block, loop and diverge, until they leave for the instruction that the host named.

use super::{
    PtxCore, State,
    undefined::{Origin, Undefined},
};
use crate::{
    Looseness, Module, ParseError, Program,
    lane::Target,
    program::{Control, Op, Passed},
};
use nvconform_machine::{Core, Linkage, Machine, Stop, Threads, Turn};
use std::{hash::Hasher, ops::Range};

pub struct Fragment {
    /// Statements, in which register `i` is named by [`Fragment::register`].
    pub text: String,
    /// The bits of each register that the host reads or writes; 1 is a predicate.
    pub registers: Vec<u32>,
    /// The host's line, which all its instructions are reported under.
    pub line: u32,
    /// The host's instruction that follows. It must be at least [`Fragments::HOST_CODE`].
    pub resume: u32,
}

impl Fragment {
    pub fn register(index: usize) -> String {
        format!("%host_{index}")
    }
}

pub struct Fragments {
    program: Program,
    /// The instructions of each.
    code: Vec<Range<u32>>,
}

impl Fragments {
    /// The numbers of instructions from here on are free for the host.
    pub const HOST_CODE: u32 = 1 << 30;

    /// An error has the host's line.
    pub fn link(fragments: &[Fragment]) -> Result<Fragments, ParseError> {
        let (mut text, mut lines) = (String::from(".entry host() {}\n"), vec![0; 2]);
        let names: Vec<_> = (0..fragments.len()).map(|index| format!("fragment_{index}")).collect();
        for (fragment, name) in fragments.iter().zip(&names) {
            let declare = |(index, &bits): (usize, &u32)| match bits {
                1 => format!(".reg .pred {}", Fragment::register(index)),
                _ => format!(".reg .b{bits} {}", Fragment::register(index)),
            };
            let parameters: Vec<_> = fragment.registers.iter().enumerate().map(declare).collect();
            text += &format!(".func {name}({}) {{ {}\n}}\n", parameters.join(", "), fragment.text);
            lines.resize(lines.len() + fragment.text.matches('\n').count() + 2, fragment.line);
        }
        let host_line = |line: u32| lines.get(line as usize).copied().unwrap_or(0);
        let program = Program::link_with(&Module::parse(&text), Some("host"), Linkage::default(), &names);
        let mut program = program.map_err(|error| ParseError { line: host_line(error.line), ..error })?;
        let mut code = Vec::new();
        for (index, fragment) in fragments.iter().enumerate() {
            let entry = |index: usize| program.functions.get(index + 1).and_then(|function| function.entry);
            let is_plain =
                program.functions.len() == fragments.len() + 1 && program.functions[index + 1].frame_bytes == 0;
            let Some(start) = entry(index).filter(|_| is_plain && program.linkage.variables.is_empty()) else {
                return Err(ParseError::unsupported(
                    fragment.line,
                    "inline PTX that declares variables or functions is not run",
                ));
            };
            code.push(start..entry(index + 1).unwrap_or(program.instructions.len() as u32));
            for instruction in &mut program.instructions[start as usize..code[index].end as usize] {
                instruction.line = fragment.line;
                if let Op::Control(control) = &mut instruction.op
                    && matches!(**control, Control::Return { .. })
                {
                    **control = Control::Leave(fragment.resume);
                }
            }
        }
        Ok(Fragments { program, code })
    }

    pub fn entry(&self, fragment: usize) -> u32 {
        self.code[fragment].start
    }

    fn rows(&self, fragment: usize, register: usize) -> &[Target] {
        match &self.program.functions[fragment + 1].parameters[register] {
            Passed::Rows(rows) => rows,
            Passed::Frame { .. } => unreachable!("a fragment's parameters are registers"),
        }
    }
}

/// The registers of the fragments. It is reused from launch to launch.
#[derive(Default)]
pub struct Guest(State);

impl Guest {
    fn core<'a>(&'a mut self, fragments: &'a Fragments) -> PtxCore<'a> {
        PtxCore { program: &fragments.program, state: &mut self.0 }
    }

    pub fn begin_launch(&mut self) {
        self.0.loose.clear();
    }

    pub fn start(&mut self, fragments: &Fragments, machine: &mut Machine, threads: Threads) -> Result<(), Stop> {
        self.core(fragments).start(machine, threads).map(drop)
    }

    /// Takes a turn that starts below [`Fragments::HOST_CODE`].
    pub fn run(&mut self, fragments: &Fragments, machine: &mut Machine, turn: Turn) -> Result<(), Stop> {
        self.core(fragments).run(machine, turn)
    }

    pub fn hash_warp(&self, warp: usize, hasher: &mut dyn Hasher) {
        self.0.hash_warp(warp, hasher);
    }

    /// Gives one thread's register a value, of which the bits in `undefined` are not to be relied on.
    pub fn write(
        &mut self,
        fragments: &Fragments,
        (fragment, register): (usize, usize),
        thread: Threads,
        [value, undefined]: [u128; 2],
    ) {
        let registers = &mut self.0.warps[thread.warp].registers;
        for (&target, shift) in fragments.rows(fragment, register).iter().zip((0..).step_by(32)) {
            registers.write(target, thread.lanes, |_| (value >> shift) as u32);
            let undefined = Undefined { bits: (undefined >> shift) as u32, origin: Origin::Register, line: None };
            registers.set_undefined(target, thread.first_lane(), undefined);
        }
    }

    /// A register's value and its undefined bits.
    pub fn read(&self, fragments: &Fragments, (fragment, register): (usize, usize), thread: Threads) -> [u128; 2] {
        let (registers, lane) = (&self.0.warps[thread.warp].registers, thread.first_lane());
        fragments.rows(fragment, register).iter().rfold([0; 2], |[value, undefined], target| {
            let own = registers.undefined_in(target.slot, lane).map_or(0, |own| own.bits & target.mask);
            [value << 32 | u128::from(registers.row(target.slot)[lane]), undefined << 32 | u128::from(own)]
        })
    }

    /// Whether a fragment has given a result that the ISA leaves to the machine, or with `only_clocks` read a clock.
    pub fn was_unspecified(&self, fragments: &Fragments, fragment: usize, only_clocks: bool) -> bool {
        let notes = self
            .0
            .loose
            .range(fragments.code[fragment].clone())
            .filter_map(|&pc| fragments.program.instructions[pc as usize].notes.as_ref());
        notes
            .into_iter()
            .any(|notes| notes.looseness == Some(Looseness::Unspecified) && (notes.reads_clock || !only_clocks))
    }
}
