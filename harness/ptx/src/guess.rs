//! Plain loads that only give a compare-and-swap its first guess.
//!
//! Programmers and compilers alike start a loop around `atom.cas` with a plain load of the same address. That load races
//! with the other threads' swaps, and it does no harm, because the swap fails unless the value is still there.

use crate::{
    lane::{Output, Slot},
    program::{Address, AtomicOp, Instruction, Load, Op},
};
use nvconform_machine::request::{Scope, Strength};

/// The instructions that are followed from a load. The arithmetic between a load and its swap is far shorter.
const MOST_FOLLOWED: usize = 256;

fn slots_of(outputs: &[Output]) -> Vec<Slot> {
    outputs.iter().flat_map(|output| output.targets()).map(|target| target.slot).collect()
}

fn written_by(instruction: &Instruction) -> Vec<Slot> {
    match &instruction.op {
        Op::Compute { targets, .. } => targets.iter().map(|target| target.slot).collect(),
        Op::Load(load) => slots_of(&load.outputs),
        Op::Atomic(atomic) => slots_of(&atomic.outputs),
        _ => Vec::new(),
    }
}

/// The rows that hold something computed from one value.
struct Derived(Vec<Slot>);

impl Derived {
    fn is_among(&self, slots: impl IntoIterator<Item = Slot>) -> bool {
        slots.into_iter().any(|slot| self.0.contains(&slot))
    }

    fn is_read_by(&self, instruction: &Instruction) -> bool {
        let moved = match &instruction.op {
            Op::Store(store) => &store.inputs[..],
            Op::Collective(collective) => std::slice::from_ref(&collective.value),
            _ => &[],
        };
        let others = moved.iter().chain([&instruction.guard]).flatten().flat_map(|input| input.slots());
        self.is_among(instruction.reads.iter().copied().chain(others))
    }

    fn pass_through(&mut self, instruction: &Instruction) {
        let written = written_by(instruction);
        if self.is_read_by(instruction) {
            self.0.extend(written);
        } else if instruction.guard.is_none() {
            self.0.retain(|slot| !written.contains(slot));
        }
    }
}

/// The instructions that run after one, up to and with the first after which that depends on data.
fn straight_line(instructions: &[Instruction], entry: u32, start: usize) -> impl Iterator<Item = &Instruction> {
    let next = move |&index: &usize| match &instructions[index] {
        Instruction { op: Op::Branch { target, .. }, guard: None, .. } => Some((target - entry) as usize),
        Instruction { op: Op::Branch { .. } | Op::Control(_), .. } => None,
        _ => Some(index + 1),
    };
    std::iter::successors(Some(start), next).skip(1).take(MOST_FOLLOWED).map(|index| &instructions[index])
}

fn swaps_what_was_loaded(swap: &AtomicOp, load: &Load, guess: &Derived) -> bool {
    let key = |address: Address| (address.space, address.base.low, address.offset);
    key(swap.address) == key(load.address)
        && swap.atomic.access.size == load.access.size
        && guess.is_among(swap.expected.iter().flat_map(|input| input.slots()))
}

/// The scope of the swap that a load guesses for, if only arithmetic uses the value until the swap has checked it.
fn scope_of_swap<'a>(load: &Load, mut following: impl Iterator<Item = &'a Instruction>) -> Option<Scope> {
    let mut guess = Derived(slots_of(&load.outputs));
    let is_other_use = |guess: &Derived, instruction: &Instruction| {
        !matches!(instruction.op, Op::Compute { .. }) && guess.is_read_by(instruction)
    };
    let mut written = slots_of(&load.outputs);
    let swap = loop {
        let instruction = following.next().filter(|_| !written.contains(&load.address.base.low))?;
        match &instruction.op {
            Op::Atomic(swap) if swaps_what_was_loaded(swap, load, &guess) => break swap,
            _ if is_other_use(&guess, instruction) => return None,
            _ => guess.pass_through(instruction),
        }
        written = written_by(instruction);
    };
    let mut found = Derived(slots_of(&swap.outputs));
    guess.0.retain(|slot| !found.0.contains(slot));
    for instruction in following {
        if is_other_use(&guess, instruction) {
            return None;
        }
        // Once the program has compared the two, it knows whether the guess was right.
        if guess.is_read_by(instruction) && found.is_read_by(instruction) {
            break;
        }
        guess.pass_through(instruction);
        found.pass_through(instruction);
    }
    Some(swap.atomic.access.strength.ordering()?.scope)
}

/// Gives such loads their strength, in a function whose first instruction is `entry`.
pub fn mark_guesses(instructions: &mut [Instruction], entry: u32) {
    if !instructions.iter().any(|own| matches!(&own.op, Op::Atomic(atomic) if atomic.expected.is_some())) {
        return;
    }
    for index in 0..instructions.len() {
        if let Op::Load(load) = &instructions[index].op
            && load.access.strength == Strength::Weak
            && let Some(scope) = scope_of_swap(load, straight_line(instructions, entry, index))
            && let Op::Load(load) = &mut instructions[index].op
        {
            load.access.strength = Strength::Guess(scope);
        }
    }
}
