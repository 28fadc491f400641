//! What the machine holds: its memories, and the clusters that are resident.

use crate::{
    Events, Grid, Options, Position, Threads,
    barrier::{ClusterBarrier, NamedBarrier},
    copy::{InFlight, Settled},
    ending::Focus,
    mbarrier::Mbarrier,
    memory::{Bytes, Global, SHARED_BASE},
    order::{Order, Releases, Shadow, Visit},
    schedule::Pace,
    tensor_map::AcquiredMap,
    tensor_memory::TensorMemory,
    warp::Warp,
};
use nvconform_isa::Reading;

/// It is reused from launch to launch, to spare its allocations.
#[derive(Default)]
pub struct Machine {
    pub global: Global,
    /// Constant memory from [`crate::memory::CONSTANT_BASE`] on.
    pub constants: Vec<u8>,
    /// The kernel's parameters from [`crate::memory::PARAMETER_BASE`] on.
    pub parameters: Vec<u8>,
    pub events: Events,
    pub reading: Reading,
    /// Whether requests to the asynchronous units are only recorded, and answered as if they had succeeded. That
    /// compares what two programs ask for where nobody has set up the maps, barriers and allocations that they name.
    pub only_records: bool,
    pub(crate) grid: Grid,
    pub(crate) options: Options,
    /// The grid's figures that every access needs.
    pub(crate) block_warps: usize,
    pub(crate) cluster_blocks: usize,
    /// Seat `i` holds a cluster whose blocks and warps are the `i`th run of each list.
    pub(crate) seats: Vec<Seat>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) warps: Vec<Warp>,
    pub(crate) order: Order,
    pub(crate) in_flight: Vec<InFlight>,
    pub(crate) settled: Vec<Settled>,
    pub(crate) pace: Pace,
    pub(crate) focus: Focus,
}

/// The room for one resident cluster.
#[derive(Default)]
pub struct Seat {
    pub cluster: u64,
    pub is_taken: bool,
    pub barrier: ClusterBarrier,
    pub releases: Releases,
}

#[derive(Default)]
pub struct Block {
    /// Its number in the launch, counted cluster by cluster.
    pub number: u64,
    /// Its first sibling among the resident blocks.
    pub first_of_cluster: usize,
    pub live_warps: usize,
    /// Indexed by shared address.
    pub shared: Bytes,
    pub shadow: Shadow,
    pub releases: Releases,
    /// The phases of the cluster barrier that any of its threads has waited for.
    pub awaited_phases: u64,
    pub visits: Vec<Visit>,
    pub barriers: Vec<NamedBarrier>,
    pub mbarriers: Vec<Mbarrier>,
    pub maps: Vec<AcquiredMap>,
    pub tensor_memory: TensorMemory,
}

impl Machine {
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    pub fn position(&self, warp: usize) -> Position {
        let block = warp / self.block_warps;
        let (cluster, rank) = (self.seats[block / self.cluster_blocks].cluster, (block % self.cluster_blocks) as u32);
        Position { cluster, rank, warp: (warp % self.block_warps) as u32 }
    }

    /// The lanes of a resident warp that have not exited.
    pub fn threads_of(&self, warp: usize) -> Threads {
        Threads { block: warp / self.block_warps, warp, lanes: self.warps[warp].alive() }
    }

    #[inline]
    pub fn warp(&mut self, threads: Threads) -> &mut Warp {
        &mut self.warps[threads.warp]
    }

    pub(crate) fn seat_of(&self, block: usize) -> usize {
        block / self.cluster_blocks
    }

    pub(crate) fn blocks_in(&self, seat: usize) -> std::ops::Range<usize> {
        seat * self.cluster_blocks..(seat + 1) * self.cluster_blocks
    }

    pub(crate) fn warps_in(&self, blocks: std::ops::Range<usize>) -> std::ops::Range<usize> {
        blocks.start * self.block_warps..blocks.end * self.block_warps
    }

    /// Makes a cluster resident, with its memory unwritten and its warps at their start.
    pub(crate) fn seat_cluster(&mut self, seat: usize, cluster: u64) {
        let blocks = self.blocks_in(seat);
        let warps = self.warps_in(blocks.clone());
        self.seats.resize_with(self.seats.len().max(seat + 1), Seat::default);
        self.blocks.resize_with(self.blocks.len().max(blocks.end), Block::default);
        self.warps.resize_with(self.warps.len().max(warps.end), Warp::default);
        self.seats[seat] = Seat { cluster, is_taken: true, ..Seat::default() };
        for (rank, index) in blocks.clone().enumerate() {
            let (block, number) = (&mut self.blocks[index], cluster * self.cluster_blocks as u64 + rank as u64);
            (block.number, block.first_of_cluster, block.live_warps) = (number, blocks.start, self.block_warps);
            block.shared.reset(SHARED_BASE, SHARED_BASE + self.grid.shared_bytes());
            block.shadow.clear();
            block.releases.clear();
            block.awaited_phases = 0;
            block.visits.clear();
            block.barriers.clear();
            block.mbarriers.clear();
            block.maps.clear();
            block.tensor_memory.reset();
            for own in 0..self.block_warps {
                let lanes = !u32::MAX.unbounded_shl(self.grid.block_threads() - 32 * own as u32);
                self.warps[index * self.block_warps + own].reset(lanes, self.order.layout.warp_id(number, own));
            }
        }
    }
}
