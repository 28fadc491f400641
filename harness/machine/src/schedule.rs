//! Which lanes run next, and when a launch is over.
//!
//! Warps take turns in rounds, each for a slice of steps. Clusters start in order and one at a time, which keeps the
//! host's caches warm; more become resident only when those that are there spin and may be waiting for them.

use crate::{
    Ending, Grid, Machine, Stop, Threads, Turn,
    order::Layout,
    warp::{Group, Wait},
};
use nvconform_isa::Fault;
use rustc_hash::FxHasher;
use std::hash::Hasher;

/// The steps of one warp's turn, or with a seed their most.
const SLICE: u64 = 1024;

/// The turns or rounds of polling without progress, after which the machine assumes that something else must run.
const PATIENCE: u32 = 3;

/// The 132 multiprocessors of an H100 hold 64 warps each.
const MAX_RESIDENT_WARPS: usize = 132 * 64;
const MAX_REGISTER_BYTES: usize = 4 << 30;

/// The host memory that the record of accesses to global memory may take, and the steps between two looks at it.
const MAX_SHADOW_BYTES: usize = 8 << 30;
const SHADOW_INTERVAL: u64 = 1 << 22;

/// The steps without progress before the first search for an endless loop, and the rounds that a search lasts. The
/// distance doubles each time, so that searching costs a long computation next to nothing.
const FIRST_SEARCH: u64 = 1 << 12;
const SEARCH_ROUNDS: usize = 16;

/// Something that runs a language on the machine. It holds the registers of each resident warp.
pub trait Core {
    /// The last line of the program's text.
    fn lines(&self) -> u32;

    /// The host memory that the registers of one warp take.
    fn warp_bytes(&self) -> usize;

    /// Sets up the registers of a warp that is about to start, and returns its first instruction.
    fn start(&mut self, machine: &mut Machine, threads: Threads) -> Result<u32, Stop>;

    /// Runs a group until it parts, blocks, exits or reaches its join, or until [`Machine::spend`] says to stop.
    fn run(&mut self, machine: &mut Machine, turn: Turn) -> Result<(), Stop>;

    /// Hashes all of a warp's state that the machine does not hold.
    fn hash_warp(&self, warp: usize, hasher: &mut dyn Hasher);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Seed 0 runs the warps in order, in slices of one length. Any other draws the order, the slices, and which side
    /// of a divergent branch runs first.
    pub seed: u64,
    /// The most warp instructions in the launch.
    pub steps: u64,
    /// Whether an `mbarrier.try_wait` that is retried gives up when nothing else can happen. If not, that is a deadlock.
    pub waits_time_out: bool,
    pub records_events: bool,
}

#[derive(Debug, Default)]
pub struct Pace {
    pub steps: u64,
    slice_end: u64,
    /// It counts all that another thread could notice, so that while it stands still threads only compute or spin.
    pub progress: u64,
    /// Whether the warp in its turn has looked for another thread's doing.
    has_polled: bool,
    pub next_cluster: u64,
    /// The seats that this launch has used.
    seats: usize,
    rng: Option<fastrand::Rng>,
    turn_order: Vec<usize>,
}

/// What the warps did in one round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Blocked,
    Polling,
    Computing,
    Progress,
}

impl Machine {
    /// Runs a grid that [`Grid::validate`] accepts, on the memory that the machine holds.
    pub fn launch(&mut self, core: &mut impl Core, grid: &Grid, options: &Options) -> Result<(), Box<Ending>> {
        (self.grid, self.options, self.focus) = (*grid, *options, Default::default());
        (self.block_warps, self.cluster_blocks) = (grid.block_warps(), grid.cluster_blocks());
        let rng = (options.seed != 0).then(|| fastrand::Rng::with_seed(options.seed));
        self.pace = Pace { rng, turn_order: std::mem::take(&mut self.pace.turn_order), ..Pace::default() };
        self.order.layout = Layout::new(grid, core.lines());
        self.order.shadow.clear();
        self.order.releases.clear();
        self.in_flight.clear();
        self.settled.clear();
        self.events.clear();
        self.reading.assumed = Default::default();
        self.run_grid(core).map_err(|stop| Box::new(self.ending(stop)))
    }

    /// The warp instructions that the last launch ran.
    pub fn steps(&self) -> u64 {
        self.pace.steps
    }

    /// Counts steps, and says whether the warp's turn is over. A core asks at least once in every loop.
    #[inline]
    pub fn spend(&mut self, steps: u64) -> bool {
        self.pace.steps += steps;
        self.pace.steps >= self.pace.slice_end
    }

    /// Notes that the warp may be waiting for another thread, which ends its turn.
    pub fn note_poll(&mut self) {
        (self.pace.has_polled, self.pace.slice_end) = (true, 0);
    }

    /// A clock for the special registers. Reading it is progress, since no state with a later reading is the same.
    pub fn read_clock(&mut self) -> u64 {
        self.pace.progress += 1;
        self.pace.steps
    }

    /// Each of some threads, in the order in which their atomics take effect: by lane, or drawn from the seed.
    pub fn in_some_order(&mut self, threads: Threads) -> impl Iterator<Item = Threads> + use<> {
        let flipped = self.pace.rng.as_mut().map_or(0, |rng| rng.usize(..32));
        (0..32).map(move |lane| threads.with(threads.lanes & 1 << (lane ^ flipped))).filter(|own| own.lanes != 0)
    }

    /// Parts a group at a branch. Each side is an instruction and its lanes; without a seed the first runs first.
    pub fn diverge(&mut self, threads: Threads, join: u32, sides: &mut [(u32, u32)]) {
        self.pace.rng.iter_mut().for_each(|rng| rng.shuffle(sides));
        let warp = self.warp(threads);
        warp.expect_join(join, threads.lanes);
        sides.iter().rev().for_each(|&(pc, lanes)| warp.resume_at(pc, lanes));
    }

    fn run_grid(&mut self, core: &mut impl Core) -> Result<(), Stop> {
        if self.order.layout.last_epoch < 16 || !self.admit(core, 1)? {
            return Err(Stop::Unknown("the launch and the program together are too large for the emulator"));
        }
        let (mut polling_rounds, mut quiet_since, mut next_search) = (0, 0, FIRST_SEARCH);
        let mut states = Vec::new();
        loop {
            let (before, activity) = (self.pace.steps, self.run_round(core)?);
            if before / SHADOW_INTERVAL != self.pace.steps / SHADOW_INTERVAL
                && self.order.shadow.bytes() + size_of::<u64>() * self.global.undefined.capacity() > MAX_SHADOW_BYTES
            {
                return Err(Stop::Unknown("the check for races needs more than 8 GiB for this launch"));
            }
            if !self.seats[..self.pace.seats].iter().any(|seat| seat.is_taken) {
                return Ok(());
            }
            polling_rounds = if activity == Activity::Polling { polling_rounds + 1 } else { 0 };
            match activity {
                Activity::Progress => {
                    quiet_since = self.pace.steps;
                    states.clear();
                }
                Activity::Blocked if !self.time_out_waits() => return Err(self.deadlock().into()),
                Activity::Polling if polling_rounds >= PATIENCE => {
                    _ = self.admit(core, self.pace.seats)? || self.time_out_waits();
                }
                _ => {}
            }
            if self.pace.steps - quiet_since >= next_search {
                let state = self.fingerprint(core);
                let repeats = states.contains(&state);
                states.push(state);
                if repeats {
                    self.break_cycle(core)?;
                    states.clear();
                } else if states.len() == SEARCH_ROUNDS {
                    next_search *= 2;
                    states.clear();
                }
            }
        }
    }

    fn resident_warps(&self) -> std::ops::Range<usize> {
        self.warps_in(0..self.pace.seats * self.cluster_blocks)
    }

    /// Starts up to `count` more clusters beside the resident ones, and says whether it started any.
    fn admit(&mut self, core: &mut impl Core, count: usize) -> Result<bool, Stop> {
        let room = MAX_RESIDENT_WARPS.min(MAX_REGISTER_BYTES / core.warp_bytes().max(1));
        let (most, before) = (room / (self.block_warps * self.cluster_blocks), self.pace.seats);
        while self.pace.seats < most.min(before + count) && self.start_next_cluster(core, self.pace.seats)? {
            self.pace.seats += 1;
        }
        Ok(self.pace.seats > before)
    }

    fn start_next_cluster(&mut self, core: &mut impl Core, seat: usize) -> Result<bool, Stop> {
        if self.pace.next_cluster == self.grid.cluster_count() {
            return Ok(false);
        }
        self.seat_cluster(seat, self.pace.next_cluster);
        self.pace.next_cluster += 1;
        self.pace.progress += 1;
        for warp in self.warps_in(self.blocks_in(seat)) {
            let threads = self.threads_of(warp);
            let pc = core.start(self, threads)?;
            self.warps[warp].resume_at(pc, threads.lanes);
        }
        Ok(true)
    }

    fn run_round(&mut self, core: &mut impl Core) -> Result<Activity, Stop> {
        let mut order = std::mem::take(&mut self.pace.turn_order);
        order.clear();
        order.extend(self.resident_warps());
        self.pace.rng.iter_mut().for_each(|rng| rng.shuffle(&mut order));
        let mut activity = Activity::Blocked;
        for &warp in &order {
            activity = activity.max(self.run_warp(core, warp)?);
        }
        self.pace.turn_order = order;
        for seat in 0..self.pace.seats {
            if self.seats[seat].is_taken && self.blocks[self.blocks_in(seat)].iter().all(|block| block.live_warps == 0)
            {
                self.finish_copies(seat)?;
                self.blocks[self.blocks_in(seat)].iter().try_for_each(|block| block.tensor_memory.check_exit())?;
                self.seats[seat].is_taken = false;
                self.start_next_cluster(core, seat)?;
            }
        }
        Ok(activity)
    }

    fn run_warp(&mut self, core: &mut impl Core, warp: usize) -> Result<Activity, Stop> {
        let (threads, progress) = (self.threads_of(warp), self.pace.progress);
        let slice = self.pace.rng.as_mut().map_or(SLICE, |rng| rng.u64(1..=SLICE));
        (self.pace.slice_end, self.pace.has_polled) = (self.pace.steps + slice, false);
        let mut activity = Activity::Blocked;
        while let Some(turn) = self.warps[warp].next_turn(threads) {
            core.run(self, turn)?;
            activity = if self.pace.has_polled { Activity::Polling } else { Activity::Computing };
            if self.pace.steps > self.options.steps {
                return Err(Stop::StepLimit);
            }
            if self.warps[warp].views.epoch > self.order.layout.last_epoch {
                return Err(Stop::Unknown("a warp synchronises more often than the check for races can count"));
            }
            if self.spend(0) {
                self.warps[warp].rotate();
                break;
            }
        }
        let activity = if self.pace.progress == progress { activity } else { Activity::Progress };
        let warp = &mut self.warps[warp];
        warp.spins = if activity == Activity::Polling { warp.spins + 1 } else { 0 };
        if warp.spins >= PATIENCE {
            warp.release_parked();
        }
        Ok(activity)
    }

    fn waiting_groups(&self) -> impl Iterator<Item = (usize, Group, Wait)> {
        let of_warp = |warp: usize| self.warps[warp].groups.iter().filter_map(move |own| Some((warp, *own, own.wait?)));
        self.resident_warps().flat_map(of_warp)
    }

    /// Lets each `try_wait` give up, if that is allowed, and says whether any did.
    fn time_out_waits(&mut self) -> bool {
        let waits: Vec<_> = self.waiting_groups().filter(|(.., wait)| matches!(wait, Wait::Mbarrier(_))).collect();
        let gives_up = self.options.waits_time_out && !waits.is_empty();
        for (warp, group, wait) in waits.into_iter().filter(|_| gives_up) {
            self.warps[warp].answers.give(group.lanes, 0, false);
            self.warps[warp].wake(wait, true);
        }
        gives_up
    }

    /// The fault of a launch in which every thread waits. It blames the wait that most likely holds up the others.
    fn deadlock(&mut self) -> Fault {
        let describe = |wait| match wait {
            Wait::Mbarrier(_) => (0, "deadlock: every warp waits"),
            Wait::Columns => (1, "deadlock: an allocation waits for columns that stay in use"),
            Wait::Members(..) => (2, "deadlock: a member of a warp-wide operation never executes it"),
            Wait::Convergence => (3, "an .aligned instruction runs in a diverged warp"),
            Wait::BarrierWarp(_) | Wait::Barrier(_) | Wait::ClusterBarrier => (4, "deadlock: every warp waits"),
        };
        let blamed = self.waiting_groups().min_by_key(|&(.., wait)| describe(wait));
        let (warp, group, wait) = blamed.expect("a cluster that is not over has a thread that waits");
        self.focus_on(group.line, self.threads_of(warp).with(group.lanes));
        if let Wait::Mbarrier(place) = wait {
            self.focus.place = Some(place);
        }
        Fault::Undefined(describe(wait).1)
    }

    fn fingerprint(&self, core: &impl Core) -> u64 {
        let mut hasher = FxHasher::default();
        for warp in self.resident_warps().filter(|&warp| self.warps[warp].alive() != 0) {
            self.warps[warp].hash_control(&mut hasher);
            core.hash_warp(warp, &mut hasher);
        }
        hasher.finish()
    }

    /// Every thread is back in an earlier state and memory has not changed, so only threads that have not had their
    /// turn can end this. If there are none, the launch never ends.
    fn break_cycle(&mut self, core: &mut impl Core) -> Result<(), Stop> {
        let released = self.resident_warps().filter(|&warp| self.warps[warp].release_parked()).count();
        if released > 0 || self.admit(core, self.pace.seats)? {
            return Ok(());
        }
        let is_ready =
            |warp: usize| self.warps[warp].groups.iter().any(|group| group.wait.is_none() && !group.is_answered);
        if !self.resident_warps().any(is_ready) {
            // The only loops are those around waits that give up.
            self.run_round(core)?;
            if self.waiting_groups().any(|(.., wait)| matches!(wait, Wait::Mbarrier(_))) {
                return Err(self.deadlock().into());
            }
        }
        if self.pace.next_cluster < self.grid.cluster_count() && self.pace.has_polled {
            return Err(Stop::Unknown("the blocks spin, and may wait for more blocks than a GPU holds at once"));
        }
        self.focus.place = None;
        Err(Fault::Undefined("an endless loop: the threads return to a state that they were in").into())
    }

    /// Ends these threads. Whoever waited for them no longer does.
    pub fn exit(&mut self, threads: Threads) -> Result<(), Stop> {
        self.pace.progress += 1;
        let warp = self.warp(threads);
        warp.exit(threads.lanes);
        if warp.alive() == 0 {
            self.blocks[threads.block].live_warps -= 1;
            if self.blocks[threads.block].live_warps == 0 {
                self.check_visits_are_over(threads.block)?;
            }
        }
        self.converge(threads.warp);
        self.complete_collectives(threads);
        Ok(self.reconsider_barriers(threads)?)
    }

    /// Blocks lanes at the `.aligned` instruction `pc` until the rest of their warp is there too.
    pub fn await_convergence(&mut self, threads: Threads, pc: u32) {
        self.warps[threads.warp].pc = pc;
        self.block(threads, Wait::Convergence);
        self.converge(threads.warp);
    }

    fn converge(&mut self, warp: usize) {
        let warp = &mut self.warps[warp];
        warp.merge(Wait::Convergence);
        if warp.groups.iter().any(|group| group.wait == Some(Wait::Convergence) && group.lanes == warp.alive()) {
            warp.wake(Wait::Convergence, false);
        }
    }

    pub(crate) fn block(&mut self, threads: Threads, wait: Wait) {
        self.warps[threads.warp].block(threads.lanes, wait, self.focus.line);
    }
}
