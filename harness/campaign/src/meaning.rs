//! The meaning oracle: the emulator on the reference and on a compiler's PTX, from the same memory.
//!
//! The reference must end cleanly, or the case says nothing. Then any fault, any other event and any other byte is
//! the compiler's doing. Both sides use the same semantics, so a mistake in those cancels out and raises no alarm.

use crate::{
    Kind, Verdict,
    verdict::{Fail, Lines, Symptom},
};
use nvconform_isa::{Launch, Stage};
use nvconform_machine::{Ending, Stop};
use nvconform_ops::scaffolding_at;
use nvconform_ptx::{Emulator, Program, Run};

/// A compiled kernel that takes this many times the reference's steps is taken not to end. No lowering of the same
/// loops comes near that, and a loop whose counter never repeats a state cannot be proved endless.
const ENDLESS_FACTOR: u64 = 100;

/// The reference's text with what it parses to.
pub struct Reference {
    pub text: String,
    pub program: Program,
}

impl Reference {
    pub fn parse(text: String) -> Result<Reference, Verdict> {
        let program = Program::parse(&text)
            .map_err(|error| Verdict::Inconclusive(format!("the emulator cannot read the reference: {error}")))?;
        Ok(Reference { text, program })
    }
}

pub fn parse_compiled(ptx: &str) -> Result<Program, Verdict> {
    Program::parse(ptx)
        .map_err(|error| Verdict::Inconclusive(format!("the emulator cannot read the PTX: {}", error.message)))
}

/// An emulator with its buffers, for one thread.
#[derive(Default)]
pub struct Checker {
    emulator: Emulator,
    pub initial: Vec<u8>,
    pub expected: Run,
    pub actual: Run,
}

impl Checker {
    /// Runs the reference. Fails if the case itself is at fault.
    pub fn expect(&mut self, reference: &Program, launch: &Launch) -> Result<(), Verdict> {
        launch.write_initial(&mut self.initial);
        self.emulator.run(reference, launch, &self.initial, &mut self.expected);
        match self.expected.ending {
            Some(Ending { stop, .. }) => Err(Verdict::Inconclusive(format!("the reference does not finish: {stop}"))),
            None => Ok(()),
        }
    }

    pub fn changes_memory(&self) -> bool {
        self.expected.memory != self.initial
    }

    /// Runs another program from the memory that [`Checker::expect`] started with, and says if it leaves the same.
    pub fn agrees(&mut self, program: &Program, launch: &Launch) -> bool {
        self.emulator.run(program, launch, &self.initial, &mut self.actual);
        self.actual.ending.is_none() && self.actual.memory == self.expected.memory
    }

    /// Runs a compiler's PTX on the launch that [`Checker::expect`] last had. A failure has no data yet.
    pub fn compare(&mut self, reference: &Reference, compiled: &Program, launch: &Launch) -> Result<(), Verdict> {
        let same_memory = self.agrees(compiled, launch);
        let (expected, actual) = (&self.expected, &self.actual);
        let stop = actual.ending.map(|ending| (ending.stop, ending.site.line));
        let events = expected.events.difference(&actual.events, stop.is_some());
        let (mut scaffolding, mut lines) = (None, Lines { ptx: stop.map(|(_, line)| line), reference: None });
        let (rule, message) = match (events, stop) {
            (None, None) if same_memory => return Ok(()),
            (Some(difference), stop) => {
                scaffolding = difference.line.and_then(|line| scaffolding_at(&reference.text, line)).map(String::from);
                let line = |side: &Option<(u32, Vec<u64>)>| side.as_ref().map(|&(line, _)| line);
                lines = Lines { ptx: line(&difference.actual), reference: line(&difference.expected) };
                let side = |side: &Option<(u32, Vec<u64>)>| {
                    side.as_ref().map_or("nothing more".into(), |(line, operands)| {
                        format!("line {line} with operands {operands:x?}")
                    })
                };
                let then = stop.map_or(String::new(), |(stop, line)| {
                    format!("\nthe compiled kernel then stops at line {line}: {stop}")
                });
                let (thread, wanted, got) = (difference.thread, side(&difference.expected), side(&difference.actual));
                (
                    difference.to_string(),
                    format!(
                        "in thread {thread}, the reference runs {wanted}\nand the compiled kernel runs {got}{then}"
                    ),
                )
            }
            (None, Some((Stop::StepLimit, line))) if actual.steps / ENDLESS_FACTOR > expected.steps => {
                let steps = format!("{} steps, where the reference ends after {}", actual.steps, expected.steps);
                ("it does not end".into(), format!("the compiled kernel is at line {line} after {steps}"))
            }
            (None, Some((stop @ (Stop::StepLimit | Stop::Unknown(_)), _))) => {
                return Err(Verdict::Inconclusive(format!("the emulator gives up: {stop}")));
            }
            (None, Some((Stop::Fault(fault), line))) => {
                (fault.to_string(), format!("at line {line} of the compiled kernel: {fault}"))
            }
            (None, None) => match first_difference(launch, &expected.memory, &actual.memory) {
                Some(message) => ("it leaves other bytes in memory".into(), message),
                None => return Ok(()),
            },
        };
        let symptom = Symptom { kind: Kind::WrongCode, stage: Stage::Llc, rule, scaffolding };
        Err(Verdict::Fail(Box::new(Fail {
            symptom,
            seen: Stage::Emulator,
            message,
            data: None,
            assumed: expected.assumed,
            lines,
        })))
    }
}

/// Describes the first byte in which two memory images differ.
pub fn first_difference(launch: &Launch, expected: &[u8], actual: &[u8]) -> Option<String> {
    let mut differences = launch.differences(expected, actual);
    let (buffer, offset, at) = differences.next()?;
    let (role, offset) = (launch.buffers[buffer].role, offset as i64 - nvconform_isa::launch::GUARD as i64);
    let count = 1 + differences.count();
    Some(format!(
        "{count} bytes differ; the first is byte {offset} of the {role} buffer, which is {:#04x} and should be {:#04x}",
        actual[at], expected[at]
    ))
}
