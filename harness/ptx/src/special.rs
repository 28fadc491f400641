//! The special registers (ISA chapter 10).

use crate::{Looseness, lane::Row};
use nvconform_machine::{Grid, Position, memory::SHARED_BASE};

/// The multiprocessors and the warps on each that the emulator claims to have, as an H100 does.
const MULTIPROCESSORS: u32 = 132;
const WARP_SLOTS: u32 = 64;

/// A special register that keeps its value throughout a launch. A number is an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Cluster(usize),
    ClusterCount(usize),
    BlockInCluster(usize),
    ClusterSize(usize),
    Rank,
    ClusterBlocks,
    IsExplicitCluster,
    Lane,
    /// Whether it has the lanes below the thread's own, that one, and those above.
    LaneMask([bool; 3]),
    Warp,
    Multiprocessor,
    DynamicShared,
    /// With or without what the system reserves.
    AllShared {
        reserved: bool,
    },
    Fixed(u32),
}

/// What the name of a special register stands for.
pub enum Meaning {
    /// With whether a GPU may give another value.
    Steady(Special, Option<Looseness>),
    /// The word of a 64-bit counter at which it starts.
    Clock(u32),
}

pub fn meaning(name: &str, component: Option<&str>) -> Option<Meaning> {
    let exact = |special| Some(Meaning::Steady(special, None));
    let unspecified = |special| Some(Meaning::Steady(special, Some(Looseness::Unspecified)));
    let name = name.strip_prefix('%')?;
    if let Some(component) = component {
        let vector: fn(usize) -> Special = match name {
            "tid" => Special::Thread,
            "ntid" => Special::BlockSize,
            "ctaid" => Special::Block,
            "nctaid" => Special::GridSize,
            "clusterid" => Special::Cluster,
            "nclusterid" => Special::ClusterCount,
            "cluster_ctaid" => Special::BlockInCluster,
            "cluster_nctaid" => Special::ClusterSize,
            _ => return None,
        };
        return match ["x", "y", "z", "w"].iter().position(|axis| *axis == component)? {
            3 => exact(Special::Fixed(0)),
            axis => exact(vector(axis)),
        };
    }
    let is_numbered = |stem: &str, count: u32, suffix: &str| {
        let number = name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(suffix));
        number.and_then(|number| number.parse::<u32>().ok()).is_some_and(|number| number < count)
    };
    match name {
        "cluster_ctarank" => exact(Special::Rank),
        "cluster_nctarank" => exact(Special::ClusterBlocks),
        "is_explicit_cluster" => exact(Special::IsExplicitCluster),
        "laneid" => exact(Special::Lane),
        "lanemask_lt" => exact(Special::LaneMask([true, false, false])),
        "lanemask_le" => exact(Special::LaneMask([true, true, false])),
        "lanemask_eq" => exact(Special::LaneMask([false, true, false])),
        "lanemask_ge" => exact(Special::LaneMask([false, true, true])),
        "lanemask_gt" => exact(Special::LaneMask([false, false, true])),
        "dynamic_smem_size" => exact(Special::DynamicShared),
        // No launch here is part of a graph.
        "current_graph_exec" => exact(Special::Fixed(0)),
        "warpid" => unspecified(Special::Warp),
        "nwarpid" => unspecified(Special::Fixed(WARP_SLOTS)),
        "smid" => unspecified(Special::Multiprocessor),
        "nsmid" => unspecified(Special::Fixed(MULTIPROCESSORS)),
        "gridid" => unspecified(Special::Fixed(1)),
        "total_smem_size" => unspecified(Special::AllShared { reserved: false }),
        "aggr_smem_size" => unspecified(Special::AllShared { reserved: true }),
        "reserved_smem_offset_end" | "reserved_smem_offset_cap" => unspecified(Special::Fixed(SHARED_BASE)),
        "reserved_smem_offset_begin" => unspecified(Special::Fixed(0)),
        "clock" | "clock64" | "globaltimer" | "globaltimer_lo" => Some(Meaning::Clock(0)),
        "clock_hi" | "globaltimer_hi" => Some(Meaning::Clock(1)),
        _ if is_numbered("pm", 8, "") || is_numbered("pm", 8, "_64") || is_numbered("envreg", 32, "") => {
            unspecified(Special::Fixed(0))
        }
        _ if is_numbered("reserved_smem_offset_", 2, "") => unspecified(Special::Fixed(0)),
        _ => None,
    }
}

impl Special {
    pub fn row(self, grid: &Grid, Position { cluster, rank, warp }: Position) -> Row {
        let each = |value: &dyn Fn(u32) -> u32| Row(std::array::from_fn(|lane| value(lane as u32)));
        let same = match self {
            Special::Thread(0) if 32 * warp + 32 <= grid.block[0] => {
                return Row(std::array::from_fn(|lane| 32 * warp + lane as u32));
            }
            Special::Thread(axis) => return each(&|lane| grid.thread_index(32 * warp + lane)[axis]),
            Special::Lane => return each(&|lane| lane),
            Special::LaneMask(has) => {
                let parts = |lane: u32| [(1 << lane) - 1, 1 << lane, u32::MAX << lane << 1];
                return each(&|lane| {
                    parts(lane).into_iter().zip(has).filter(|&(_, has)| has).map(|(part, _)| part).sum()
                });
            }
            Special::BlockSize(axis) => grid.block[axis],
            Special::Block(axis) => grid.block_index(cluster, rank)[axis],
            Special::GridSize(axis) => grid.blocks[axis],
            Special::Cluster(axis) => grid.cluster_index(cluster)[axis],
            Special::ClusterCount(axis) => grid.clusters()[axis],
            Special::BlockInCluster(axis) => grid.index_in_cluster(rank)[axis],
            Special::ClusterSize(axis) => grid.cluster_shape()[axis],
            Special::Rank => rank,
            Special::ClusterBlocks => grid.cluster_blocks() as u32,
            Special::IsExplicitCluster => grid.cluster.is_some().into(),
            Special::Warp => warp,
            Special::Multiprocessor => (cluster as u32 * grid.cluster_blocks() as u32 + rank) % MULTIPROCESSORS,
            Special::DynamicShared => grid.dynamic_shared_bytes,
            // Shared memory is handed out in units of 128 bytes from sm_80 on.
            Special::AllShared { reserved } => {
                grid.shared_bytes().next_multiple_of(128) + SHARED_BASE * u32::from(reserved)
            }
            Special::Fixed(value) => value,
        };
        Row([same; 32])
    }
}
