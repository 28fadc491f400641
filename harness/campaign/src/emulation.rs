//! Running a user's PTX on a launch of theirs, and saying how that went.

use crate::{LaunchFile, files, store::OwnedFolder};
use anyhow::{Context, Result, anyhow, bail, ensure};
use nvconform_isa::{Invocation, Named};
use nvconform_machine::{Ending, Linkage, Options, Site, Stop};
use nvconform_ptx::{Emulator, ErrorKind, ItemKind, Looseness, MAX_PTX_BYTES, Module, Program};
use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
};

/// Warp instructions in one launch. They take a few minutes.
pub const DEFAULT_STEPS: u64 = 10_000_000_000;

/// The longest part of a line that a message quotes.
const QUOTED_CHARACTERS: usize = 120;

/// The runs of undefined bytes that a note lists for one buffer.
const LISTED_RUNS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Clean,
    /// A trap, a race or undefined behaviour.
    Fault,
    CannotTell,
}

pub struct Emulation {
    pub conclusion: Conclusion,
    /// What to tell the user, line by line.
    pub account: Vec<String>,
}

/// A file of PTX, for messages that point into it.
struct Listing<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Listing<'_> {
    fn quote(&self, Site { line, thread }: Site) -> [String; 2] {
        let words = self.text.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default().split_whitespace();
        let quoted: String = words.collect::<Vec<_>>().join(" ").chars().take(QUOTED_CHARACTERS).collect();
        let thread = thread.map_or("an asynchronous copy".into(), |thread| thread.to_string());
        [format!("{}:{line}: {quoted}", self.path.display()), format!("    in {thread}")]
    }

    fn describe(
        &self,
        ending: &Ending,
        invocation: &Invocation,
        emulator: &Emulator,
        program: &Program,
    ) -> Vec<String> {
        let mut account = Vec::from(self.quote(ending.site));
        let location =
            ending.location.map(|location| emulator.machine.name_location(location, &program.linkage, invocation));
        account.extend(location.map(|location| format!("    at {location}")));
        if let Some(other) = ending.other {
            account.push(format!("The earlier {} is", if other.writes { "write" } else { "read" }));
            account.extend(self.quote(other.site));
        }
        if let Some(line) = ending.origin.filter(|&line| line != ending.site.line) {
            let [quoted, _] = self.quote(Site { line, thread: None });
            account.extend(["The undefined value comes from".into(), quoted]);
        }
        account
    }
}

/// One line for each form whose bits may differ on a GPU, and one for the assumptions.
fn caveats(emulator: &Emulator, program: &Program) -> Vec<String> {
    let mut first_lines = BTreeMap::new();
    for (looseness, line, form) in emulator.loose_results(program) {
        first_lines.entry(form).or_insert((looseness, line));
    }
    let caveat = |(form, (looseness, line))| match looseness {
        Looseness::Approximate(..) => {
            format!("Note: {form} (line {line}) is approximate; a GPU's bits may differ within the ISA's bound")
        }
        Looseness::Unspecified => {
            format!("Note: {form} (line {line}) gave a result that the ISA leaves to the machine")
        }
    };
    let assumed: Vec<_> = emulator.machine.reading.assumed.iter().map(Named::name).collect();
    let assumed =
        (!assumed.is_empty()).then(|| format!("Note: the run rests on these assumptions: {}", assumed.join(", ")));
    first_lines.into_iter().map(caveat).chain(assumed).collect()
}

fn undefined_note(name: &str, runs: &[Range<u64>]) -> String {
    let spell = |run: &Range<u64>| match run.end - run.start {
        1 => run.start.to_string(),
        _ => format!("{} to {}", run.start, run.end - 1),
    };
    let listed: Vec<_> = runs.iter().take(LISTED_RUNS).map(spell).collect();
    let more = if runs.len() > LISTED_RUNS { " and more" } else { "" };
    let count: u64 = runs.iter().map(|run| run.end - run.start).sum();
    format!("Note: `{name}` ends with undefined values in {count} of its bytes: {}{more}", listed.join(", "))
}

fn output_name(name: &str) -> String {
    format!("{name}.bin")
}

/// Refuses an output that would take the place of an input, since the same launch would then never run again.
fn check_outputs(launch: &LaunchFile, out: &Path) -> Result<()> {
    let inputs: Vec<PathBuf> = launch.inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    for (name, _) in launch.invocation.buffers.iter().chain(&launch.invocation.variables) {
        let path = out.join(output_name(name));
        let is_input = path.canonicalize().is_ok_and(|path| inputs.contains(&path));
        ensure!(!is_input, "{} is an input of the launch, and would be replaced; choose another --out", path.display());
    }
    Ok(())
}

impl Emulation {
    /// Leaves the final bytes of each buffer and given variable in `out`, however the kernel ends.
    pub fn run(path: &Path, launch_path: &Path, out: &Path, (seed, steps): (u64, u64)) -> Result<Emulation> {
        let (text, launch) = (files::read_text(path, MAX_PTX_BYTES as u64)?, LaunchFile::read(launch_path)?);
        let (module, invocation) = (Module::parse(&text), &launch.invocation);
        ensure!(
            Module::target(&text).is_some(),
            "{} has no .version and .target, or has one that is malformed",
            path.display()
        );
        let given: Vec<_> = invocation.variables.iter().map(|(name, _)| name.clone()).collect();
        for name in &given {
            let is_declared =
                module.items.iter().any(|item| item.kind == ItemKind::Variable && item.names.contains(&name.as_str()));
            ensure!(is_declared, "{} has no variable `{name}`", path.display());
        }
        let program = match Program::link_with(&module, invocation.kernel.as_deref(), Linkage::default(), &given) {
            Ok(program) => program,
            Err(error) if error.kind == ErrorKind::Malformed => {
                bail!("{}:{}: {}", path.display(), error.line, error.message)
            }
            Err(error) => {
                let account = vec![format!("Cannot tell: {}:{}: {}", path.display(), error.line, error.message)];
                return Ok(Emulation { conclusion: Conclusion::CannotTell, account });
            }
        };
        let (mut emulator, linkage) = (Emulator::default(), &program.linkage);
        if let Some(name) = given.iter().find(|name| linkage.variable(name).is_none()) {
            bail!("the variable `{name}` of {} is in shared memory, which the host cannot set", path.display());
        }
        // A correct kernel stores undefined bytes too, such as the padding of a struct.
        emulator.machine.global.takes_undefined = true;
        let grid = emulator.machine.prepare(linkage, invocation).map_err(|reason| anyhow!(reason));
        let grid = grid.with_context(|| format!("{} does not fit {}", launch_path.display(), path.display()))?;
        check_outputs(&launch, out)?;
        drop(files::lock_folder(out)?);

        let ending = emulator.launch_loaded(
            &program,
            &grid,
            &Options { seed, steps, waits_time_out: true, records_events: false },
        );
        let (name, taken) = (&linkage.name, emulator.machine.steps());
        let (conclusion, headline) = match ending.as_ref().map_err(|ending| ending.stop) {
            Ok(()) => (Conclusion::Clean, format!("`{name}` ends cleanly after {taken} warp instructions")),
            Err(Stop::Fault(fault)) => (Conclusion::Fault, format!("Fault: {fault}")),
            Err(Stop::StepLimit) => (
                Conclusion::CannotTell,
                format!("Cannot tell: `{name}` still runs after {steps} warp instructions; raise --steps"),
            ),
            Err(Stop::Unknown(reason)) => (Conclusion::CannotTell, format!("Cannot tell: {reason}")),
        };
        let mut account = vec![headline];
        if let Err(ending) = &ending {
            account.extend(Listing { path, text: &text }.describe(ending, invocation, &emulator, &program));
        }
        account.extend(caveats(&emulator, &program));
        let undefined = emulator.machine.undefined_runs(linkage, invocation);
        account.extend(undefined.iter().map(|(name, runs)| undefined_note(name, runs)));

        let given = given.iter().filter_map(|name| linkage.variable(name));
        let variables: Vec<_> =
            given.map(|variable| (variable.name.as_str(), emulator.machine.bytes_of(variable).to_vec())).collect();
        let outputs =
            emulator.machine.buffers(invocation).chain(variables.iter().map(|(name, bytes)| (*name, &bytes[..])));
        let outputs: Vec<_> = outputs.map(|(name, bytes)| (output_name(name), bytes)).collect();
        OwnedFolder::open(out, "buffers")?.write(&outputs)?;
        let when = if conclusion == Conclusion::Clean { "" } else { ", as it stood then," };
        account.extend((!outputs.is_empty()).then(|| format!("Memory{when} is in {}", out.display())));
        Ok(Emulation { conclusion, account })
    }
}
