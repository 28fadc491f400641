//! Gives every case an outcome, whichever of them fault.

use crate::{Code, Gpu, Worker};
use anyhow::Result;
use nvconform_isa::{Launch, Outcome, TensorMap};

/// Each fault costs a new context, about a second, and is an error in the driver's log. After this many nothing runs.
const MOST_FAULTS: u32 = 96;

/// One call stops narrowing after this many faulting cases: the rest most likely fault for the same reason.
const MOST_FAULTS_PER_CALL: usize = 2;

/// The device memory that one grid may take, and one case.
const GRID_BYTES: u64 = 64 << 20;

pub struct Executor {
    command: duct::Expression,
    /// `None` after a fault.
    worker: Option<Worker>,
    gpu: Gpu,
    faults: u32,
}

fn device_bytes(launch: &Launch) -> u64 {
    launch.buffers.iter().map(|buffer| buffer.size + 256).sum::<u64>() + 1024
}

impl Executor {
    /// With the driver in a process that runs [`serve`](crate::serve).
    pub fn in_worker(program: std::path::PathBuf, arguments: &[&str]) -> Result<Executor> {
        let command = duct::cmd(program, arguments);
        let worker = Worker::start(&command)?;
        Ok(Executor { gpu: worker.gpu().clone(), worker: Some(worker), command, faults: 0 })
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Whether its buffers fit on a GPU. Strides of 2^36 bytes do not.
    pub fn can_hold(launch: &Launch) -> bool {
        device_bytes(launch) <= GRID_BYTES
    }

    fn worker(&mut self) -> Result<&mut Worker> {
        let worker = self.worker.take().map_or_else(|| Worker::start(&self.command), Ok)?;
        Ok(self.worker.insert(worker))
    }

    pub fn encodes(&mut self, maps: &[TensorMap]) -> Result<Vec<bool>> {
        self.worker()?.encodes(maps)
    }

    /// An outcome for each launch, or `None` for one that was not run because of earlier faults.
    pub fn run(&mut self, code: Code, launches: &[Launch]) -> Result<Vec<Option<Outcome>>> {
        let mut outcomes = Vec::with_capacity(launches.len());
        // The number of cases from the next one on that is known to hold a fault.
        let (mut suspect, mut trapped) = (None, 0);
        while outcomes.len() < launches.len() && trapped < MOST_FAULTS_PER_CALL && self.faults < MOST_FAULTS {
            let rest = &launches[outcomes.len()..];
            let mut bytes = 0;
            let fitting = rest.iter().take_while(|launch| {
                bytes += device_bytes(launch);
                bytes <= GRID_BYTES
            });
            // A clean grid costs a millisecond and a fault a second, so the steps towards a fault are small.
            let count = suspect.map_or_else(|| fitting.count().max(1), |suspect: usize| suspect.div_ceil(64));
            match self.worker()?.run(code, &rest[..count])? {
                Ok(images) => {
                    outcomes.extend(images.into_iter().map(|image| Some(Outcome::Finished(image))));
                    suspect = suspect.map(|suspect| suspect - count).filter(|&left| left > 0);
                }
                Err(trap) => {
                    (self.worker, self.faults, suspect) =
                        (None, self.faults + 1, Some(count).filter(|&count| count > 1));
                    if count == 1 {
                        outcomes.push(Some(Outcome::Trapped(trap)));
                        trapped += 1;
                    }
                }
            }
        }
        outcomes.resize(launches.len(), None);
        Ok(outcomes)
    }
}
