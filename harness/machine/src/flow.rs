//! Where the lanes of a diverged warp should meet again.

/// The immediate post-dominator of each of the nodes below `exit`, unless that is the exit itself. This is Cooper,
/// Harvey and Kennedy's iteration on the reversed graph.
pub fn post_dominators<I: Iterator<Item = usize>>(exit: usize, successors: impl Fn(usize) -> I) -> Vec<Option<usize>> {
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
    dominator.into_iter().take(exit).map(|found| found.filter(|&node| node != exit)).collect()
}
