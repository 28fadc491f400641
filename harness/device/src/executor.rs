//! Finds the case at fault when a grid fails, and replaces the worker that this spoils.

use crate::{
    Code, Gpu, Patience,
    pack::Grid,
    worker::{Breakdown, Worker},
};
use anyhow::{Result, ensure};
use nvconform_isa::{
    Launch, Outcome, TensorMap,
    launch::{MapSpace, Shape},
};
use std::time::{Duration, Instant};

/// Each fault costs a new context, about a second, and is an error in the driver's log. After this many nothing runs.
const MOST_FAULTS: u32 = 96;

/// A hang may have harmed the card, so the second one ends the GPU's work.
const MOST_HANGS: u32 = 2;

/// A driver that fails this often before any grid has run is broken, whatever the kernels are.
const MOST_ERRORS_AT_FIRST: u32 = 3;

/// A driver may need a moment to clean up after a fault, so a worker that does not start is tried again after this.
const RECOVERY_TIME: Duration = Duration::from_secs(3);

/// What a grid is given past the deadline. It is several times the longest wait in a kernel.
const LAST_GRID_TIME: Duration = Duration::from_secs(5);

/// The device memory that one grid may take, and one case.
const GRID_BYTES: u64 = 64 << 20;

/// What became of one case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Ended(Outcome),
    /// The driver would not encode one of its tensor maps.
    RefusedMap,
    /// The driver gave an error that is no trap.
    Failed(String),
}

impl Answer {
    /// Whether it cost a context.
    pub fn is_fault(&self) -> bool {
        matches!(self, Answer::Ended(Outcome::Trapped(_)) | Answer::Failed(_))
    }
}

#[derive(Default)]
pub struct Answers {
    /// One for each of the first cases. They end after a fault, so that the caller can choose what to risk next, and
    /// when the GPU is spent.
    pub each: Vec<Answer>,
    /// What went wrong that no single case accounts for. The cases without an answer should then be left alone.
    pub trouble: Option<String>,
}

/// What became of one grid.
enum Attempt {
    Clean(Grid),
    Fault(Answer),
    /// With the words for it.
    Hang(String),
}

pub struct Executor {
    command: duct::Expression,
    patience: Patience,
    /// `None` after a fault.
    worker: Option<Worker>,
    gpu: Gpu,
    faults: u32,
    hangs: u32,
    has_launched: bool,
    /// When the command is to end. No grid is waited for much longer, whatever the patience.
    pub deadline: Option<Instant>,
}

fn device_bytes(launch: &Launch) -> u64 {
    launch.buffers.iter().map(|buffer| buffer.size + 256).sum::<u64>() + 1024
}

/// How many of the first launches fit in one grid.
fn fitting(launches: &[Launch]) -> usize {
    let totals = launches.iter().scan(0, |bytes, launch| {
        *bytes += device_bytes(launch);
        Some(*bytes)
    });
    let shareable = launches.iter().take_while(|launch| launch.map_space() == MapSpace::Global);
    totals.take_while(|&bytes| bytes <= GRID_BYTES).zip(shareable).count().max(1)
}

impl Executor {
    /// With the driver in a process that runs [`serve`](crate::serve): this program, with the argument `worker`.
    pub fn start(patience: Patience) -> Result<Executor> {
        let command = duct::cmd!(std::env::current_exe()?, "worker");
        let (worker, gpu) = Worker::start(&command, patience)?;
        Ok(Executor {
            command,
            patience,
            worker: Some(worker),
            gpu,
            faults: 0,
            hangs: 0,
            has_launched: false,
            deadline: None,
        })
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// How many contexts have been spoilt.
    pub fn faults(&self) -> u32 {
        self.faults
    }

    /// Whether its buffers fit on a GPU. Strides of 2^36 bytes do not.
    pub fn can_hold(launch: &Launch) -> bool {
        device_bytes(launch) <= GRID_BYTES
    }

    /// Why nothing more is sent to the GPU.
    pub fn why_spent(&self) -> Option<&'static str> {
        match () {
            _ if self.hangs >= MOST_HANGS => Some("the GPU hung too often to go on"),
            _ if self.faults >= MOST_FAULTS => Some("the GPU had too many faults to go on"),
            _ => None,
        }
    }

    /// A worker is kept only if it has answered, and without a trap.
    fn take_worker(&mut self) -> Result<Worker> {
        if let Some(worker) = self.worker.take() {
            return Ok(worker);
        }
        let start = || Worker::start(&self.command, self.patience).map(|(worker, _)| worker);
        start().or_else(|_| {
            (self.patience.check_stop)()?;
            std::thread::sleep(RECOVERY_TIME);
            start()
        })
    }

    pub fn encodes(&mut self, maps: &[TensorMap]) -> Result<Vec<bool>> {
        let mut worker = self.take_worker()?;
        let answers = worker.encodes(maps).map_err(Breakdown::into_error)?;
        self.worker = Some(worker);
        Ok(answers)
    }

    /// Sends one grid, and counts what it costs.
    fn attempt(&mut self, run: impl FnOnce(&mut Worker) -> Result<Grid, Breakdown>) -> Result<Attempt> {
        let mut worker = self.take_worker()?;
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()) + LAST_GRID_TIME);
        let limit = left.map_or(self.patience.limit, |left| left.min(self.patience.limit));
        worker.patience.limit = limit;
        let outcome = run(&mut worker);
        self.has_launched |= matches!(outcome, Ok(Grid::Finished(_) | Grid::Trapped(_)));
        let attempt = match outcome {
            Ok(Grid::Trapped(trap)) => Attempt::Fault(Answer::Ended(Outcome::Trapped(trap))),
            Ok(clean) => {
                self.worker = Some(worker);
                return Ok(Attempt::Clean(clean));
            }
            Err(Breakdown::Failed(message)) => {
                ensure!(self.has_launched || self.faults + 1 < MOST_ERRORS_AT_FIRST, message);
                Attempt::Fault(Answer::Failed(message))
            }
            Err(Breakdown::Stopped(error)) => return Err(error),
            Err(Breakdown::Hung) => {
                self.hangs += 1;
                Attempt::Hang(format!("the GPU gave no answer in {} s", limit.as_secs()))
            }
        };
        self.faults += 1;
        Ok(attempt)
    }

    /// Runs so many clusters of a kernel whose one parameter is the address of `arena`. The answer has all its bytes.
    pub fn run_on_arena(&mut self, code: Code, grid: (Shape, u32), arena: &[u8]) -> Result<Answer> {
        if let Some(reason) = self.why_spent() {
            return Ok(Answer::Failed(reason.into()));
        }
        Ok(match self.attempt(|worker| worker.run_on_arena(code, grid, arena))? {
            Attempt::Clean(Grid::Finished(mut images)) => Answer::Ended(Outcome::Finished(images.remove(0).into_vec())),
            Attempt::Clean(_) => Answer::RefusedMap,
            Attempt::Fault(fault) => fault,
            Attempt::Hang(trouble) => Answer::Failed(trouble),
        })
    }

    /// Runs the launches in order, up to the first that faults. It fails only if the GPU cannot be used at all.
    pub fn run(&mut self, code: Code, launches: &[Launch]) -> Result<Answers> {
        let mut each = Vec::with_capacity(launches.len());
        // After a grid has faulted: how it did, and the end of its cases. They then run one by one, since a clean
        // launch costs far less than a fault.
        let mut faulted: Option<(Answer, usize)> = None;
        // The next case with a map that the driver refuses.
        let mut refused = launches.len();
        while each.len() < launches.len() && self.why_spent().is_none() {
            let next = each.len();
            let count = if faulted.is_some() || next == refused { 1 } else { fitting(&launches[next..refused]) };
            let fault = match self.attempt(|worker| worker.run(code, &launches[next..next + count]))? {
                Attempt::Fault(fault) => fault,
                // Looking for the case would hang the GPU again.
                Attempt::Hang(trouble) => return Ok(Answers { each, trouble: Some(trouble) }),
                Attempt::Clean(clean) => {
                    match clean {
                        Grid::Finished(images) => {
                            each.extend(
                                images.into_iter().map(|image| Answer::Ended(Outcome::Finished(image.into_vec()))),
                            );
                        }
                        Grid::RefusedMap(index @ 1..) => refused = next + index,
                        _ => each.push(Answer::RefusedMap),
                    }
                    refused = if each.len() > refused { launches.len() } else { refused };
                    match &faulted {
                        Some((fault, end)) if each.len() == *end => {
                            let trouble =
                                Some(format!("a grid failed, and none of its cases does alone: {}", describe(fault)));
                            return Ok(Answers { each, trouble });
                        }
                        _ => continue,
                    }
                }
            };
            if count == 1 {
                each.push(fault);
                break;
            }
            faulted = Some((fault, next + count));
        }
        Ok(Answers { each, trouble: None })
    }
}

fn describe(fault: &Answer) -> String {
    match fault {
        Answer::Ended(Outcome::Trapped(trap)) => trap.to_string(),
        Answer::Failed(message) => message.clone(),
        _ => unreachable!("only a fault is described"),
    }
}
