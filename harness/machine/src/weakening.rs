//! Whether one thread's strong accesses and fences keep the promises of another program's.
//!
//! A compiler may split an access, widen an atomic to a word, loop around a compare-and-swap, and trade an ordering
//! for fences. So each promise only needs some accesses that cover its bytes and, with the fences around them, are as
//! strong. Only volatile accesses must also keep their order.

use crate::{
    Request,
    event::Kind,
    memory::as_shared,
    request::{Fence, Ordering, Scope, Semantics, Strength, StrongAccess},
};

fn fence_of(request: &Request) -> Option<Ordering> {
    if let Request::Fence(Fence::Thread { ordering, .. }) = request { Some(*ordering) } else { None }
}

fn visibility(strength: Strength) -> u8 {
    match strength {
        Strength::Mmio(_) => 2,
        Strength::Volatile => 1,
        _ => 0,
    }
}

/// How far the access `actual[index]` falls short of a promise, if it does.
fn shortfall(wanted: &StrongAccess, actual: &[&Request], index: usize) -> Option<Kind> {
    let (Request::Access(got), Some(promised)) = (actual[index], wanted.strength.ordering()) else {
        return Some(Kind::Weakened);
    };
    let given = got
        .strength
        .ordering()
        .filter(|_| got.writes >= wanted.writes && visibility(got.strength) >= visibility(wanted.strength));
    let Some(given) = given else { return Some(Kind::Weakened) };
    let is_fenced = |requests: &[&Request], orders: fn(Semantics) -> bool, scope: Scope| {
        requests.iter().filter_map(|own| fence_of(own)).any(|fence| orders(fence.semantics) && fence.scope >= scope)
    };
    let (before, after) = (&actual[..index], &actual[index + 1..]);
    // A store has nothing to acquire and a load nothing to release, whatever their sequential semantics say.
    let is_ordered_in = |scope: Scope| {
        let is_sequential = promised.semantics == Semantics::Sequential;
        let acquires = promised.semantics.acquires() && !(is_sequential && wanted.writes);
        let releases = promised.semantics.releases() && !is_sequential;
        (!acquires || given.semantics.acquires() || is_fenced(after, Semantics::acquires, scope))
            && (!releases || given.semantics.releases() || is_fenced(before, Semantics::releases, scope))
            && (!is_sequential
                || given.semantics == Semantics::Sequential
                || is_fenced(before, |own| own == Semantics::Sequential, scope))
    };
    // No thread outside the cluster can reach shared memory.
    let needed = if as_shared(wanted.place).is_some() { promised.scope.min(Scope::Cluster) } else { promised.scope };
    match () {
        _ if !is_ordered_in(Scope::Cta) => Some(Kind::Unordered),
        _ if given.scope < needed || !is_ordered_in(needed) => Some(Kind::Narrowed),
        _ => None,
    }
}

/// The index of the last of the accesses from `start` on that keep a promise between them.
fn keeper(wanted: &StrongAccess, actual: &[&Request], start: usize) -> Result<usize, Kind> {
    let (mut is_kept, mut nearest) = (vec![false; wanted.size], Kind::Weakened);
    for index in start..actual.len() {
        let Request::Access(got) = actual[index] else { continue };
        let offset = |place: u64| place.saturating_sub(wanted.place).min(wanted.size as u64) as usize;
        let common = offset(got.place)..offset(got.place + got.size as u64);
        if !common.is_empty() {
            match shortfall(wanted, actual, index) {
                None => is_kept[common].fill(true),
                Some(Kind::Weakened) => {}
                Some(kind) => nearest = kind,
            }
            if !is_kept.contains(&false) {
                return Ok(index);
            }
        }
    }
    Err(nearest)
}

/// The index of the first expected request whose promise is broken.
pub fn first_weakened(expected: &[&Request], actual: &[&Request]) -> Option<(usize, Kind)> {
    let mut after_volatile = 0;
    expected.iter().enumerate().find_map(|(index, request)| {
        let kind = match (request, fence_of(request)) {
            (Request::Access(wanted), _) if visibility(wanted.strength) > 0 => {
                keeper(wanted, actual, after_volatile).map(|last| after_volatile = last).err()
            }
            (Request::Access(wanted), _) => keeper(wanted, actual, 0).err(),
            (_, wanted) => {
                let Ordering { semantics, scope } = wanted?;
                let orders = |own: Semantics| {
                    own.acquires() >= semantics.acquires()
                        && own.releases() >= semantics.releases()
                        && (semantics != Semantics::Sequential || own == semantics)
                };
                let widest = actual
                    .iter()
                    .filter_map(|own| fence_of(own))
                    .filter(|own| orders(own.semantics))
                    .map(|own| own.scope)
                    .max();
                widest.map_or(Some(Kind::Weakened), |widest| (widest < scope).then_some(Kind::Narrowed))
            }
        };
        Some((index, kind?))
    })
}
