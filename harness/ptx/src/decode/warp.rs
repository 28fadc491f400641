//! Instructions in which the lanes of a warp exchange values (ISA 9.7.10 and 9.7.15).

use super::Decoder;
use crate::{
    lane::Input,
    program::{Answered, CollectiveOp, Control, Op},
};
use nvconform_isa::Element;
use nvconform_machine::{Collective, Shuffle, Update, Vote};

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn warp_wide(&mut self, opcode: &str) -> Option<Op> {
        if opcode == "activemask" {
            self.require(&["b32"])?;
            return Some(Op::Control(Box::new(Control::ActiveMask(self.output(32)?))));
        }
        // Only shuffles and votes have the forms from before Volta, which name no members.
        let names_members = self.has("sync");
        let mut op = match opcode {
            "shfl" => self.shuffle()?,
            "vote" => self.vote()?,
            "match" if names_members => self.matching()?,
            "redux" if names_members => self.warp_reduction()?,
            "elect" if names_members => collective(Collective::Elect, self.value_and_flag()?, None),
            "bar" if names_members => collective(Collective::Synchronise, Answered::default(), None),
            _ => return None,
        };
        op.members = self.input_if(names_members, 32)?;
        Some(Op::Collective(Box::new(op)))
    }

    fn value_and_flag(&mut self) -> Option<Answered> {
        let [value, flag] = self.output_pair(32)?.map(Some);
        Some(Answered { value, flag, report: None })
    }

    fn shuffle(&mut self) -> Option<CollectiveOp> {
        let modes =
            [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly), ("idx", Shuffle::Index)];
        let (mode, ()) = (self.choose(&modes)?, self.require(&["b32"])?);
        let (answered, value) = (self.value_and_flag()?, self.moved(|decoder| decoder.input(32))?);
        let selectors = Some([self.input(32)?, self.input(32)?]);
        Some(CollectiveOp { selectors, ..collective(Collective::Shuffle(mode), answered, Some(value)) })
    }

    fn vote(&mut self) -> Option<CollectiveOp> {
        let vote =
            self.choose(&[("all", Vote::All), ("any", Vote::Any), ("uni", Vote::Uniform), ("ballot", Vote::Ballot)])?;
        let answered = match vote {
            Vote::Ballot if self.has("b32") => Answered::value(self.output(32)?),
            Vote::All | Vote::Any | Vote::Uniform if self.has("pred") => Answered::flag(self.output(1)?),
            _ => return None,
        };
        self.combining(Collective::Vote(vote), answered, 1)
    }

    fn matching(&mut self) -> Option<CollectiveOp> {
        let (all, bits) = (self.one_of(&["all", "any"])? == "all", self.choose(&[("b32", 32), ("b64", 64)])?);
        let answered = if all { self.value_and_flag()? } else { Answered::value(self.output(32)?) };
        self.combining(Collective::Match { all, bits }, answered, bits)
    }

    fn warp_reduction(&mut self) -> Option<CollectiveOp> {
        let operation = if self.has("f32") {
            Collective::ReduceFloats(self.extreme(Element::F32)?)
        } else {
            let is_counter = self.qualifiers.iter().any(|word| ["inc", "dec"].contains(word));
            let Update::Reduce(reduction, element) = self.reduction().filter(|_| !is_counter)? else { return None };
            self.one_of(&["b32", "u32", "s32"])?;
            Collective::Reduce(reduction, element)
        };
        let answered = Answered::value(self.output(32)?);
        self.combining(operation, answered, 32)
    }

    /// Takes the value that each member brings, which may be undefined if the operation can pass that on.
    fn combining(&mut self, operation: Collective, answered: Answered, bits: u32) -> Option<CollectiveOp> {
        let value =
            if operation.passes_undefined() { self.moved(|decoder| decoder.input(bits)) } else { self.input(bits) };
        Some(collective(operation, answered, Some(value?)))
    }
}

fn collective(collective: Collective, answered: Answered, value: Option<Input>) -> CollectiveOp {
    CollectiveOp { collective, members: None, value, selectors: None, answered }
}
