//! Where the lanes of a diverged warp meet again.

use crate::program::{Control, Instruction, Op};
use nvconform_machine::{NO_JOIN, post_dominators};

/// The instructions that may follow one, within a function whose first is `entry` and whose end is `exit`.
fn successors(instruction: &Instruction, next: usize, entry: u32, exit: usize) -> impl Iterator<Item = usize> {
    let falls = instruction.guard.map(|_| next);
    let (targets, other) = match &instruction.op {
        Op::Branch { target, .. } => (std::slice::from_ref(target), falls),
        Op::Control(control) => match &**control {
            Control::Switch { targets, .. } => (&targets[..], falls),
            // Lanes that leave under a guard do not hold the others up.
            Control::Exit => (&[][..], falls.or(Some(exit))),
            Control::Return { .. } => (&[][..], falls.or(Some(exit))),
            // A trap ends the kernel, so no lanes wait for the path to it.
            Control::Trap => (&[][..], falls),
            _ => (&[][..], Some(next)),
        },
        _ => (&[][..], Some(next)),
    };
    targets.iter().map(move |target| (target - entry) as usize).chain(other)
}

/// Sets the `join` of each branch in a function to its immediate post-dominator.
pub fn find_joins(instructions: &mut [Instruction], entry: u32) {
    let exit = instructions.len();
    let dominators = post_dominators(exit, |node| successors(&instructions[node], node + 1, entry, exit));
    for (instruction, dominator) in instructions.iter_mut().zip(dominators) {
        let found = dominator.map_or(NO_JOIN, |node| entry + node as u32);
        match &mut instruction.op {
            Op::Branch { join, .. } => *join = found,
            Op::Control(control) => {
                if let Control::Switch { join, .. } = &mut **control {
                    *join = found;
                }
            }
            _ => {}
        }
    }
}
