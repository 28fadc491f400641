//! The command line.

mod arguments;
mod checked;
mod commands;
mod explain;
mod options;
mod progress;
mod summary;
mod toolchains;
mod usage;

use nvconform_toolchain::{Interrupted, interrupt};
use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

const BAD_INPUT: u8 = 2;
const INTERRUPTED: u8 = 130;

/// `git bisect run` skips a commit on this status.
const CANNOT_JUDGE: u8 = 125;

fn main() -> ExitCode {
    let cli = usage::parse();
    let bisecting = matches!(cli.command, arguments::Command::Replay { bisect: true, .. });
    // The first signal lets the children be ended and the results be written. A later one does not wait, unless it
    // comes so soon that it is the same one, sent to the process and to its group.
    // An emulation has no children and no results to save.
    let (mut first, is_emulating) = (None, matches!(cli.command, arguments::Command::Emulate { .. }));
    let stop = move || match is_emulating || first.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1) {
        true => std::process::exit(INTERRUPTED.into()),
        false => interrupt(),
    };
    let status = ctrlc::set_handler(stop).map_err(Into::into).and_then(|()| commands::run(cli));
    ExitCode::from(status.unwrap_or_else(|error| {
        if error.is::<Interrupted>() {
            eprintln!("nvconform: interrupted");
            return INTERRUPTED;
        }
        eprintln!("nvconform: {}", summary::printable(&format!("{error:#}")));
        if bisecting { CANNOT_JUDGE } else { BAD_INPUT }
    }))
}
