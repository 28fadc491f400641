//! Runs the warps of one cluster, each until it must wait.

mod access;
mod alu;
mod bulk;
mod effect;
mod mbarrier;
mod memory;
mod proxy;
mod tensor_memory;
mod warp;

use crate::{
    Events,
    program::{Op, Program},
};
use bulk::InFlight;
use mbarrier::Mbarriers;
use memory::{Global, Shared};
use nvconform_isa::{Assumption, Assumptions, Fault, Launch, Reading, Trap, launch::Shape};
use proxy::Proxies;
use tensor_memory::TensorMemory;
use warp::{Status, Warp};

/// The kernel's argument: where the records start.
pub const ARENA_ADDRESS: u64 = 1 << 48;

/// Where dynamic shared memory starts. Hopper reserves the first KiB too.
pub(crate) const SHARED_BASE: u32 = 1024;

/// The generic address of shared address 0. Its low half is not zero, so that a lost `cvta` shows.
pub(crate) const SHARED_WINDOW: u64 = 1 << 62 | 0x7000_0000;

/// Warp instructions in one run. The longest generated kernel takes under a tenth of this.
const STEP_LIMIT: u32 = 1 << 20;

/// Why a run did not finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The emulator cannot say what happens.
    #[error("{0}")]
    Unknown(&'static str),
}

/// The result of one run. It is reused, to spare its allocations.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// With the PTX line at which it stopped.
    pub stop: Option<(Stop, u32)>,
    /// The memory image at the end.
    pub memory: Vec<u8>,
    pub events: Events,
    pub assumed: Assumptions,
}

#[derive(Default)]
pub struct Machine {
    warps: Vec<Warp>,
    warps_per_block: usize,
    global: Global,
    /// One for each block, as is tensor memory.
    shared: Vec<Shared>,
    tensor_memory: Vec<TensorMemory>,
    proxies: Proxies,
    mbarriers: Mbarriers,
    in_flight: Vec<InFlight>,
    events: Events,
    reading: Reading,
    steps: u32,
    line: u32,
}

/// Some threads of one warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Threads {
    block: usize,
    /// Counted over the cluster.
    warp: usize,
    lanes: u32,
}

fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 32);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

fn overlap<T: Ord>(a: &std::ops::Range<T>, b: &std::ops::Range<T>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Machine {
    /// From now on it follows the rival reading of this assumption, or of none.
    pub fn follow_rival(&mut self, rival: Option<Assumption>) {
        self.reading = Reading::with_rival(rival);
    }

    /// Runs one case, starting from the memory image `initial`.
    pub fn run(&mut self, program: &Program, launch: &Launch, initial: &[u8], run: &mut Run) {
        self.global.load(launch, initial);
        run.stop = self.run_cluster(program, launch.shape, 0).err().map(|stop| (stop, self.line));
        run.assumed = self.reading.assumed;
        std::mem::swap(&mut run.memory, &mut self.global.image);
        std::mem::swap(&mut run.events, &mut self.events);
    }

    /// Runs a grid as a GPU would, on one allocation at [`ARENA_ADDRESS`] that holds the records and all buffers.
    pub fn run_grid(
        &mut self,
        program: &Program,
        shape: Shape,
        clusters: u32,
        arena: &mut Vec<u8>,
    ) -> Result<(), Stop> {
        self.global = Global::flat(std::mem::take(arena));
        let result = (0..clusters).try_for_each(|cluster| self.run_cluster(program, shape, cluster));
        *arena = std::mem::take(&mut self.global.records);
        result
    }

    fn run_cluster(&mut self, program: &Program, shape: Shape, cluster: u32) -> Result<(), Stop> {
        self.reset(program, shape, cluster);
        while self.warps.iter().any(|warp| warp.status != Status::Done) {
            let before = self.steps;
            for warp in 0..self.warps.len() {
                if self.warps[warp].status == Status::Running {
                    self.run_warp(program, warp)?;
                }
            }
            let released = self.release_barriers();
            Fault::undefined_if(!released && self.steps == before, "deadlock: every warp waits")?;
        }
        self.finish_copies()?;
        Ok(self.tensor_memory.iter().try_for_each(TensorMemory::check_exit)?)
    }

    fn reset(&mut self, program: &Program, shape: Shape, cluster: u32) {
        let blocks = shape.blocks as usize;
        self.warps_per_block = shape.threads as usize / 32;
        self.warps.resize_with(blocks * self.warps_per_block, Warp::default);
        for (i, warp) in self.warps.iter_mut().enumerate() {
            let block = u64::from(cluster * shape.blocks) + (i / self.warps_per_block) as u64;
            warp.reset(program, block, (i % self.warps_per_block) as u64);
        }
        self.shared.resize_with(blocks, Shared::default);
        self.shared.iter_mut().for_each(|shared| shared.reset(shape.shared_bytes));
        self.tensor_memory.resize_with(blocks, TensorMemory::default);
        self.tensor_memory.iter_mut().for_each(TensorMemory::reset);
        self.proxies.reset();
        self.mbarriers.reset();
        self.in_flight.clear();
        self.events.clear();
        (self.reading.assumed, self.steps, self.line) = Default::default();
    }

    fn run_warp(&mut self, program: &Program, index: usize) -> Result<(), Stop> {
        let block = index / self.warps_per_block;
        while let Some((pc, active)) = self.warps[index].next() {
            let warp = &mut self.warps[index];
            let Some(instruction) = program.instructions.get(pc) else {
                warp.exit(active);
                continue;
            };
            self.line = instruction.line;
            let lanes = active & (warp.predicates[instruction.guard] ^ instruction.negate);
            let threads = Threads { block, warp: index, lanes };
            warp.go_to(pc + 1);
            match &instruction.op {
                _ if lanes == 0 => {}
                &Op::Branch { target, join } => warp.branch(lanes, target, join),
                Op::Exit => warp.exit(lanes),
                Op::Trap => Trap::LaunchFailure.raise_if(true, "the kernel executes trap")?,
                Op::Load { int, outputs, address } => self.load(threads, *int, outputs, *address)?,
                Op::Store { int, inputs, address } => self.store(threads, *int, inputs, *address)?,
                Op::Effect(effect) => {
                    if !self.is_ready(threads, effect)? {
                        self.warps[index].go_to(pc);
                        return Ok(());
                    }
                    self.effect(threads, pc, effect)?;
                }
                op => warp.compute(op, lanes),
            }
            self.steps += 1;
            if self.steps > STEP_LIMIT {
                return Err(Stop::Unknown("the step limit is reached"));
            }
        }
        Ok(())
    }

    /// Lets warps through each barrier that everyone has reached.
    fn release_barriers(&mut self) -> bool {
        let mut released = false;
        for (block, warps) in self.warps.chunks_mut(self.warps_per_block).enumerate() {
            let waits = |warp: &Warp| warp.status == Status::AtBarrier;
            if warps.iter().any(waits) && warps.iter().all(|warp| waits(warp) || warp.status == Status::Done) {
                warps.iter_mut().filter(|warp| waits(warp)).for_each(|warp| warp.status = Status::Running);
                self.proxies.barrier(|other| other == block);
                released = true;
            }
        }
        let waits = |warp: &Warp| warp.status == Status::AtCluster;
        if self.warps.iter().any(waits) && self.warps.iter().all(|warp| waits(warp) || warp.status == Status::Done) {
            self.warps.iter_mut().filter(|warp| waits(warp)).for_each(|warp| warp.status = Status::Running);
            self.proxies.barrier(|_| true);
            released = true;
        }
        released
    }
}
