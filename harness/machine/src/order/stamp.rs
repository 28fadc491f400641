//! One access in 64 bits: who made it, when, from which line and how strongly.

use super::clock::LEVEL_BITS;
use crate::{Grid, request::Scope};

/// From the lowest bit: the thread, the flags, the line and the epoch. Zero stands for no access.
///
/// A thread is a block, a warp and a lane. The upper half of each block's warp numbers are *agents*, which stand for
/// the asynchronous work that the block's mbarriers track.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Stamp(pub u64);

impl Stamp {
    #[inline]
    pub fn lane(self) -> usize {
        self.0 as usize % 32
    }

    /// The same access by another lane of the warp.
    #[inline]
    pub fn in_lane(self, lane: usize) -> Stamp {
        Stamp(self.0 & !31 | lane as u64)
    }
}

/// How an access was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Manner {
    /// The scope of a strong access: one that is atomic, volatile, relaxed, acquiring or releasing.
    pub scope: Option<Scope>,
    pub async_proxy: bool,
    /// It has not completed, so nothing is ordered after it, not even in its own thread.
    pub pending: bool,
}

const FLAG_BITS: u32 = 4;

/// The widths of a stamp's fields, which are as narrow as the launch allows so that epochs get the rest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    block_shift: u32,
    flag_shift: u32,
    epoch_shift: u32,
    cluster_blocks: u64,
    /// The levels of a clock that tell warps apart.
    pub levels: u32,
    pub last_epoch: u32,
}

fn bits_to_count(count: u64) -> u32 {
    count.next_power_of_two().trailing_zeros()
}

impl Layout {
    pub fn new(grid: &Grid, lines: u32) -> Layout {
        let cluster_blocks = grid.cluster_blocks() as u64;
        let block_shift = 5 + bits_to_count(grid.block_warps() as u64) + 1;
        let flag_shift = block_shift + bits_to_count(grid.cluster_count() * cluster_blocks);
        let epoch_shift = flag_shift + FLAG_BITS + bits_to_count(u64::from(lines) + 1);
        let last_epoch = u32::try_from(u64::MAX.unbounded_shr(epoch_shift)).unwrap_or(u32::MAX) / 2;
        let levels = (flag_shift - 5).div_ceil(LEVEL_BITS);
        Layout { block_shift, flag_shift, epoch_shift, cluster_blocks, levels, last_epoch }
    }

    /// The number under which clocks and stamps know a warp.
    pub fn warp_id(&self, block: u64, warp: usize) -> u64 {
        block << (self.block_shift - 5) | warp as u64
    }

    /// The warp and the lane of a block's `index`th agent. Past their number they repeat, which can only hide a race.
    pub fn agent(&self, block: u64, index: usize) -> (u64, usize) {
        let warps = 1 << (self.block_shift - 6);
        (self.warp_id(block, warps + index / 32 % warps), index % 32)
    }

    #[inline]
    pub fn stamp(&self, (warp, lane): (u64, usize), epoch: u32, line: u32, manner: Manner) -> Stamp {
        let strength = manner.scope.map_or(0, |scope| 1 + scope.level() as u64);
        let flags = u64::from(manner.pending) | u64::from(manner.async_proxy) << 1 | strength << 2;
        let middle = (u64::from(line) << FLAG_BITS | flags) << self.flag_shift;
        Stamp(u64::from(epoch) << self.epoch_shift | middle | warp << 5 | lane as u64)
    }

    /// The bits in which two stamps are equal if they come from one thread and both have completed.
    #[inline]
    pub fn identity_mask(&self) -> u64 {
        (2 << self.flag_shift) - 1
    }

    #[inline]
    fn thread(&self, stamp: Stamp) -> u64 {
        stamp.0 & ((1 << self.flag_shift) - 1)
    }

    #[inline]
    pub fn warp(&self, stamp: Stamp) -> u64 {
        self.thread(stamp) >> 5
    }

    #[inline]
    pub fn epoch(&self, stamp: Stamp) -> u32 {
        (stamp.0 >> self.epoch_shift) as u32
    }

    pub fn line(&self, stamp: Stamp) -> u32 {
        ((stamp.0 & ((1 << self.epoch_shift) - 1)) >> (self.flag_shift + FLAG_BITS)) as u32
    }

    #[inline]
    pub fn manner(&self, stamp: Stamp) -> Manner {
        let flags = stamp.0 >> self.flag_shift;
        let scope = [None, Some(Scope::Cta), Some(Scope::Cluster), Some(Scope::Gpu)][(flags >> 2) as usize % 4];
        Manner { scope, async_proxy: flags & 2 != 0, pending: flags & 1 != 0 }
    }

    /// The block's number and the thread's number in it, unless it is an agent.
    pub fn thread_of(&self, stamp: Stamp) -> Option<(u64, u32)> {
        let (block, thread) = (self.thread(stamp) >> self.block_shift, stamp.0 & ((1 << self.block_shift) - 1));
        (thread >> (self.block_shift - 1) == 0).then_some((block, thread as u32))
    }

    /// 0 for one thread, 1 for one warp, 2 for one block and 3 for two blocks.
    #[inline]
    pub fn distance(&self, a: Stamp, b: Stamp) -> u32 {
        let difference = self.thread(Stamp(a.0 ^ b.0));
        u32::from(difference != 0) + u32::from(difference >> 5 != 0) + u32::from(difference >> self.block_shift != 0)
    }

    /// Whether both are strong, each in a scope that includes the other's thread. Such accesses never race.
    #[inline]
    pub fn are_morally_strong(&self, a: Stamp, b: Stamp) -> bool {
        let Some(scope) = self.manner(a).scope.min(self.manner(b).scope) else { return false };
        let [a, b] = [a, b].map(|stamp| self.thread(stamp) >> self.block_shift);
        scope > Scope::Cluster
            || a == b
            || scope == Scope::Cluster && a / self.cluster_blocks == b / self.cluster_blocks
    }

    /// Whether both are weak, and come from one instruction in one block.
    pub fn are_replicas(&self, a: Stamp, b: Stamp) -> bool {
        let weak = |stamp: Stamp| stamp.0 != 0 && self.manner(stamp).scope.is_none();
        weak(a) && weak(b) && self.line(a) == self.line(b) && self.distance(a, b) < 3
    }
}
