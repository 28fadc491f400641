//! One data set on the reference and on each later form.

use crate::forms::{Form, Forms};
use nvconform_ir::Interpreter;
use nvconform_isa::{Fault, Invocation, Stage};
use nvconform_machine::{
    Ending, EventDifference, Grid, Linkage, Machine, Options, Stop, buffer_address, memory::Space,
};
use nvconform_ptx::Emulator;
use std::ops::Range;

/// A form that takes this many times the reference's steps, and some more for what a back end expands into a loop, is
/// taken not to end.
const ENDLESS_FACTOR: u64 = 1000;
const SPARE_STEPS: u64 = 2_000_000;

/// The other schedules under which threads must give the same result before a difference from it counts.
const SCHEDULES: u64 = 8;

/// The machines, which are reused from launch to launch.
#[derive(Default)]
pub struct Bench {
    reference: Interpreter,
    interpreter: Interpreter,
    emulator: Emulator,
    /// Global memory before the reference ran.
    initial: Vec<u8>,
    compiled_steps: u64,
}

pub enum Outcome {
    Agrees,
    Skipped(String),
    Differs(Stage, Mismatch),
    Misfit(String),
}

pub enum Mismatch {
    Memory {
        name: String,
        range: Range<usize>,
        expected: Vec<u8>,
        actual: Vec<u8>,
    },
    Event(EventDifference),
    Stop(Box<Ending>),
    LostTrap,
    /// A variable, with the bytes that it needs and those that it gets.
    Shrunk(String, u64, usize),
}

impl Mismatch {
    pub fn rule(&self) -> String {
        match self {
            Mismatch::Memory { .. } => "a result differs".into(),
            Mismatch::Event(difference) => difference.to_string(),
            Mismatch::Stop(ending) if ending.stop == Stop::StepLimit => "it never ends".into(),
            Mismatch::Stop(ending) => ending.stop.to_string(),
            Mismatch::LostTrap => "a trap is lost".into(),
            Mismatch::Shrunk(..) => "a variable gets too few bytes".into(),
        }
    }

    pub fn line(&self) -> Option<u32> {
        match self {
            Mismatch::Event(difference) => difference.actual.as_ref().map(|&(line, _)| line),
            Mismatch::Stop(ending) => Some(ending.site.line),
            _ => None,
        }
    }
}

/// How a launch ends.
type Ended = Result<(), Box<Ending>>;

fn is_alone(grid: &Grid) -> bool {
    grid.block_threads() == 1 && grid.blocks == [1; 3]
}

fn is_trap(ended: &Ended) -> bool {
    ended.as_ref().is_err_and(|ending| ending.stop == Stop::Fault(Fault::TRAP))
}

fn prepare(machine: &mut Machine, linkage: &Linkage, launch: &Invocation, only_requests: bool) -> Result<Grid, String> {
    (machine.only_records, machine.global.takes_undefined) = (only_requests, true);
    machine.prepare(linkage, launch)
}

impl Bench {
    /// What the last data set cost, in steps of one thread of IR. One of those takes as long as a few of a warp of PTX.
    pub fn cost(&self) -> u64 {
        let reference = &self.reference.machine;
        reference.steps() * u64::from(reference.grid().block_threads().min(32)) + self.compiled_steps / 4
    }

    pub fn reference_steps(&self) -> u64 {
        self.reference.machine.steps()
    }

    pub fn open_bytes(&self) -> usize {
        self.reference.open_bytes()
    }

    fn expect(
        &mut self,
        forms: &Forms,
        launch: &Invocation,
        only_requests: bool,
        options: Options,
    ) -> Result<Ended, String> {
        let grid = prepare(&mut self.reference.machine, &forms.input.linkage, launch, only_requests)?;
        self.initial.clone_from(&self.reference.machine.global.image);
        Ok(self.reference.launch(&forms.input, &grid, &options))
    }

    pub fn try_launch(&mut self, forms: &Forms, launch: &Invocation, only_requests: bool, steps: u64) -> Outcome {
        self.compiled_steps = 0;
        let options = Options { seed: 0, steps, waits_time_out: true, records_events: true };
        let expected = match self.expect(forms, launch, only_requests, options) {
            Err(reason) => return Outcome::Misfit(reason),
            Ok(ended) if is_trap(&ended) => ended,
            Ok(Err(ending)) => return Outcome::Skipped(format!("the input itself stops: {}", ending.stop)),
            Ok(ended) => ended,
        };
        let later =
            Options { steps: self.reference.machine.steps().saturating_mul(ENDLESS_FACTOR) + SPARE_STEPS, ..options };
        for (stage, form) in &forms.later {
            let machine =
                if let Form::Ir(_) = form { &mut self.interpreter.machine } else { &mut self.emulator.machine };
            let actual = match (prepare(machine, form.linkage(), launch, only_requests), form) {
                (Err(reason), _) => return Outcome::Misfit(reason),
                (Ok(grid), Form::Ir(program)) => self.interpreter.launch(program, &grid, &later),
                (Ok(grid), Form::Ptx(program)) => self.emulator.launch_loaded(program, &grid, &later),
            };
            if let Form::Ptx(_) = form {
                self.compiled_steps = self.emulator.machine.steps();
            }
            let mismatch = match self.compare(forms, form, launch, (&expected, &actual)) {
                Ok(None) => continue,
                Ok(Some(mismatch)) => mismatch,
                // The PTX will tell if optimised IR that cannot be judged is wrong.
                Err(_) if *stage == Stage::Opt => continue,
                Err(reason) => return Outcome::Skipped(reason),
            };
            return match self.doubt(forms, form, launch, only_requests, options) {
                Some(reason) => Outcome::Skipped(reason.into()),
                None => Outcome::Differs(*stage, mismatch),
            };
        }
        let says_nothing = self.reference.machine.events.is_empty() && self.reference.leaves_all_open(&self.initial);
        if says_nothing {
            Outcome::Skipped("all that it writes is poison, undefined, or left open by fast-math flags".into())
        } else {
            Outcome::Agrees
        }
    }

    /// Why a difference from the reference that has just run may be no compiler's fault.
    fn doubt(
        &mut self,
        forms: &Forms,
        form: &Form,
        launch: &Invocation,
        only_requests: bool,
        options: Options,
    ) -> Option<&'static str> {
        let takes_addresses = forms.input.takes_addresses() || self.reference.machine.events.has_strong_access();
        if form.linkage().has_new_variable && takes_addresses {
            return Some("the compiler has moved or added a variable, so addresses differ");
        }
        let machine = &self.reference.machine;
        let (image, events, grid) = (machine.global.image.clone(), machine.events.clone(), *machine.grid());
        let varies = |seed| {
            let ended = self.expect(forms, launch, only_requests, Options { seed, ..options });
            let machine = &self.reference.machine;
            !ended.is_ok_and(|ended| ended.is_ok())
                || machine.global.image != image
                || events.difference(&machine.events, false).is_some()
        };
        (!is_alone(&grid) && (1..=SCHEDULES).any(varies)).then_some("the result depends on the order of the threads")
    }

    /// An error says why nothing can be told.
    fn compare(
        &mut self,
        forms: &Forms,
        form: &Form,
        launch: &Invocation,
        (expected, actual): (&Ended, &Ended),
    ) -> Result<Option<Mismatch>, String> {
        let (notes, is_ir) = (self.reference.notes(), matches!(form, Form::Ir(_)));
        let machine = if is_ir { &mut self.interpreter.machine } else { &mut self.emulator.machine };
        if is_trap(expected) {
            return Ok(actual.is_ok().then_some(Mismatch::LostTrap));
        }
        let events = self.reference.machine.events.difference(&machine.events, actual.is_err());
        let events = events
            .filter(|own| !notes.has_lent_address && (forms.has_memory_model || !own.is_weakening()))
            .map(Mismatch::Event);
        if let Err(ending) = actual {
            let has_others = !is_alone(machine.grid());
            // A compiler may add a load whose value it never uses, and may compute with what the input leaves open.
            let is_excused = match ending.stop {
                Stop::Unknown(_) => true,
                Stop::Fault(Fault::Undefined(_)) => {
                    is_ir || ending.other.is_some() && has_others || notes.has_open_values
                }
                _ => is_ir,
            };
            return match events {
                None if is_excused => Err(format!("the compiled form stops, which need not be wrong: {}", ending.stop)),
                _ => Ok(events.or(Some(Mismatch::Stop(ending.clone())))),
            };
        }

        let differing = |name: &str, address: u64, expected: &[u8], actual: &[u8]| {
            let range = self.reference.first_mismatch(address, expected, actual)?;
            Some(Mismatch::Memory { name: name.into(), range, expected: expected.into(), actual: actual.into() })
        };
        let buffers = self.reference.machine.buffers(launch).zip(machine.buffers(launch)).enumerate();
        if let Some(mismatch) = buffers.into_iter().find_map(|(index, ((name, expected), (_, actual)))| {
            differing(name, buffer_address(index), expected, actual)
        }) {
            return Ok(Some(mismatch));
        }
        for variable in &forms.input.linkage.variables {
            // An optimiser may do as it likes with a variable that only its module can see. A back end keeps them all.
            let is_kept = !forms.is_optimised || forms.input.is_visible(&variable.name);
            let compiled = form
                .linkage()
                .variables
                .iter()
                .find(|own| own.address == variable.address && own.space == variable.space);
            let Some(compiled) = compiled.filter(|_| is_kept) else { continue };
            let needed = forms.input.needed_bytes(&variable.name);
            if (compiled.declared as u64) < needed {
                return Ok(Some(Mismatch::Shrunk(variable.name.clone(), needed, compiled.declared)));
            }
            if variable.space == Space::Shared {
                continue;
            }
            let (expected, actual) = (self.reference.machine.bytes_of(variable).to_vec(), machine.bytes_of(compiled));
            let range = self.reference.first_mismatch(variable.space.window() + variable.address, &expected, actual);
            if let Some(range) = range {
                return Ok(Some(Mismatch::Memory {
                    name: format!("@{}", variable.name),
                    range,
                    expected,
                    actual: actual.into(),
                }));
            }
        }
        Ok(events)
    }
}
