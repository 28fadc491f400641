//! Asynchronous operations on a few bytes: `cp.async`, `st.async`, `red.async` and `clusterlaunchcontrol`.

use super::Decoder;
use crate::{
    Looseness,
    lane::{Input, Lane},
    program::{Answered, Effect, Op},
};
use nvconform_machine::{
    Request, Update,
    memory::Space,
    request::{MbarrierOperation, Queue, ThreadCopy, TrackedStore},
};

const COMPLETION: &str = "mbarrier::complete_tx::bytes";

/// The operand of `cp.async` that says how much of the source to read.
#[derive(Clone, Copy)]
enum SourceSize {
    Whole,
    Bytes(Input),
    IgnoredIf(Input),
}

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn thread_copy(&mut self) -> Option<Op> {
        let wait = |newest| Request::WaitGroup { queue: Queue::Thread, newest, read: false };
        match self.one_of(&["ca", "cg", "commit_group", "wait_group", "wait_all", "mbarrier"])? {
            "commit_group" => self.request(|_| Request::Commit(Queue::Thread)),
            "wait_group" => {
                let newest = self.immediate()? as u32;
                self.request(move |_| wait(newest))
            }
            "wait_all" => {
                Effect { first: Some(Request::Commit(Queue::Thread)), ..self.effect(move |_| wait(0)) }.into()
            }
            "mbarrier" => {
                self.require(&["arrive", "b64"])?;
                let (increments, space) = (!self.has("noinc"), self.space());
                let barrier = self.address(space)?;
                self.on_barrier(barrier, Answered::default(), move |_| MbarrierOperation::ArriveAfterCopies {
                    increments,
                })
            }
            cache => self.copy_bytes(cache == "cg"),
        }
    }

    fn copy_bytes(&mut self, bypasses_l1: bool) -> Option<Op> {
        if (self.space(), self.space()) != (Space::Shared, Space::Global) {
            return None;
        }
        let (destination, source) = (self.address(Space::Shared)?, self.address(Space::Global)?);
        let size = self.immediate().filter(|&size| size == 16 || !bypasses_l1 && [4, 8].contains(&size))? as u32;
        let source_size = match self.operands.len() > usize::from(self.qualifiers.contains(&"L2::cache_hint")) {
            false => SourceSize::Whole,
            true if self.next_is_predicate() => SourceSize::IgnoredIf(self.input(1)?),
            true => SourceSize::Bytes(self.input(32)?),
        };
        let (prefetch_bytes, hint) = (self.prefetch_bytes(), self.cache_policy()?);
        self.request(move |thread| {
            let source_size = match source_size {
                SourceSize::Bytes(bytes) => thread.u32(bytes),
                SourceSize::IgnoredIf(is_ignored) if thread.test(is_ignored) => 0,
                SourceSize::Whole | SourceSize::IgnoredIf(_) => size,
            };
            let (destination, source) = (thread.place(destination), thread.place(source));
            let hint = hint.map(|hint| thread.u64(hint));
            Request::Copy(ThreadCopy { destination, source, size, source_size, bypasses_l1, prefetch_bytes, hint })
        })
    }

    /// `st.async` or `red.async`. Nothing can wait for the forms that release to global memory, so it is one of their
    /// allowed behaviours to take effect at once.
    pub(super) fn asynchronous_store(&mut self, reduces: bool) -> Option<Op> {
        if self.qualifiers.contains(&"release") {
            return if reduces { self.atomic(false) } else { self.store() };
        }
        let update = if reduces {
            self.has(COMPLETION);
            self.require(&["relaxed", "cluster"]).and_then(|()| self.reduction())?
        } else {
            self.has("weak");
            self.require(&[COMPLETION]).map(|()| Update::Exchange)?
        };
        let space = Some(self.space()).filter(|space| matches!(space, Space::Generic | Space::Cluster))?;
        let (ty, count) = self.shape().filter(|(ty, count)| ty.bits >= 32 && ty.bits as usize * count <= 128)?;
        if reduces && (ty.is_float || count > 1) {
            return None;
        }
        let (destination, values, barrier) = (self.address(space)?, self.inputs(count, ty.bits)?, self.address(space)?);
        self.request(move |thread| {
            let whole = values.iter().rfold(0_u128, |whole, &value| whole.unbounded_shl(ty.bits) | thread.u128(value));
            let (destination, barrier, size) =
                (thread.place(destination), thread.place(barrier), ty.bytes() as usize * count);
            Request::TrackedStore(TrackedStore { destination, barrier, bytes: whole.to_le_bytes(), size, update })
        })
    }

    pub(super) fn launch_control(&mut self) -> Option<Op> {
        self.require(&["b128"])?;
        if self.one_of(&["try_cancel", "query_cancel"])? == "query_cancel" {
            return self.query_cancellation();
        }
        self.require(&["async", COMPLETION])?;
        // Whether a cluster has started yet depends on the machine.
        self.mark(Looseness::Unspecified);
        let (multicast, space) = (self.has("multicast::cluster::all"), self.space());
        let (response, barrier) = (self.address(space)?, self.address(space)?);
        self.request(move |thread| Request::Cancel {
            response: thread.place(response),
            barrier: thread.place(barrier),
            multicast,
        })
    }

    /// Takes apart the response that [`Request::Cancel`] describes.
    fn query_cancellation(&mut self) -> Option<Op> {
        let parts =
            [("get_first_ctaid::x", 0), ("get_first_ctaid::y", 1), ("get_first_ctaid::z", 2), ("is_canceled", 3)];
        let Some(word) = self.choose(&parts) else {
            self.require(&["get_first_ctaid", "v4", "b32"])?;
            let (outputs, response) = (self.outputs(4, 32)?, self.input(128)?);
            return self.compute(&outputs, move |lane| lane.u128(response));
        };
        let (ty, bits) = if word == 3 { ("pred", 1) } else { ("b32", 32) };
        let ((), d, response) = (self.require(&[ty])?, self.output(bits)?, self.input(128)?);
        self.compute(&[d], move |lane: Lane| (lane.u128(response) >> (32 * word)) as u32)
    }
}
