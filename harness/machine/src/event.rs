//! What each thread did besides weak loads and stores.
//!
//! Memory cannot show a lost cache hint, scope or prefetch. Events can: two programs mean the same only if each
//! thread makes the same requests, in the same order. A load or store may become stronger, and never weaker.

use crate::{Machine, Request, Threads, request::Fence, weakening::first_weakened};
use std::fmt;

/// Comparing takes time for each thread and event, so a run with this many has its events left uncompared.
const MOST_EVENTS: usize = 1 << 15;

#[derive(Clone, Debug)]
struct Event {
    warp: usize,
    lanes: u32,
    line: u32,
    request: Request,
}

/// The events of one run of one cluster. Lanes that act alike share an entry.
#[derive(Clone, Debug, Default)]
pub struct Events(Vec<Event>);

/// The first difference in one thread's events. Its text holds no values, so it can identify a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventDifference {
    pub kind: Kind,
    pub instruction: &'static str,
    /// Where the expected program has such an instruction.
    pub line: Option<u32>,
    /// The thread's number in its cluster.
    pub thread: usize,
    /// The line and the operands on each side.
    pub expected: Option<(u32, Vec<u64>)>,
    pub actual: Option<(u32, Vec<u64>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Lost,
    Extra,
    Moved,
    Qualifiers,
    Operand(&'static str),
    /// A strong access has become a weak one, or is gone.
    Weakened,
    /// It orders less.
    Unordered,
    /// It holds among fewer threads.
    Narrowed,
}

impl EventDifference {
    /// Whether an expected request never comes.
    pub fn is_loss(&self) -> bool {
        self.kind == Kind::Lost
    }

    /// Whether it is about the strength of an access or a fence.
    pub fn is_weakening(&self) -> bool {
        matches!(self.kind, Kind::Weakened | Kind::Unordered | Kind::Narrowed)
    }
}

impl fmt::Display for EventDifference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.instruction;
        match self.kind {
            Kind::Lost => write!(f, "{name} is lost"),
            Kind::Extra => write!(f, "{name} runs where it must not"),
            Kind::Moved => write!(f, "{name} is moved"),
            Kind::Qualifiers => write!(f, "{name} has other qualifiers"),
            Kind::Operand(role) => write!(f, "{name} gets another {role}"),
            Kind::Weakened => write!(f, "{name} is lost or weakened"),
            Kind::Unordered => write!(f, "{name} loses its ordering"),
            Kind::Narrowed => write!(f, "{name} gets a narrower scope"),
        }
    }
}

impl Machine {
    #[inline]
    pub(crate) fn record_event(&mut self, Threads { warp, lanes, .. }: Threads, request: &Request) {
        if self.options.records_events && self.events.0.len() < MOST_EVENTS {
            self.events.0.push(Event { warp, lanes, line: self.focus.line, request: request.clone() });
        }
    }
}

impl Event {
    fn name(&self) -> &'static str {
        self.request.name()
    }

    fn side(&self) -> (u32, Vec<u64>) {
        (self.line, self.request.operands().into_iter().map(|(_, value)| value).collect())
    }
}

impl Events {
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether none was dropped for lack of room.
    pub fn are_complete(&self) -> bool {
        self.0.len() < MOST_EVENTS
    }

    /// Whether any thread made an atomic, volatile or ordered access, whose result may depend on the schedule.
    pub fn has_strong_access(&self) -> bool {
        self.0.iter().any(|event| matches!(event.request, Request::Access(_)))
    }

    /// One thread's strong accesses and fences, and its other events.
    fn of_thread(&self, thread: usize) -> (Vec<&Event>, Vec<&Event>) {
        let own = self.0.iter().filter(|event| event.warp == thread / 32 && event.lanes >> (thread % 32) & 1 == 1);
        let (mut accesses, mut others): (Vec<_>, Vec<_>) = own.partition(|event| {
            matches!(event.request, Request::Access(_) | Request::Fence(Fence::Thread { is_restricted: false, .. }))
        });
        // How often a thread polls depends on timing.
        accesses.dedup_by(|a, b| a.line == b.line && a.request == b.request);
        // The same edit twice is the edit once, and an optimiser may say so.
        others.dedup_by(|a, b| matches!(a.request, Request::MapReplace { .. }) && a.request == b.request);
        (accesses, others)
    }

    /// Compares these, the expected events, with another program's. If that one was `cut_short`, what it did not get
    /// to is no difference.
    pub fn difference(&self, actual: &Events, cut_short: bool) -> Option<EventDifference> {
        let alike = |(a, b): (&Event, &Event)| (a.warp, a.lanes) == (b.warp, b.lanes) && a.request == b.request;
        let are_alike = self.0.len() == actual.0.len() && self.0.iter().zip(&actual.0).all(alike);
        if are_alike || !self.are_complete() || !actual.are_complete() {
            return None;
        }
        // Most lanes of a warp have the same events, and the first of them stands for all.
        let all = || self.0.iter().chain(&actual.0);
        let warps = all().map(|event| event.warp + 1).max()?;
        let first_lanes = |warp: usize| {
            let masks = all().filter(|event| event.warp == warp).map(|event| event.lanes);
            masks.fold(1, |firsts, lanes| firsts | lanes ^ lanes << 1)
        };
        let mut threads =
            (0..warps).flat_map(|warp| crate::lanes_of(first_lanes(warp)).map(move |lane| 32 * warp + lane));
        threads.find_map(|thread| {
            let (expected, actual) = (self.of_thread(thread), actual.of_thread(thread));
            first_difference(thread, &expected.1, &actual.1, cut_short).or_else(|| {
                let [wanted, got] =
                    [&expected.0, &actual.0].map(|own| own.iter().map(|event| &event.request).collect::<Vec<_>>());
                let (index, kind) = first_weakened(&wanted, &got).filter(|_| !cut_short)?;
                let wanted = expected.0[index];
                Some(EventDifference {
                    kind,
                    instruction: wanted.name(),
                    line: Some(wanted.line),
                    thread,
                    expected: Some(wanted.side()),
                    actual: None,
                })
            })
        })
    }
}

/// How two unequal requests of one name differ.
fn mismatch(wanted: &Request, got: &Request) -> Kind {
    let (wanted, got) = (wanted.operands(), got.operands());
    let same_roles = wanted.iter().map(|(role, _)| role).eq(got.iter().map(|(role, _)| role));
    let differing = wanted.iter().zip(&got).find(|(a, b)| same_roles && a != b);
    differing.map_or(Kind::Qualifiers, |((role, _), _)| Kind::Operand(role))
}

fn first_difference(thread: usize, expected: &[&Event], actual: &[&Event], cut_short: bool) -> Option<EventDifference> {
    let common = expected.iter().zip(actual).take_while(|(a, b)| a.request == b.request).count();
    let ((before, expected), actual) = (expected.split_at(common), &actual[common..]);
    let count = |events: &[&Event], name| events.iter().filter(|event| event.name() == name).count();
    let (kind, subject) = match (expected.first(), actual.first()) {
        (None, None) => return None,
        (Some(_), None) if cut_short => return None,
        (Some(wanted), None) => (Kind::Lost, wanted),
        (None, Some(got)) => (Kind::Extra, got),
        (Some(wanted), Some(got)) if wanted.name() == got.name() => (mismatch(&wanted.request, &got.request), got),
        (Some(_), Some(got)) if count(actual, got.name()) > count(expected, got.name()) => (Kind::Extra, got),
        (Some(wanted), Some(_)) if count(actual, wanted.name()) < count(expected, wanted.name()) => {
            // In a run that was cut short, an instruction that came early leaves the others missing too.
            let repeated = cut_short && expected.get(1).is_none_or(|next| next.name() != actual[0].name());
            if repeated { (Kind::Extra, &actual[0]) } else { (Kind::Lost, wanted) }
        }
        (Some(wanted), Some(_)) => (Kind::Moved, wanted),
    };
    let repeated = before.last().filter(|_| kind == Kind::Extra);
    let line =
        repeated.into_iter().chain(expected).find(|event| event.name() == subject.name()).map(|event| event.line);
    let [expected, actual] = [expected, actual].map(|events| events.first().map(|event| event.side()));
    Some(EventDifference { kind, instruction: subject.name(), line, thread, expected, actual })
}
