//! The names of requests and of their operands, for messages. They hold no values, so they can identify a finding.

use super::{
    Arrival, BulkCopy, Fence, Flow, Hint, MbarrierOperation, Notice, Phase, Queue, Request, Strength, Tensor,
    TensorMemoryRequest,
};
use crate::Update;
use nvconform_isa::Access;

/// A request's operands by role, in the order in which PTX writes them.
#[derive(Default)]
struct Operands(Vec<(&'static str, u64)>);

impl Operands {
    fn with<T: Into<u64>>(mut self, role: &'static str, values: impl IntoIterator<Item = T>) -> Operands {
        self.0.extend(values.into_iter().map(|value| (role, value.into())));
        self
    }

    fn one(self, role: &'static str, value: impl Into<u64>) -> Operands {
        self.with(role, [value])
    }

    fn tensor(self, map: u64, access: &Access) -> Operands {
        let Access { mode, rank, coordinates, address, sizes, .. } = *access;
        let sizes = sizes.iter();
        self.one("tensor map", map)
            .with("overriding address", address)
            .with("overriding size", sizes.clone().flat_map(|sizes| &sizes.sizes[..rank]).copied())
            .with("lower stride", sizes.clone().flat_map(|sizes| &sizes.lower_strides[..rank - 1]).copied())
            .with("upper stride", sizes.filter(|_| rank > 1).map(|sizes| sizes.upper_strides))
            .with("coordinate", coordinates[..mode.coordinates(rank)].iter().map(|&coordinate| coordinate as u32))
    }

    fn bulk(self, copy: &BulkCopy) -> Operands {
        let operands = self.with("destination", copy.near.filter(|_| copy.flow.is_incoming()));
        let (operands, size, offsets) = match &copy.tensor {
            Tensor::Mapped(access) => {
                let count = if copy.flow == Flow::ToGlobal { 0 } else { access.mode.offsets(access.rank) };
                (operands.tensor(copy.far, access), None, &access.offsets[..count])
            }
            Tensor::None { size, .. } => {
                let role = if copy.flow == Flow::Across { "source" } else { "global address" };
                (operands.one(role, copy.far), Some(*size), &[][..])
            }
        };
        operands
            .with("source", copy.near.filter(|_| !copy.flow.is_incoming()))
            .with("size", size)
            .with("count of ignored bytes", copy.ignored.into_iter().flat_map(<[u32; 2]>::from))
            .with("barrier", copy.barrier)
            .with("im2col offset", offsets.iter().copied())
            .with("multicast mask", copy.multicast)
            .with("cache hint", copy.hint)
            .with("byte mask", copy.byte_mask)
    }

    fn mbarrier(self, operation: MbarrierOperation) -> Operands {
        match operation {
            MbarrierOperation::Init { count, .. } | MbarrierOperation::Arrive { count, bytes: None, .. } => {
                self.one("arrival count", count)
            }
            MbarrierOperation::Arrive { bytes: Some(bytes), .. }
            | MbarrierOperation::ExpectBytes(bytes, _)
            | MbarrierOperation::CompleteBytes(bytes, _) => self.one("byte count", bytes),
            MbarrierOperation::Wait { phase: Phase::State(state), .. } => self.one("state", state),
            MbarrierOperation::Wait { phase: Phase::Parity(odd) | Phase::ConditionalParity(odd), .. } => {
                self.one("parity", odd)
            }
            _ => self,
        }
    }

    fn tensor_memory(self, request: TensorMemoryRequest) -> Operands {
        match request {
            TensorMemoryRequest::Allocate { destination, columns, .. } => {
                self.one("destination", destination).one("column count", columns)
            }
            TensorMemoryRequest::Free { address, columns, .. } => {
                self.one("address", address).one("column count", columns)
            }
            TensorMemoryRequest::Load(access, _) | TensorMemoryRequest::Store(access) => {
                self.one("address", access.address).with("half-split offset", access.split)
            }
            TensorMemoryRequest::Relinquish { .. } | TensorMemoryRequest::Wait { .. } => self,
        }
    }
}

impl Request {
    pub(crate) fn operands(&self) -> Vec<(&'static str, u64)> {
        let none = Operands::default();
        let operands = match *self {
            Request::Bulk(ref copy) => none.bulk(copy),
            Request::Copy(copy) => (none.one("destination", copy.destination).one("source", copy.source))
                .with("size", [copy.size, copy.source_size])
                .with("cache hint", copy.hint),
            Request::TrackedStore(store) => (none.one("destination", store.destination))
                .with("value", store.bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)))
                .one("barrier", store.barrier),
            Request::WaitGroup { newest, .. } => none.one("group count", newest),
            Request::Zero { place, size } => none.one("destination", place).one("size", size),
            Request::Hint { hint: Hint::PrefetchMap, place: map } | Request::MapAcquire { map, .. } => {
                none.one("tensor map", map)
            }
            Request::Hint { place, .. } => none.one("address", place),
            Request::MapPublish { destination, source, .. } => {
                none.one("destination", destination).one("source", source)
            }
            Request::MapReplace { map, ordinal, value, .. } => {
                none.one("tensor map", map).with("ordinal", ordinal).one("value", value)
            }
            Request::Barrier(barrier) => none.one("barrier", barrier.number).with("thread count", barrier.count),
            Request::Mbarrier { barrier, operation, multicast } => {
                none.one("barrier", barrier).mbarrier(operation).with("multicast mask", multicast)
            }
            Request::Cancel { response, barrier, .. } => none.one("destination", response).one("barrier", barrier),
            Request::TensorMemory(request) => none.tensor_memory(request),
            Request::Notice(Notice::Sleep(count) | Notice::MaxRegisters { count, .. }) => none.one("count", count),
            Request::Notice(Notice::PerformanceEvents(mask)) => none.one("mask", mask),
            Request::Access(access) => none.one("address", access.place).one("size", access.size as u64),
            Request::Commit(_)
            | Request::Fence(_)
            | Request::ClusterArrive { .. }
            | Request::ClusterWait { .. }
            | Request::Notice(_) => none,
        };
        operands.0
    }

    /// The PTX instruction without its qualifiers.
    pub fn name(&self) -> &'static str {
        match self {
            Request::Bulk(copy) => copy.name(),
            Request::Copy(_) => "cp.async",
            Request::TrackedStore(store) if store.update == Update::Exchange => "st.async",
            Request::TrackedStore(_) => "red.async",
            Request::Commit(Queue::Bulk) => "cp.async.bulk.commit_group",
            Request::Commit(Queue::Thread) => "cp.async.commit_group",
            Request::WaitGroup { queue: Queue::Bulk, .. } => "cp.async.bulk.wait_group",
            Request::WaitGroup { queue: Queue::Thread, .. } => "cp.async.wait_group",
            Request::Zero { .. } => "st.bulk",
            Request::Hint { hint, .. } => match hint {
                Hint::PrefetchMap => "prefetch.tensormap",
                Hint::Prefetch { .. } | Hint::PrefetchValid => "prefetch",
                Hint::PrefetchUniform => "prefetchu",
                Hint::ApplyPriority => "applypriority",
                Hint::Discard => "discard",
            },
            Request::Fence(fence) => match fence {
                Fence::Thread { .. } => "fence",
                Fence::AsyncProxy(_) | Fence::ToAsyncProxy(_) => "fence.proxy.async",
                Fence::Alias => "fence.proxy.alias",
                Fence::MapRelease(_) => "fence.proxy.tensormap release",
                Fence::BarrierInit => "fence.mbarrier_init",
                Fence::TensorMemory { .. } => "tcgen05.fence",
            },
            Request::MapAcquire { .. } => "fence.proxy.tensormap acquire",
            Request::MapPublish { .. } => "tensormap.cp_fenceproxy",
            Request::MapReplace { .. } => "tensormap.replace",
            Request::Barrier(barrier) => match barrier.arrival {
                Arrival::Sync => "barrier.sync",
                Arrival::Arrive => "barrier.arrive",
                Arrival::Reduce(..) => "barrier.red",
            },
            Request::ClusterArrive { .. } => "barrier.cluster.arrive",
            Request::ClusterWait { .. } => "barrier.cluster.wait",
            Request::Mbarrier { operation, .. } => operation.name(),
            Request::Cancel { .. } => "clusterlaunchcontrol.try_cancel",
            Request::TensorMemory(request) => request.name(),
            Request::Notice(notice) => match notice {
                Notice::Sleep(_) => "nanosleep",
                Notice::PerformanceEvents(_) => "pmevent",
                Notice::MaxRegisters { .. } => "setmaxnreg",
                Notice::LaunchDependents | Notice::WaitForPrerequisites => "griddepcontrol",
            },
            Request::Access(access) => match (access.strength, access.writes) {
                (Strength::Volatile, true) => "a volatile store",
                (Strength::Volatile, false) => "a volatile load",
                (_, true) => "an atomic write",
                (_, false) => "an atomic load",
            },
        }
    }
}

impl BulkCopy {
    fn name(&self) -> &'static str {
        match (self.flow, matches!(self.tensor, Tensor::Mapped(_)), self.reduction) {
            (Flow::Prefetch, false, _) => "cp.async.bulk.prefetch",
            (Flow::Prefetch, true, _) => "cp.async.bulk.prefetch.tensor",
            (Flow::Prioritise, false, _) => "applypriority.async.bulk",
            (Flow::Prioritise, true, _) => "applypriority.async.bulk.tensor",
            (_, false, None) => "cp.async.bulk",
            (_, false, Some(_)) => "cp.reduce.async.bulk",
            (_, true, None) => "cp.async.bulk.tensor",
            (_, true, Some(_)) => "cp.reduce.async.bulk.tensor",
        }
    }
}

impl MbarrierOperation {
    fn name(&self) -> &'static str {
        match self {
            MbarrierOperation::Init { .. } => "mbarrier.init",
            MbarrierOperation::Invalidate => "mbarrier.inval",
            MbarrierOperation::CheckLayout { .. } => "mbarrier.check_layout",
            MbarrierOperation::ExpectBytes(..) => "mbarrier.expect_tx",
            MbarrierOperation::CompleteBytes(..) => "mbarrier.complete_tx",
            MbarrierOperation::Arrive { drops: true, .. } => "mbarrier.arrive_drop",
            MbarrierOperation::Arrive { bytes: Some(_), .. } => "mbarrier.arrive.expect_tx",
            MbarrierOperation::Arrive { .. } => "mbarrier.arrive",
            MbarrierOperation::ArriveAfterCopies { .. } => "cp.async.mbarrier.arrive",
            MbarrierOperation::Wait { suspends: true, .. } => "mbarrier.try_wait",
            MbarrierOperation::Wait { .. } => "mbarrier.test_wait",
        }
    }
}

impl TensorMemoryRequest {
    fn name(&self) -> &'static str {
        match self {
            TensorMemoryRequest::Allocate { .. } => "tcgen05.alloc",
            TensorMemoryRequest::Free { .. } => "tcgen05.dealloc",
            TensorMemoryRequest::Relinquish { .. } => "tcgen05.relinquish_alloc_permit",
            TensorMemoryRequest::Load(_, None) => "tcgen05.ld",
            TensorMemoryRequest::Load(..) => "tcgen05.ld.red",
            TensorMemoryRequest::Store(_) => "tcgen05.st",
            TensorMemoryRequest::Wait { .. } => "tcgen05.wait",
        }
    }
}
