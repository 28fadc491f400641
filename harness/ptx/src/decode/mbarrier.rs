//! The instructions on mbarrier objects (ISA 9.7.15.16).

use super::{Decoder, operands::Width};
use crate::{
    lane::Input,
    program::{Address, Answered, Op, Thread},
    syntax::Operand,
};
use nvconform_machine::{
    Request,
    memory::Space,
    request::{MbarrierOperation as Operation, Ordering, Phase, Scope, Semantics},
};

const LAYOUTS: [(&str, bool); 2] = [("layout::v0", false), ("layout::v1", true)];

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn mbarrier(&mut self) -> Option<Op> {
        self.require(&["b64"])?;
        let space = self.space();
        let verbs =
            ["init", "inval", "check_layout", "pending_count", "arrive", "arrive_drop", "test_wait", "try_wait"];
        let none = Answered::default();
        match self.one_of(&verbs).or_else(|| self.one_of(&["expect_tx", "complete_tx"]))? {
            "init" => {
                let holds_reports = self.choose(&LAYOUTS).unwrap_or(false);
                let (barrier, count) = (self.address(space)?, self.input(32)?);
                self.on_barrier(barrier, none, move |thread| Operation::Init {
                    count: thread.u32(count),
                    holds_reports,
                })
            }
            "inval" => {
                let barrier = self.address(space)?;
                self.on_barrier(barrier, none, |_| Operation::Invalidate)
            }
            "check_layout" => {
                let (holds_reports, flag, barrier) =
                    (self.choose(&LAYOUTS)?, Some(self.output(1)?), self.address(space)?);
                self.on_barrier(barrier, Answered { flag, ..none }, move |_| Operation::CheckLayout { holds_reports })
            }
            "pending_count" => {
                self.has("layout::v0");
                let (count, state) = (self.output(32)?, self.input(64)?);
                self.compute(&[count], move |lane| lane.u32(state))
            }
            verb @ ("arrive" | "arrive_drop") => self.arrive(space, verb == "arrive_drop"),
            verb @ ("test_wait" | "try_wait") => self.wait(space, verb == "try_wait"),
            verb => {
                let operation = if verb == "expect_tx" { Operation::ExpectBytes } else { Operation::CompleteBytes };
                let scope = self.ordering(Semantics::Relaxed)?.scope;
                let (barrier, bytes) = (self.address(space)?, self.input(32)?);
                self.on_barrier(barrier, none, move |thread| operation(thread.u32(bytes), scope))
            }
        }
    }

    /// Takes the mask of a multicast, which is the last operand, and makes the request.
    pub(super) fn on_barrier(
        &mut self,
        barrier: Address,
        answered: Answered,
        operation: impl Fn(Thread) -> Operation + Send + Sync + 'static,
    ) -> Option<Op> {
        let is_multicast = self.has("multicast::cluster::32b");
        let mask = self.input_if(is_multicast, 32)?;
        self.answered(answered, move |thread| Request::Mbarrier {
            barrier: thread.place(barrier),
            operation: operation(thread),
            multicast: mask.map(|mask| thread.u32(mask)),
        })
    }

    /// An operation is relaxed, or has the semantics that it has by default.
    fn ordering(&mut self, default: Semantics) -> Option<Ordering> {
        let (semantics, scope) = (self.named().unwrap_or(default), self.named().unwrap_or(Scope::Cta));
        ([default, Semantics::Relaxed].contains(&semantics) && scope <= Scope::Cluster)
            .then_some(Ordering { semantics, scope })
    }

    fn arrive(&mut self, space: Space, drops: bool) -> Option<Op> {
        let (expects, may_complete, ordering) =
            (self.has("expect_tx"), !self.has("noComplete"), self.ordering(Semantics::Release)?);
        let (value, barrier) = (Some(self.output(64)?), self.address(space)?);
        let is_multicast = self.qualifiers.contains(&"multicast::cluster::32b");
        let operand = self.input_if(expects || self.operands.len() > usize::from(is_multicast), 32)?;
        self.on_barrier(barrier, Answered { value, ..Answered::default() }, move |thread| {
            let operand = operand.map(|operand| thread.u32(operand));
            let (count, bytes) = if expects { (1, operand) } else { (operand.unwrap_or(1), None) };
            Operation::Arrive { count, bytes, drops, may_complete, ordering }
        })
    }

    fn wait(&mut self, space: Space, suspends: bool) -> Option<Op> {
        let (by_parity, ordering) = (self.has("parity"), self.ordering(Semantics::Acquire)?);
        let is_conditional =
            self.one_of(&["phase_type::primary", "phase_type::conditional"]) == Some("phase_type::conditional");
        let [flag, report] = self.output_pair(1)?.map(Some);
        // The value of a report is zero for all the reports that copies make.
        let has_value = !matches!(self.peek()?, Operand::Bracket(_));
        let value = if has_value { Some(self.output(Width::AtLeast(8))?) } else { None };
        let (barrier, operand): (_, Input) = (self.address(space)?, self.input(if by_parity { 32 } else { 64 })?);
        // The time limit changes nothing, since the machine has no time, and decides by itself when a wait gives up.
        self.input_if(suspends && self.operands.len() > 0, 32)?;
        if is_conditional && !by_parity {
            return None;
        }
        self.on_barrier(barrier, Answered { value, flag, report }, move |thread| {
            let phase = match (by_parity, is_conditional, thread.u32(operand) % 2 == 1) {
                (false, ..) => Phase::State(thread.u64(operand)),
                (true, false, odd) => Phase::Parity(odd),
                (true, true, odd) => Phase::ConditionalParity(odd),
            };
            Operation::Wait { phase, suspends, ordering }
        })
    }
}
