//! Checking an access against the earlier ones, and recording it.

use super::{
    Channel, Layout, Shadow, Stamp, Views,
    shadow::{History, Page, Run, WHOLE, cells, parts},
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
    /// The access by the first lane of a part, and the shift that turns bytes into lanes there.
    #[inline(always)]
    fn start_of(&self, part: &Range<u64>) -> (Stamp, u32) {
        let shift = self.unit.map_or(WHOLE, u64::trailing_zeros);
        let first = Stamp(self.stamp.0 + ((part.start - self.range.start) >> shift));
        (first, if (part.end - part.start - 1) >> shift == 0 { WHOLE } else { shift })
    }
}

/// Checks an access by the warp that has these views, and records it.
#[multiversion(targets("x86_64+avx2+bmi2"))]
pub fn check_and_record(shadow: &mut Shadow, sweep: &Sweep, views: &Views, layout: &Layout) -> Result<(), Conflict> {
    let identity = layout.identity_mask();
    // A pending access is ordered after its own thread's earlier ones like any other.
    let completed = identity >> 1 | !identity;
    for part in parts(sweep.range.clone()) {
        let (page, (first, unit_shift)) = (shadow.page(&part), sweep.start_of(&part));
        if let Some(run) = page.run(&part, unit_shift).filter(|run| is_ordered_after(run, first, sweep, views, layout))
        {
            record_in_run(run, first, sweep.touch, layout);
            continue;
        }
        let page = page.with_cells(&part, sweep.unit.unwrap_or(0));
        let (span, owners) = (page.span(&part), Owners { first, shift: unit_shift - page.shift });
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
        let page = shadow.page(&part);
        if let Some(run) = page.run(&part, WHOLE) {
            record_in_run(run, stamp, touch, layout);
            continue;
        }
        let page = page.with_cells(&part, 0);
        record_among_others(page, page.span(&part), Owners { first: stamp, shift: WHOLE }, touch, layout);
    }
}

/// Whether an access plainly has no conflict with those of its run. If not, the cells have the last word.
#[inline(always)]
fn is_ordered_after(run: &Run, first: Stamp, sweep: &Sweep, views: &Views, layout: &Layout) -> bool {
    run.stamps[..if sweep.touch == Touch::Read { 2 } else { 4 }].iter().all(|&earlier| {
        let lanes = u32::MAX >> (32 - run.lanes()) << earlier.lane();
        earlier.0 == 0
            || layout.distance(earlier, first) == 0 && !layout.manner(earlier).pending
            || layout.are_morally_strong(earlier, first)
            || lanes & !views.known(sweep.lanes, Channel::Generic, earlier, layout) == 0
    })
}

/// All that a weak write follows is ordered before it, so whatever races with those races with it too.
#[inline(always)]
fn supersedes(own: Stamp, touch: Touch, layout: &Layout) -> bool {
    touch == Touch::Write && layout.manner(own).scope.is_none()
}

/// Which of two earlier accesses is kept beside the present one.
#[inline(always)]
fn farther(own: Stamp, last: Stamp, far: Stamp, layout: &Layout) -> Stamp {
    let distance = |other: Stamp| if other.0 == 0 { 0 } else { layout.distance(own, other) };
    if distance(last) >= distance(far).max(1) { last } else { far }
}

#[inline(always)]
fn record_in_run(run: &mut Run, own: Stamp, touch: Touch, layout: &Layout) {
    if supersedes(own, touch, layout) {
        run.stamps = [Stamp(0); 4];
    }
    let [last, far] = &mut run.stamps.as_chunks_mut().0[usize::from(touch == Touch::Read)];
    (*last, *far) = (own, farther(own, *last, *far, layout));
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
    let supersedes = supersedes(owners.first, touch, layout);
    if supersedes {
        page.lists().into_iter().filter_map(|(list, _)| list.get_mut(span.clone())).for_each(|old| old.fill(Stamp(0)));
    }
    let History { last, far } = if touch == Touch::Read { &mut page.reads } else { &mut page.writes };
    let is_first = supersedes || last.is_empty();
    let last = &mut cells(last, page.shift)[span.clone()];
    if !is_first {
        for (cell, (far, &last)) in cells(far, page.shift)[span].iter_mut().zip(&*last).enumerate() {
            *far = farther(owners.of(cell), last, *far, layout);
        }
    }
    last.iter_mut().enumerate().for_each(|(cell, stamp)| *stamp = owners.of(cell));
}

/// The first remembered access to a range that `objects` to, which is told whether the access is a write.
pub fn find(shadow: &mut Shadow, range: Range<u64>, mut objects: impl FnMut(Stamp, bool) -> bool) -> Option<Conflict> {
    parts(range).find_map(|part| {
        let page = shadow.existing(&part)?;
        let has_objection = |run: &Run| {
            let firsts = run.stamps.into_iter().zip([true, true, false, false]).filter(|(first, _)| first.0 != 0);
            firsts
                .into_iter()
                .any(|(first, writes)| (0..run.lanes()).any(|lane| objects(Stamp(first.0 + u64::from(lane)), writes)))
        };
        if page.runs_in(&part).is_some_and(|mut runs| !runs.any(has_objection)) {
            return None;
        }
        let page = page.with_cells(&(0..0), 0);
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
        if let Some(run) = page.run(&part, WHOLE) {
            run.stamps.iter_mut().filter(|stamp| **stamp == old).for_each(|stamp| *stamp = new);
            continue;
        }
        let page = page.with_cells(&part, 0);
        let span = page.span(&part);
        let stamps = page.lists().into_iter().filter_map(|(list, _)| list.get_mut(span.clone())).flatten();
        stamps.filter(|stamp| **stamp == old).for_each(|stamp| *stamp = new);
    }
}
