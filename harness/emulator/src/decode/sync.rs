//! Barriers, fences and tensor-map edits.

use super::Decoder;
use crate::{
    program::{Action, Effect, Op, Ordering, Space},
    syntax::Operand,
};
use nvconform_isa::MapField;

impl Decoder<'_, '_> {
    pub(super) fn sync(&mut self, head: &str) -> Option<Op> {
        let action = match head {
            "mbarrier" => return self.mbarrier(),
            "fence" => self.fence()?,
            "tensormap" => self.tensormap()?,
            "prefetch" => {
                self.require(&["tensormap"])?;
                self.pointer_argument("tensor map", Space::Generic)?;
                Action::PrefetchMap
            }
            _ => {
                let aligned = head == "bar" || self.has("aligned");
                match (self.has("cluster"), self.one_of(&["sync", "arrive", "wait"])?) {
                    (false, "sync") => {
                        self.has("cta");
                        matches!(self.operand()?, Operand::Immediate(0)).then_some(Action::Barrier { aligned })?
                    }
                    (true, "arrive") => {
                        self.has("release");
                        Action::ClusterArrive { aligned }
                    }
                    (true, "wait") => {
                        self.has("acquire");
                        Action::ClusterWait { aligned }
                    }
                    _ => return None,
                }
            }
        };
        self.finish(action)
    }

    fn scope(&mut self) -> Option<&'static str> {
        self.one_of(&["cta", "cluster", "gpu", "sys"])
    }

    fn map_size(&mut self) -> Option<()> {
        matches!(self.operand()?, Operand::Immediate(128)).then_some(())
    }

    fn fence(&mut self) -> Option<Action> {
        if self.has("mbarrier_init") {
            return self.require(&["release", "cluster"]).map(|()| Action::BarrierInitFence);
        }
        self.require(&["proxy"])?;
        if self.has("async") {
            return Some(Action::ProxyFence(self.space()));
        }
        self.require(&["tensormap::generic"])?;
        let scope = self.scope()?;
        if self.has("release") {
            return Some(Action::MapRelease { scope });
        }
        self.require(&["acquire"])?;
        self.pointer_argument("tensor map", Space::Generic)?;
        self.map_size().map(|()| Action::MapAcquire { scope })
    }

    fn tensormap(&mut self) -> Option<Action> {
        if self.has("cp_fenceproxy") {
            self.require(&["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"])?;
            self.pointer_argument("destination", Space::Global)?;
            self.pointer_argument("source", Space::Shared)?;
            self.map_size()?;
            return Some(Action::MapPublish { scope: self.scope()? });
        }
        let (field, space) = (self.named::<MapField>()?, self.space());
        self.require(&["replace", "tile", "b1024", if field.is_64_bit() { "b64" } else { "b32" }])?;
        self.pointer_argument("tensor map", space)?;
        if field.has_ordinal() {
            self.integer_argument("ordinal", 32)?;
        }
        self.integer_argument("value", if field.is_64_bit() { 64 } else { 32 })?;
        Some(Action::MapReplace(field))
    }

    fn mbarrier(&mut self) -> Option<Op> {
        self.require(&["b64"])?;
        let space = self.space();
        if self.has("init") {
            self.pointer_argument("barrier", space)?;
            self.integer_argument("arrival count", 32)?;
            return self.finish(Action::BarrierInit);
        }
        let (semantics, scope) = (self.one_of(&["acquire", "release", "relaxed"]), self.scope().unwrap_or("cta"));
        if self.has("arrive") {
            self.require(&["expect_tx"])?;
            // The state token is opaque, and only a wait by parity is known here.
            self.output()?;
            self.pointer_argument("barrier", space)?;
            self.integer_argument("byte count", 32)?;
            return self.finish(Action::ArriveExpect(Ordering { semantics: semantics.unwrap_or("release"), scope }));
        }
        self.require(&["try_wait", "parity"])?;
        let flag = self.predicate_output();
        self.pointer_argument("barrier", space)?;
        self.integer_argument("parity", 1)?;
        if self.operands.len() > 0 {
            self.input()?;
        }
        let effect = self.effect(Action::TryWait(Ordering { semantics: semantics.unwrap_or("acquire"), scope }));
        flag.map(|_| Op::Effect(Box::new(Effect { flag, ..effect })))
    }
}
