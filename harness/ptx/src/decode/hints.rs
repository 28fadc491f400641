//! Instructions that change no value: hints to the caches (ISA 9.7.10), and notices to the scheduler (ISA 9.7.20).

use super::Decoder;
use crate::{Looseness, program::Op};
use nvconform_machine::{
    Request,
    memory::Space,
    request::{Hint, Notice, Priority},
};
use std::hash::BuildHasher;

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn cache_operation(&mut self, opcode: &str) -> Option<Op> {
        let space = self.space();
        let hint = match opcode {
            "prefetchu" => self.require(&["L1"]).map(|()| Hint::PrefetchUniform)?,
            "applypriority" => self.require(&["L2::evict_normal"]).map(|()| Hint::ApplyPriority)?,
            "discard" => self.require(&["L2"]).map(|()| Hint::Discard)?,
            _ if self.has("tensormap") => Hint::PrefetchMap,
            _ if self.has("valid_addr") => self.require(&["L1::32B"]).map(|()| Hint::PrefetchValid)?,
            _ => match self.named::<Priority>() {
                Some(priority) => Hint::Prefetch { level: 2, priority: Some(priority) },
                None => Hint::Prefetch { level: self.choose(&[("L1", 1), ("L2", 2)])?, priority: None },
            },
        };
        let address = self.address(space)?;
        if matches!(hint, Hint::ApplyPriority | Hint::Discard) {
            self.immediate().filter(|&size| size == 128)?;
        }
        self.request(move |thread| Request::Hint { hint, place: thread.place(address) })
    }

    /// A policy is opaque. Ours is a hash of all that went into it, so that two copies with different policies differ.
    pub(super) fn create_policy(&mut self) -> Option<Op> {
        self.require(&["b64"])?;
        self.mark(Looseness::Unspecified);
        let (kind, policy, zero) =
            (self.one_of(&["range", "fractional", "cvt"])?, self.output(64)?, self.constant(0, 64));
        let priorities = match kind {
            "cvt" => self.require(&["L2"]).map(|()| None)?,
            _ => Some([self.named()?, self.named().unwrap_or(Priority::Unchanged)].map(|priority| priority as u8)),
        };
        let (inputs, offset) = match kind {
            "range" => {
                let space = if self.has("global") { Space::Global } else { Space::Generic };
                let start = self.address(space)?;
                ([start.base, self.input(32)?, self.input(32)?], start.offset)
            }
            "fractional" if self.peek().is_none() => ([self.constant(1_f32.to_bits().into(), 32), zero, zero], 0),
            _ => ([self.input(if kind == "cvt" { 64 } else { 32 })?, zero, zero], 0),
        };
        self.compute(&[policy], move |lane| {
            let [first, second, third] = inputs.map(|input| lane.u64(input));
            rustc_hash::FxBuildHasher.hash_one((kind, priorities, first.wrapping_add(offset), second, third))
        })
    }

    pub(super) fn notice(&mut self, opcode: &str) -> Option<Op> {
        let notice = match opcode {
            "nanosleep" => {
                let ((), time) = (self.require(&["u32"])?, self.input(32)?);
                return self.request(move |thread| Request::Notice(Notice::Sleep(thread.u32(time))));
            }
            "pmevent" if self.has("mask") => Notice::PerformanceEvents(self.immediate()?.try_into().ok()?),
            "pmevent" => Notice::PerformanceEvents(1_u16.checked_shl(self.immediate()?.try_into().ok()?)?),
            "setmaxnreg" => {
                self.require(&["sync", "aligned", "u32"])?;
                self.align();
                let increase = self.one_of(&["inc", "dec"])? == "inc";
                Notice::MaxRegisters { increase, count: self.immediate()?.try_into().ok()? }
            }
            _ => {
                self.choose(&[("launch_dependents", Notice::LaunchDependents), ("wait", Notice::WaitForPrerequisites)])?
            }
        };
        self.request(move |_| Request::Notice(notice))
    }
}
