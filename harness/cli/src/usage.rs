//! Which command takes which of the common options.
//!
//! They may stand before or after the command's name, so the parser accepts each anywhere. One that the command
//! would ignore is then refused here, and it is left out of that command's help.

use crate::arguments::{Cli, GpuUse};
use clap::{ArgMatches, Command, CommandFactory, FromArgMatches, error::ErrorKind, parser::ValueSource};

/// The commands that run tools.
const COMPILING: &[&str] = &["run", "sweep", "check", "replay", "explain", "minimize", "bundle"];
const LIST: &[&str] = &["toolchain list"];

/// The commands that take an option, by its long name. `None` if it is no common option.
fn takers(option: &str) -> Option<Vec<&'static str>> {
    let groups: &[&[&str]] = match option {
        "toolchain" | "no-cache" | "memory-limit" => &[COMPILING, LIST],
        "ptxas" => &[COMPILING],
        "timeout" => &[COMPILING, LIST, &["execute"]],
        "jobs" => &[COMPILING, LIST, &["execute", "merge", "report"]],
        "out" => &[COMPILING, &["emulate", "execute", "accept", "merge", "report"]],
        "known" | "no-known" => &[&["run", "sweep", "check", "replay", "explain", "minimize", "execute"]],
        "target" => &[&["run", "sweep", "check", "explain", "minimize", "bundle"]],
        "shard" => &[&["run", "sweep", "bundle", "execute"]],
        "seed" => &[&["run", "check", "explain", "minimize", "bundle", "emulate"]],
        "time" => &[&["run", "execute"]],
        "gpu" => &[&["run"]],
        _ => return None,
    };
    Some(groups.concat())
}

fn is_ignored(option: &clap::Arg, command: &str) -> bool {
    option.get_long().and_then(takers).is_some_and(|takers| !takers.contains(&command))
}

/// Gives each command below this one its own copy of the common options. Those that it ignores are hidden, or with
/// `omit` left out.
fn tailor(command: Command, path: &str, common: &[clap::Arg], omit: bool) -> Command {
    command.mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name()).trim_start().to_string();
        let own = common.iter().filter(|option| !omit || !is_ignored(option, &path));
        let own: Vec<_> = own.map(|option| option.clone().hide(is_ignored(option, &path)).global(!omit)).collect();
        tailor(inner.args(own), &path, common, omit)
    })
}

fn definition(omit: bool) -> Command {
    let command = Cli::command();
    let common: Vec<_> = command.get_arguments().filter(|option| option.is_global_set()).cloned().collect();
    tailor(command.mut_args(|option| option.global(!omit)), "", &common, omit)
}

/// The commands with only the options that they take.
pub fn for_completions() -> Command {
    definition(true)
}

/// The command's name, as `run` or `toolchain list`.
fn path_of(matches: &ArgMatches) -> String {
    let names = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand()).map(|(name, _)| name);
    names.collect::<Vec<_>>().join(" ")
}

/// Reads the command line, or exits with the reason why it cannot.
pub fn parse() -> Cli {
    let mut definition = definition(false);
    let matches = definition.get_matches_mut();
    let (cli, command) = (Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()), path_of(&matches));
    // These two say what the command does anyway.
    let gpu_as_ever = cli.options.gpu == if command == "execute" { GpuUse::Require } else { GpuUse::Off };
    let is_refused = |option: &&clap::Arg| {
        is_ignored(option, &command)
            && matches.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine)
            && !(option.get_id() == "gpu" && gpu_as_ever)
    };
    if let Some(option) = definition.get_arguments().find(is_refused).and_then(clap::Arg::get_long) {
        let takers = takers(option).unwrap_or_default().join(", ");
        let message = format!("--{option} does not apply to `{command}`; it applies to {takers}\n");
        clap::Error::raw(ErrorKind::ArgumentConflict, message).exit();
    }
    cli
}

#[test]
fn every_common_option_names_commands_that_exist() {
    let definition = definition(false);
    definition.clone().debug_assert();
    for option in definition.get_arguments().filter(|option| option.is_global_set()) {
        for path in takers(option.get_long().unwrap()).unwrap_or_else(|| panic!("no command takes {option}")) {
            assert!(
                path.split(' ').try_fold(&definition, |outer, name| outer.find_subcommand(name)).is_some(),
                "{path}"
            );
        }
    }
}
