//! The qualifiers of the memory model.

use crate::memory::Space;
use nvconform_isa::named;

named! {
    /// From the narrowest to the widest.
    pub enum Scope {
        Cta = "cta",
        Cluster = "cluster",
        Gpu = "gpu",
        Sys = "sys",
    }
}

impl Scope {
    /// 0 for a block, 1 for a cluster and 2 for the launch, beyond which no thread is emulated.
    pub(crate) fn level(self) -> usize {
        (self as usize).min(2)
    }
}

named! {
    pub enum Semantics {
        Relaxed = "relaxed",
        Acquire = "acquire",
        Release = "release",
        AcquireRelease = "acq_rel",
        Sequential = "sc",
    }
}

impl Semantics {
    pub fn acquires(self) -> bool {
        !matches!(self, Semantics::Relaxed | Semantics::Release)
    }

    pub fn releases(self) -> bool {
        !matches!(self, Semantics::Relaxed | Semantics::Acquire)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ordering {
    pub semantics: Semantics,
    pub scope: Scope,
}

/// What a load, store or atomic promises and demands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Weak,
    /// `.nc`, `ldu` or `.proxy::readonly`: the data may come from a cache that this kernel's writes never reach.
    ReadOnly,
    /// A weak load that only gives a compare-and-swap of this scope its first guess. The swap checks the value, so the
    /// load may race with what the swap may race with. It orders nothing, and is no event.
    Guess(Scope),
    Ordered(Ordering),
    /// The memory model treats it as relaxed at system scope, and it may be neither removed nor repeated.
    Volatile,
    /// As volatile, and it must reach the device.
    Mmio(Semantics),
}

impl Strength {
    #[inline]
    pub fn ordering(self) -> Option<Ordering> {
        match self {
            Strength::Weak | Strength::ReadOnly | Strength::Guess(_) => None,
            Strength::Ordered(ordering) => Some(ordering),
            Strength::Volatile => Some(Ordering { semantics: Semantics::Relaxed, scope: Scope::Sys }),
            Strength::Mmio(semantics) => Some(Ordering { semantics, scope: Scope::Sys }),
        }
    }

    #[inline]
    pub(crate) fn scope(self) -> Option<Scope> {
        match self {
            Strength::Guess(scope) => Some(scope),
            _ => self.ordering().map(|ordering| ordering.scope),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    /// `is_restricted` stands for `.sync_restrict`, which limits it to shared memory.
    Thread {
        ordering: Ordering,
        is_restricted: bool,
    },
    /// Both ways between the generic and the async proxy, in one space or with `Generic` in all.
    AsyncProxy(Space),
    /// `fence.proxy.async::generic`: a restricted fence at cluster scope that also crosses to the async proxy.
    ToAsyncProxy(Semantics),
    /// No two addresses of the machine are aliases, so it has nothing to order.
    Alias,
    MapRelease(Scope),
    BarrierInit,
    TensorMemory {
        before: bool,
    },
}
