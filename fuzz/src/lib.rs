//! What ties the library's fuzzer to libFuzzer: its one instance, the extra counters, and how a finding ends a run.

use anyhow::Result;
use nvconform_campaign::{fuzz::Fuzzer, hardware, results::Finding};
use nvconform_device::Executor;
use std::{
    cell::RefCell,
    mem::ManuallyDrop,
    sync::atomic::{AtomicU8, Ordering::Relaxed},
    time::Duration,
};

thread_local! {
    /// libFuzzer starts a target and runs it on one thread. It may exit in the middle of a run, so nothing is dropped.
    static FUZZER: ManuallyDrop<RefCell<Option<Fuzzer>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// libFuzzer reads this section as coverage, which steers it by what happened in the compilers' processes.
#[used]
#[unsafe(link_section = "__libfuzzer_extra_counters")]
static COUNTERS: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; 1 << 16];

/// A broken tool is no crash of the harness, so it leaves no artifact.
fn or_exit<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("nvconform: {error:#}");
        // SAFETY: it takes no pointers. Unlike `exit`, it does not run libFuzzer's hook, which would report a crash.
        unsafe { libc::_exit(2) }
    })
}

pub fn start(target: &str) {
    if std::env::args().nth(1).as_deref() == Some("worker") {
        or_exit(nvconform_device::serve());
        std::process::exit(0);
    }
    // SAFETY: ignoring a signal installs no handler. Without Rust's own `main`, a dead GPU worker would kill us.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let mut fuzzer = or_exit(Fuzzer::from_environment(target));
    if target == "execute" {
        let gpu = Executor::start(hardware::patience(Duration::from_secs(10)));
        fuzzer = fuzzer.with_gpu(gpu.inspect_err(|error| eprintln!("No GPU is used: {error:#}")).ok());
        or_exit(fuzzer.warm_up());
    }
    FUZZER.with(|own| own.replace(Some(fuzzer)));
}

fn run(step: impl FnOnce(&mut Fuzzer) -> Result<Vec<Finding>>) {
    FUZZER.with(|own| run_on(own.borrow_mut().as_mut().expect("the target's init has run"), step));
}

fn run_on(fuzzer: &mut Fuzzer, step: impl FnOnce(&mut Fuzzer) -> Result<Vec<Finding>>) {
    let findings = or_exit(step(fuzzer));
    for finding in &findings {
        eprintln!("New finding {}: {}\n  {}", finding.id, finding.title, fuzzer.out().join(&finding.case).display());
    }
    assert!(findings.is_empty() || std::env::var_os("NVCONFORM_KEEP_GOING").is_some(), "a new finding");
}

pub fn compile(input: &[u8]) {
    run(|fuzzer| fuzzer.compile(input, |feature| COUNTERS[feature as usize % COUNTERS.len()].store(1, Relaxed)));
}

pub fn execute(input: &[u8]) {
    run(|fuzzer| fuzzer.execute(input));
}
