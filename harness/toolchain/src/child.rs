//! Watches over a child process, and ends it when the user interrupts or its time is up.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::{
    os::unix::process::{CommandExt, ExitStatusExt},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes every running and later child end with [`Interrupted`].
pub fn interrupt() {
    INTERRUPTED.store(true, Relaxed);
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// The time that the whole command was given has passed. This says nothing about the tool that was running.
#[derive(Debug, thiserror::Error)]
#[error("the time was up")]
pub struct OutOfTime;

/// Fails with [`Interrupted`] or [`OutOfTime`] if work must not go on.
pub fn check_stop(deadline: Option<Instant>) -> Result<()> {
    if INTERRUPTED.load(Relaxed) {
        bail!(Interrupted);
    }
    if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
        bail!(OutOfTime);
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

impl Ending {
    /// Whether a signal from outside ended it, such as that of the kernel's out-of-memory killer.
    pub fn was_killed(self) -> bool {
        matches!(self, Ending::Signalled(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP))
    }
}

/// Runs a command in a process group of its own, and ends the whole group with it. Passing the `limit` is the
/// child's doing, and so an [`Ending`]. Passing the command's `deadline` is not, and so an error.
pub(crate) fn supervise(
    command: duct::Expression,
    limit: Option<Duration>,
    deadline: Option<Instant>,
) -> Result<Ending> {
    let grouped = command.stdin_null().unchecked().before_spawn(|command| {
        command.process_group(0);
        Ok(())
    });
    let (child, start) = (grouped.start()?, Instant::now());
    let ending = loop {
        match child.wait_timeout(Duration::from_millis(50))?.map(|output| output.status) {
            Some(status) => {
                break Ok(status.code().map_or(Ending::Signalled(status.signal().unwrap_or(0)), Ending::Exited));
            }
            None if let Err(stop) = check_stop(deadline) => break Err(stop),
            None if limit.is_some_and(|limit| start.elapsed() > limit) => break Ok(Ending::TimedOut),
            None => {}
        }
    };
    for group in child.pids() {
        // SAFETY: `killpg` takes no pointers, and the group is the one made above.
        unsafe { libc::killpg(group as libc::pid_t, libc::SIGKILL) };
    }
    child.wait()?;
    check_stop(None).and(ending)
}
