//! The shape of a launch, and where a thread lies in it.

pub const MAX_BLOCK_THREADS: u32 = 1024;

/// Hopper allows 16 blocks where a kernel opts in, and the multicast masks of sm_107 name 32.
pub const MAX_CLUSTER_BLOCKS: u32 = 32;

/// Threads in one launch, with each block rounded up to whole warps.
pub const MAX_GRID_THREADS: u64 = 1 << 27;

/// Each array is x, y, z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Blocks in the grid, a multiple of `cluster`.
    pub blocks: [u32; 3],
    /// Threads in a block.
    pub block: [u32; 3],
    /// Blocks in a cluster, if the launch asks for clusters.
    pub cluster: Option<[u32; 3]>,
    /// The shared memory of each block: its variables, and after them the dynamic part.
    pub static_shared_bytes: u32,
    pub dynamic_shared_bytes: u32,
}

impl Default for Grid {
    fn default() -> Grid {
        Grid { blocks: [1; 3], block: [1; 3], cluster: None, static_shared_bytes: 0, dynamic_shared_bytes: 0 }
    }
}

/// Where a warp lies in the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub cluster: u64,
    /// The block's number in its cluster.
    pub rank: u32,
    /// The warp's number in its block.
    pub warp: u32,
}

/// The coordinates of the `index`th point of a box, with x changing fastest.
fn coordinates(index: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

fn volume(sizes: [u32; 3]) -> u64 {
    sizes.into_iter().fold(1, |volume: u64, size| volume.saturating_mul(size.into()))
}

impl Grid {
    pub fn cluster_shape(&self) -> [u32; 3] {
        self.cluster.unwrap_or([1; 3])
    }

    /// Clusters in the grid.
    pub fn clusters(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.blocks[axis] / self.cluster_shape()[axis])
    }

    pub fn cluster_count(&self) -> u64 {
        volume(self.clusters())
    }

    pub fn cluster_blocks(&self) -> usize {
        volume(self.cluster_shape()) as usize
    }

    pub fn block_threads(&self) -> u32 {
        volume(self.block) as u32
    }

    pub fn block_warps(&self) -> usize {
        self.block_threads().div_ceil(32) as usize
    }

    pub fn shared_bytes(&self) -> u32 {
        self.static_shared_bytes + self.dynamic_shared_bytes
    }

    /// The coordinates of a cluster in the grid.
    pub fn cluster_index(&self, cluster: u64) -> [u32; 3] {
        coordinates(cluster, self.clusters())
    }

    /// The coordinates of a block in its cluster.
    pub fn index_in_cluster(&self, rank: u32) -> [u32; 3] {
        coordinates(rank.into(), self.cluster_shape())
    }

    /// The coordinates of a block in the grid.
    pub fn block_index(&self, cluster: u64, rank: u32) -> [u32; 3] {
        let (outer, inner) = (self.cluster_index(cluster), self.index_in_cluster(rank));
        std::array::from_fn(|axis| outer[axis] * self.cluster_shape()[axis] + inner[axis])
    }

    /// The coordinates of a thread in its block.
    #[inline]
    pub fn thread_index(&self, thread: u32) -> [u32; 3] {
        if thread < self.block[0] { [thread, 0, 0] } else { coordinates(thread.into(), self.block) }
    }

    /// Checks the limits of CUDA and of the machine, which [`crate::Machine::launch`] relies on.
    pub fn validate(&self) -> Result<(), String> {
        let require = |holds: bool, rule: String| if holds { Ok(()) } else { Err(rule) };
        let cluster = self.cluster_shape();
        for (name, sizes) in [("grid", self.blocks), ("block", self.block), ("cluster", cluster)] {
            require(!sizes.contains(&0), format!("the {name} {sizes:?} is empty"))?;
        }
        require(
            volume(self.block) <= MAX_BLOCK_THREADS.into() && self.block[2] <= 64,
            format!("the block {:?} has more than {MAX_BLOCK_THREADS} threads, or more than 64 along z", self.block),
        )?;
        require(
            volume(cluster) <= MAX_CLUSTER_BLOCKS.into(),
            format!("the cluster {cluster:?} has more than {MAX_CLUSTER_BLOCKS} blocks"),
        )?;
        require(
            (0..3).all(|axis| self.blocks[axis].is_multiple_of(cluster[axis])),
            format!("the grid {:?} is no multiple of the cluster {cluster:?}", self.blocks),
        )?;
        require(
            self.blocks[1].max(self.blocks[2]) <= 65535,
            format!("the grid {:?} has more than 65535 blocks along y or z", self.blocks),
        )?;
        require(
            volume(self.blocks).saturating_mul(32 * self.block_warps() as u64) <= MAX_GRID_THREADS,
            format!("the launch has more than {MAX_GRID_THREADS} threads, counting whole warps"),
        )
    }
}
