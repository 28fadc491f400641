//! Where the lanes of a diverged warp meet again.

use crate::program::{Instruction, Op, Pred};

/// Sets each branch's `join` to its immediate post-dominator, by Cooper, Harvey and Kennedy's iteration on the
/// reversed graph. The index past the last instruction stands for the exit.
pub fn find_joins(instructions: &mut [Instruction], always: Pred) {
    let exit = instructions.len();
    let successors: Vec<[Option<usize>; 2]> = (instructions.iter().enumerate())
        .map(|(i, instruction)| {
            let falls = (instruction.guard != always || instruction.negate != 0).then_some(i + 1);
            match instruction.op {
                Op::Branch { target, .. } => [Some(target), falls],
                // Lanes that leave under a guard do not hold the others up.
                Op::Exit => [falls.or(Some(exit)), None],
                // A trap ends the kernel, so no lanes wait for the path to it.
                Op::Trap => [falls, None],
                _ => [Some(i + 1), None],
            }
        })
        .collect();
    let mut predecessors = vec![Vec::new(); exit + 1];
    for (i, next) in successors.iter().enumerate() {
        next.iter().flatten().for_each(|&next| predecessors[next].push(i));
    }

    let (mut order, mut number) = (Vec::new(), vec![0; exit + 1]);
    let (mut stack, mut seen) = (vec![exit], vec![false; exit + 1]);
    while let Some(&node) = stack.last() {
        match predecessors[node].pop() {
            Some(earlier) if !std::mem::replace(&mut seen[earlier], true) => stack.push(earlier),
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
            let known = successors[node].into_iter().flatten().filter(|&next| dominator[next].is_some());
            let meeting = known.reduce(|mut a, mut b| {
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
        if let Op::Branch { join, .. } = &mut instruction.op {
            *join = dominator.unwrap_or(exit);
        }
    }
}
