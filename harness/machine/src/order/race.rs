//! Checking an access against the earlier ones, and recording it.

use super::{
    Channel, Layout, Shadow, Stamp, Views,
    shadow::{History, Page, cells, parts},
};
use multiversion::multiversion;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
    /// A write of the bytes that are there already.
    Rewrite,
}

/// An earlier access that nothing orders before the present one.
#[derive(Clone, Copy, Debug)]
pub struct Conflict {
    pub earlier: Stamp,
    pub earlier_writes: bool,
    /// The lane and the place of the present access.
    pub lane: usize,
    pub place: u64,
}

/// Neighbouring lanes that access neighbouring units of memory, or with no `unit` one thread and its range.
#[derive(Clone, Debug)]
pub struct Sweep {
    pub range: Range<u64>,
    /// The bytes of each lane, a power of two.
    pub unit: Option<u64>,
    /// The access by the first lane.
    pub stamp: Stamp,
    pub lanes: u32,
    pub touch: Touch,
}

/// Which lane touches each cell of a part.
#[derive(Clone, Copy)]
struct Owners {
    first: Stamp,
    shift: u32,
}

impl Owners {
    #[inline(always)]
    fn of(self, cell: usize) -> Stamp {
        Stamp(self.first.0 + (cell as u64 >> self.shift))
    }

    /// Whether no other thread has a stamp in these cells. That is the common case, and it needs no clock.
    #[inline(always)]
    fn are_alone(self, cells: &[Stamp], identity: u64) -> bool {
        let foreign = |(cell, stamp): (usize, &Stamp)| if stamp.0 == 0 { 0 } else { stamp.0 ^ self.of(cell).0 };
        cells.iter().enumerate().map(foreign).fold(0, |all, bits| all | bits) & identity == 0
    }
}

impl Sweep {
    #[inline(always)]
    fn owners(&self, part: &Range<u64>, page: &Page) -> Owners {
        let Some(unit) = self.unit.map(u64::trailing_zeros) else { return Owners { first: self.stamp, shift: 63 } };
        Owners { first: Stamp(self.stamp.0 + ((part.start - self.range.start) >> unit)), shift: unit - page.shift }
    }
}

/// Checks an access by the warp that has these views, and records it.
#[multiversion(targets("x86_64+avx2+bmi2"))]
pub fn check_and_record(shadow: &mut Shadow, sweep: &Sweep, views: &Views, layout: &Layout) -> Result<(), Conflict> {
    let identity = layout.identity_mask();
    // A pending access is ordered after its own thread's earlier ones like any other.
    let completed = identity >> 1 | !identity;
    for part in parts(sweep.range.clone()) {
        let page = shadow.page_for(&part, sweep.unit.unwrap_or(0));
        let (span, owners) = (page.span(&part), sweep.owners(&part, page));
        let checked = Owners { first: Stamp(owners.first.0 & completed), ..owners };
        let mut alone = [true; 4];
        for (alone, (list, _)) in alone.iter_mut().zip(page.lists()) {
            *alone = list.get(span.clone()).is_none_or(|cells| checked.are_alone(cells, identity));
        }
        let relevant = if sweep.touch == Touch::Read { 2 } else { 4 };
        if alone[..relevant].contains(&false) {
            check(page, &span, owners, alone, sweep, views, layout)?;
        }
        if sweep.touch == Touch::Read && alone[2] || alone == [true; 4] {
            let history = if sweep.touch == Touch::Read { &mut page.reads } else { &mut page.writes };
            let cells = &mut cells(&mut history.last, page.shift)[span];
            cells.iter_mut().enumerate().for_each(|(cell, stamp)| *stamp = owners.of(cell));
        } else {
            record_among_others(page, span, owners, sweep.touch, layout);
        }
    }
    Ok(())
}

/// Records an access that was checked when it was issued.
pub fn record(shadow: &mut Shadow, range: Range<u64>, stamp: Stamp, touch: Touch, layout: &Layout) {
    for part in parts(range) {
        let page = shadow.page_for(&part, 0);
        record_among_others(page, page.span(&part), Owners { first: stamp, shift: 63 }, touch, layout);
    }
}

#[inline(always)]
fn check(
    page: &Page,
    span: &Range<usize>,
    owners: Owners,
    alone: [bool; 4],
    sweep: &Sweep,
    views: &Views,
    layout: &Layout,
) -> Result<(), Conflict> {
    let lists = [&page.writes.last, &page.writes.far, &page.reads.last, &page.reads.far];
    for index in (0..if sweep.touch == Touch::Read { 2 } else { 4 }).filter(|&index| !alone[index]) {
        // Neighbouring cells mostly come from one instruction of one warp, so one look at the clocks serves them all.
        let (mut instruction, mut known) = (Stamp(0), u32::MAX);
        for (cell, &earlier) in lists[index][span.clone()].iter().enumerate() {
            if earlier.0 != 0 && earlier.in_lane(0) != instruction {
                (instruction, known) =
                    (earlier.in_lane(0), views.known(sweep.lanes, Channel::Generic, earlier, layout));
            }
            if earlier.0 == 0 || known >> earlier.lane() & 1 == 1 {
                continue;
            }
            let (own, cell) = (owners.of(cell), span.start + cell);
            let is_allowed = layout.are_morally_strong(earlier, own)
                || views.knows(own.lane(), Channel::Generic, earlier, layout)
                || is_replicated(&page.writes, cell, own, sweep.touch, layout);
            if !is_allowed {
                let place = page.place_of(cell).max(sweep.range.start);
                return Err(Conflict { earlier, earlier_writes: index < 2, lane: own.lane(), place });
            }
        }
    }
    Ok(())
}

/// Whether the access repeats a store of the same bytes by the same instruction, or reads what such stores left from
/// within the warp or block that made them. No order among those can change a result.
fn is_replicated(writes: &History, cell: usize, own: Stamp, touch: Touch, layout: &Layout) -> bool {
    let [last, far] = [&writes.last, &writes.far].map(|list| list.get(cell).copied().unwrap_or_default());
    match touch {
        Touch::Write => false,
        Touch::Rewrite => layout.are_replicas(last, own),
        Touch::Read => {
            let is_complete = !layout.manner(last).pending && !layout.manner(far).pending;
            is_complete && layout.are_replicas(last, far) && layout.distance(last, own) <= layout.distance(last, far)
        }
    }
}

#[inline(always)]
fn record_among_others(page: &mut Page, span: Range<usize>, owners: Owners, touch: Touch, layout: &Layout) {
    // All that a weak write follows is ordered before it, so whatever races with those races with it too.
    let supersedes = touch == Touch::Write && layout.manner(owners.first).scope.is_none();
    if supersedes {
        page.lists().into_iter().filter_map(|(list, _)| list.get_mut(span.clone())).for_each(|old| old.fill(Stamp(0)));
    }
    let History { last, far } = if touch == Touch::Read { &mut page.reads } else { &mut page.writes };
    let is_first = supersedes || last.is_empty();
    let last = &mut cells(last, page.shift)[span.clone()];
    if !is_first {
        for (cell, (far, &last)) in cells(far, page.shift)[span].iter_mut().zip(&*last).enumerate() {
            let distance = |other: Stamp| if other.0 == 0 { 0 } else { layout.distance(owners.of(cell), other) };
            *far = if distance(last) >= distance(*far).max(1) { last } else { *far };
        }
    }
    last.iter_mut().enumerate().for_each(|(cell, stamp)| *stamp = owners.of(cell));
}

/// The first remembered access to a range that `objects` to, which is told whether the access is a write.
pub fn find(shadow: &mut Shadow, range: Range<u64>, mut objects: impl FnMut(Stamp, bool) -> bool) -> Option<Conflict> {
    parts(range).find_map(|part| {
        let page = shadow.existing(&part)?;
        let span = page.span(&part);
        let (cell, earlier, earlier_writes) = page.lists().into_iter().find_map(|(list, writes)| {
            let mut previous = Stamp(0);
            let mut cells = span.clone().zip(list.get(span.clone())?.iter().copied()).filter(|(_, stamp)| stamp.0 != 0);
            let (cell, stamp) =
                cells.find(|&(_, stamp)| std::mem::replace(&mut previous, stamp) != stamp && objects(stamp, writes))?;
            Some((cell, stamp, writes))
        })?;
        Some(Conflict { earlier, earlier_writes, lane: 0, place: page.place_of(cell).max(part.start) })
    })
}

/// Replaces a pending access's stamp once it has completed.
pub fn restamp(shadow: &mut Shadow, range: Range<u64>, old: Stamp, new: Stamp) {
    for part in parts(range) {
        let Some(page) = shadow.existing(&part) else { continue };
        let span = page.span(&part);
        let stamps = page.lists().into_iter().filter_map(|(list, _)| list.get_mut(span.clone())).flatten();
        stamps.filter(|stamp| **stamp == old).for_each(|stamp| *stamp = new);
    }
}
