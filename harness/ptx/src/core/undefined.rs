//! Values that nothing has defined, and where they may go.
//!
//! Compilers read unwritten registers and memory on purpose: for the unused half of a packed value, the padding of a
//! struct, the side of a select that is not chosen. So reading is no fault. Each undefined bit is tracked, and the
//! fault comes when one decides a branch, an address or a request, or reaches global memory.
//!
//! No instruction has a rule of its own for this. One that reads undefined bits is run again with other values in
//! their place, and the bits of its result that change are undefined. That never calls a defined bit undefined.

use super::{Step, registers::Registers};
use crate::{
    lane::{Kernel, Row, Slot, Target},
    program::Instruction,
};
use nvconform_isa::Fault;
use nvconform_machine::lanes_of;

/// The values that stand in for undefined bits: zeros, ones, and random ones.
const TRIALS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Register,
    Local,
    Shared,
    /// Global memory to which an undefined value was stored.
    Global,
    /// A shuffle from a lane that takes no part in it.
    InactiveLane,
}

/// The undefined bits of one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Undefined {
    pub bits: u32,
    pub origin: Origin,
    /// The line that first read them.
    pub line: Option<u32>,
}

const UNWRITTEN: Undefined = Undefined { bits: u32::MAX, origin: Origin::Register, line: None };

/// What an undefined value must not be.
#[derive(Clone, Copy)]
pub enum Use {
    Branch,
    Operand,
    Stored,
}

impl Origin {
    fn rule(self, used: Use) -> &'static str {
        macro_rules! rules {
            ($origin:literal) => {
                match used {
                    Use::Branch => concat!($origin, " decides a branch or a guard"),
                    Use::Operand => concat!($origin, " reaches an address or an operand that must be defined"),
                    Use::Stored => concat!($origin, " reaches global memory"),
                }
            };
        }
        match self {
            Origin::Register => rules!("a read of an unwritten register"),
            Origin::Local => rules!("a read of unwritten local memory"),
            Origin::Shared => rules!("a read of unwritten shared memory"),
            Origin::Global => rules!("a read of an undefined value that was stored in global memory"),
            Origin::InactiveLane => rules!("a shuffle from a lane that takes no part"),
        }
    }
}

impl Registers {
    pub fn undefined_in(&self, slot: Slot, lane: usize) -> Option<Undefined> {
        let details = || self.details.get(&slot).map_or(UNWRITTEN, |details| details[lane]);
        (self.undefined[slot as usize] >> lane & 1 == 1).then(details)
    }

    /// Says which bits of a word that was just written are undefined.
    pub fn set_undefined(&mut self, target: Target, lane: usize, undefined: Undefined) {
        let bits = undefined.bits & target.mask;
        if bits != 0 {
            self.undefined[target.slot as usize] |= 1 << lane;
            self.details.entry(target.slot).or_insert_with(|| Box::new([UNWRITTEN; 32]))[lane] =
                Undefined { bits, ..undefined };
        }
    }

    /// Makes a register unwritten again, as at the start of a function.
    pub fn forget(&mut self, slot: Slot, lanes: u32) {
        self.undefined[slot as usize] |= lanes;
        if !self.details.is_empty()
            && let Some(details) = self.details.get_mut(&slot)
        {
            lanes_of(lanes).for_each(|lane| details[lane] = UNWRITTEN);
        }
    }

    /// Runs an instruction whose inputs may have undefined bits.
    pub fn compute_with_undefined(
        &mut self,
        instruction: &Instruction,
        (kernel, targets): (&Kernel, &[Target]),
        lanes: u32,
        widths: &[u32],
    ) {
        let (reads, line) = (&instruction.reads[..], instruction.line);
        let tainted = self.undefined_among(reads) & lanes;
        if tainted == 0 {
            return self.compute(kernel, targets, lanes);
        }
        let bits_of =
            |slot| std::array::from_fn(|lane| self.undefined_in(slot, lane).map_or(0, |undefined| undefined.bits));
        let inputs: Vec<(usize, _, [u32; 32])> =
            reads.iter().map(|&slot| (slot as usize, self.rows[slot as usize], bits_of(slot))).collect();
        let causes: Vec<_> = lanes_of(tainted)
            .filter_map(|lane| Some((lane, reads.iter().find_map(|&slot| self.undefined_in(slot, lane))?)))
            .collect();
        let (mut first, mut changed) = (Vec::<Row>::new(), vec![[0; 32]; targets.len()]);
        for trial in 0..TRIALS {
            for (slot, row, bits) in &inputs {
                let noise =
                    (*slot as u32 * TRIALS + trial).wrapping_mul(0x9E37_79B9).rotate_left(13).wrapping_mul(0x85EB_CA6B);
                let stand_in = [0, u32::MAX].get(trial as usize).copied().unwrap_or(noise ^ noise >> 15);
                // A predicate's row must stay 0 or 1, and a narrow register's upper bits zero.
                let width = widths[*slot];
                self.rows[*slot].0 =
                    std::array::from_fn(|lane| (row.0[lane] & !bits[lane] | stand_in & bits[lane]) & width);
            }
            kernel(&mut self.rows, tainted);
            let results: Vec<_> = targets.iter().map(|target| self.rows[target.slot as usize]).collect();
            for (changed, (first, result)) in changed.iter_mut().zip(first.iter().zip(&results)) {
                (0..32).for_each(|lane| changed[lane] |= first.0[lane] ^ result.0[lane]);
            }
            if trial == 0 {
                first = results;
            }
        }
        // Undefined bits are left as zeros, so that a run does not depend on what an earlier one left in the rows.
        for (slot, row, bits) in &inputs {
            self.rows[*slot].0 = std::array::from_fn(|lane| row.0[lane] & !bits[lane]);
        }
        self.compute(kernel, targets, lanes);
        for (lane, cause) in causes {
            // A few trials would hardly ever hit the one value that a comparison looks for.
            let compares = inputs.iter().any(|(slot, _, bits)| widths[*slot] != 1 && bits[lane] != 0);
            for (&target, changed) in targets.iter().zip(&changed) {
                let bits = changed[lane] | u32::from(compares && target.mask == 1);
                self.set_undefined(target, lane, Undefined { bits, line: cause.line.or(Some(line)), ..cause });
            }
        }
    }
}

impl Step<'_> {
    #[inline]
    pub(super) fn require_defined(&mut self, slots: &[Slot], lanes: u32, used: Use) -> Result<(), Fault> {
        match self.registers.undefined_among(slots) & lanes {
            0 => Ok(()),
            undefined => {
                let thread = self.group.with(1 << undefined.trailing_zeros());
                self.machine.focus_on(self.program.instructions[self.pc as usize].line, thread);
                Err(self.undefined_use(slots, thread.first_lane(), used))
            }
        }
    }

    /// The fault for a lane in which one of these rows is undefined.
    #[cold]
    pub(super) fn undefined_use(&mut self, slots: &[Slot], lane: usize, used: Use) -> Fault {
        let undefined = slots.iter().find_map(|&slot| self.registers.undefined_in(slot, lane)).unwrap_or(UNWRITTEN);
        undefined.line.into_iter().for_each(|line| self.machine.blame_origin(line));
        Fault::Undefined(undefined.origin.rule(used))
    }
}
