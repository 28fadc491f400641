//! Where the lanes of a diverged warp meet again.

use crate::program::{Control, Instruction, Op};
use nvconform_machine::NO_JOIN;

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

/// Sets the `join` of each branch in a function to its immediate post-dominator, by Cooper, Harvey and Kennedy's
/// iteration on the reversed graph. The index past the last instruction stands for the exit.
pub fn find_joins(instructions: &mut [Instruction], entry: u32) {
    let exit = instructions.len();
    let successors = |node: usize| successors(&instructions[node], node + 1, entry, exit);
    let mut edges: Vec<_> = (0..exit).flat_map(|node| successors(node).map(move |next| (next, node))).collect();
    edges.sort_unstable();
    // For each node, where its predecessors that the search has not yet seen start among the edges.
    let mut unseen: Vec<_> = (0..=exit).map(|node| edges.partition_point(|&(next, _)| next < node)).collect();

    let (mut order, mut number) = (Vec::new(), vec![0; exit + 1]);
    let (mut stack, mut seen) = (vec![exit], vec![false; exit + 1]);
    while let Some(&node) = stack.last() {
        unseen[node] += 1;
        match edges.get(unseen[node] - 1).filter(|&&(next, _)| next == node) {
            Some(&(_, earlier)) if !std::mem::replace(&mut seen[earlier], true) => stack.push(earlier),
            Some(_) => {}
            None => {
                number[node] = order.len();
                order.extend(stack.pop());
            }
        }
    }

    let mut dominator = vec![None; exit + 1];
    dominator[exit] = Some(exit);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &node in order.iter().rev().skip(1) {
            let meeting = successors(node).filter(|&next| dominator[next].is_some()).reduce(|mut a, mut b| {
                while a != b {
                    let lower = if number[a] < number[b] { &mut a } else { &mut b };
                    *lower = dominator[*lower].unwrap_or(exit);
                }
                a
            });
            changed |= std::mem::replace(&mut dominator[node], meeting) != meeting;
        }
    }
    for (instruction, dominator) in instructions.iter_mut().zip(dominator) {
        let found = dominator.filter(|&node| node != exit).map_or(NO_JOIN, |node| entry + node as u32);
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
