//! Barriers, fences and tensor-map edits (ISA 9.7.15).

use super::Decoder;
use crate::program::{Answered, Effect, Op};
use nvconform_isa::MapField;
use nvconform_machine::{
    Request,
    memory::Space,
    request::{Arrival, Barrier, BarrierReduction, Fence, Ordering, Scope, Semantics},
};

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn barrier(&mut self) -> Option<Op> {
        let aligned = self.statement.opcode == "bar" || self.has("aligned");
        if aligned {
            self.align();
        }
        if self.has("cluster") {
            let request = match self.one_of(&["arrive", "wait"])? {
                "arrive" => Request::ClusterArrive {
                    aligned,
                    releases: self.one_of(&["release", "relaxed"]) != Some("relaxed"),
                },
                _ => {
                    self.has("acquire");
                    Request::ClusterWait { aligned }
                }
            };
            return self.request(move |_| request.clone());
        }
        self.has("cta");
        let verb = self.one_of(&["sync", "arrive", "red"])?;
        let (reduction, answered) = if verb == "red" { self.barrier_reduction()? } else { Default::default() };
        let number = self.input(32)?;
        let count = self.input_if(self.operands.len() > usize::from(verb == "red"), 32)?;
        let vote = reduction.zip(self.input_if(verb == "red", 1)?);
        let plain = if verb == "arrive" { Arrival::Arrive } else { Arrival::Sync };
        let effect = self.effect(move |thread| {
            let arrival = vote.map_or(plain, |(reduction, vote)| Arrival::Reduce(reduction, thread.test(vote)));
            Request::Barrier(Barrier {
                number: thread.u32(number),
                count: count.map(|count| thread.u32(count)),
                arrival,
            })
        });
        Effect { answered, is_uniform: aligned && vote.is_none(), ..effect }.into()
    }

    fn barrier_reduction(&mut self) -> Option<(Option<BarrierReduction>, Answered)> {
        let reductions =
            [("popc", BarrierReduction::Count), ("and", BarrierReduction::And), ("or", BarrierReduction::Or)];
        let reduction = self.choose(&reductions)?;
        let answered = match reduction {
            BarrierReduction::Count if self.has("u32") => Answered::value(self.output(32)?),
            BarrierReduction::And | BarrierReduction::Or if self.has("pred") => Answered::flag(self.output(1)?),
            _ => return None,
        };
        Some((Some(reduction), answered))
    }

    fn map_size(&mut self) -> Option<()> {
        (self.immediate()? == 128).then_some(())
    }

    pub(super) fn fence(&mut self) -> Option<Op> {
        let fence = match self.one_of(&["mbarrier_init", "proxy"]) {
            Some("mbarrier_init") => self.require(&["release", "cluster"]).map(|()| Fence::BarrierInit)?,
            Some(_) => match self.one_of(&["async", "alias", "async::generic", "tensormap::generic"])? {
                "async" => Fence::AsyncProxy(self.space()),
                "alias" => Fence::Alias,
                "async::generic" => Fence::ToAsyncProxy(self.restricted()?),
                _ if self.has("release") => Fence::MapRelease(self.named()?),
                _ => return self.acquire_map(),
            },
            None if self.statement.opcode == "membar" => {
                let scope = self.choose(&[("cta", Scope::Cta), ("gl", Scope::Gpu), ("sys", Scope::Sys)])?;
                Fence::Thread { ordering: Ordering { semantics: Semantics::Sequential, scope }, is_restricted: false }
            }
            None if self.qualifiers.iter().any(|word| word.starts_with("sync_restrict")) => Fence::Thread {
                ordering: Ordering { semantics: self.restricted()?, scope: Scope::Cluster },
                is_restricted: true,
            },
            None => {
                let semantics =
                    Some(self.named().unwrap_or(Semantics::AcquireRelease)).filter(|&own| own != Semantics::Relaxed)?;
                Fence::Thread { ordering: Ordering { semantics, scope: self.named()? }, is_restricted: false }
            }
        };
        self.request(move |_| Request::Fence(fence))
    }

    /// The two forms of `.sync_restrict`.
    fn restricted(&mut self) -> Option<Semantics> {
        let semantics = self.named()?;
        let restriction = match semantics {
            Semantics::Acquire => "sync_restrict::shared::cluster",
            Semantics::Release => "sync_restrict::shared::cta",
            _ => return None,
        };
        self.require(&[restriction, "cluster"]).map(|()| semantics)
    }

    fn acquire_map(&mut self) -> Option<Op> {
        self.require(&["acquire"])?;
        let (scope, map, ()) = (self.named()?, self.address(Space::Generic)?, self.map_size()?);
        self.request(move |thread| Request::MapAcquire { map: thread.place(map), scope })
    }

    pub(super) fn tensormap(&mut self) -> Option<Op> {
        if self.has("cp_fenceproxy") {
            self.require(&["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"])?;
            self.align();
            let (to, from, (), scope) =
                (self.address(Space::Global)?, self.address(Space::Shared)?, self.map_size()?, self.named()?);
            return self.request(move |thread| Request::MapPublish {
                destination: thread.place(to),
                source: thread.place(from),
                scope,
            });
        }
        let (field, space) = (self.named::<MapField>()?, self.space());
        self.require(&["replace", "tile", "b1024", if field.is_64_bit() { "b64" } else { "b32" }])?;
        let (map, ordinal) = (self.address(space)?, self.input_if(field.has_ordinal(), 32)?);
        let value = self.input(if field.is_64_bit() { 64 } else { 32 })?;
        self.request(move |thread| {
            let ordinal = ordinal.map(|ordinal| thread.u32(ordinal));
            Request::MapReplace { map: thread.place(map), field, ordinal, value: thread.u64(value) }
        })
    }
}
