//! What each thread did besides plain loads and stores.
//!
//! Memory cannot show a lost cache hint, scope or prefetch. Events can: two programs mean the same only if each
//! thread performs the same actions on the same operands, in the same order.

use crate::program::{Action, Effect, Op, Program};
use std::{fmt, ops::Range};

#[derive(Clone, Debug)]
struct Event {
    warp: usize,
    lanes: u32,
    instruction: usize,
    arguments: Range<usize>,
}

/// The events of one run. Lanes that act alike share an entry.
#[derive(Clone, Debug, Default)]
pub struct Events {
    list: Vec<Event>,
    arguments: Vec<u64>,
}

/// The first difference in one thread's events. Its text holds no values, so it can identify a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventDifference {
    pub kind: Kind,
    pub instruction: &'static str,
    /// Where the expected program has such an instruction.
    pub line: Option<u32>,
    /// The thread's number in its cluster.
    pub thread: usize,
    /// The PTX line and the operands on each side.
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
        }
    }
}

/// An event with its program at hand.
#[derive(Clone, Copy)]
struct View<'a> {
    effect: &'a Effect,
    line: u32,
    arguments: &'a [u64],
}

impl View<'_> {
    fn name(&self) -> &'static str {
        self.effect.action.name()
    }

    fn matches(&self, other: &View) -> bool {
        self.same_action(other) && self.arguments == other.arguments
    }

    fn same_action(&self, other: &View) -> bool {
        match (self.effect.action, other.effect.action) {
            // Whether a barrier is `.aligned` is checked where it runs, and LLVM versions spell it either way.
            (Action::Barrier { .. }, Action::Barrier { .. }) => true,
            (a, b) => a == b,
        }
    }
}

impl Events {
    pub(crate) fn clear(&mut self) {
        self.list.clear();
        self.arguments.clear();
    }

    pub(crate) fn push(&mut self, warp: usize, lanes: u32, instruction: usize, arguments: &[u64]) {
        let start = self.arguments.len();
        self.arguments.extend_from_slice(arguments);
        self.list.push(Event { warp, lanes, instruction, arguments: start..self.arguments.len() });
    }

    fn view<'a>(&'a self, event: &Event, program: &'a Program) -> View<'a> {
        let instruction = &program.instructions[event.instruction];
        let Op::Effect(effect) = &instruction.op else { unreachable!("only effects leave events") };
        View { effect, line: instruction.line, arguments: &self.arguments[event.arguments.clone()] }
    }

    fn of_thread<'a>(&'a self, program: &'a Program, thread: usize) -> Vec<View<'a>> {
        let own = self.list.iter().filter(|event| event.warp == thread / 32 && event.lanes >> (thread % 32) & 1 == 1);
        let mut views: Vec<_> = own.map(|event| self.view(event, program)).collect();
        // The same edit twice is the edit once, and an optimiser may say so.
        views.dedup_by(|a, b| matches!(a.effect.action, Action::MapReplace(_)) && a.matches(b));
        views
    }

    /// Compares these, the expected events, with another program's. If that one was `cut_short`, what it did not get
    /// to is no difference.
    pub fn difference(
        &self,
        program: &Program,
        actual: &Events,
        other: &Program,
        cut_short: bool,
    ) -> Option<EventDifference> {
        let alike = |(a, b): (&Event, &Event)| {
            (a.warp, a.lanes) == (b.warp, b.lanes) && self.view(a, program).matches(&actual.view(b, other))
        };
        if self.list.len() == actual.list.len() && self.list.iter().zip(&actual.list).all(alike) {
            return None;
        }
        let warps = self.list.iter().chain(&actual.list).map(|event| event.warp + 1).max()?;
        (0..32 * warps).find_map(|thread| {
            first_difference(thread, &self.of_thread(program, thread), &actual.of_thread(other, thread), cut_short)
        })
    }
}

fn first_difference(thread: usize, expected: &[View], actual: &[View], cut_short: bool) -> Option<EventDifference> {
    let common = expected.iter().zip(actual).take_while(|(a, b)| a.matches(b)).count();
    let ((before, expected), actual) = (expected.split_at(common), &actual[common..]);
    let count = |views: &[View], name| views.iter().filter(|view| view.name() == name).count();
    let (kind, subject) = match (expected.first(), actual.first()) {
        (None, None) => return None,
        (Some(_), None) if cut_short => return None,
        (Some(wanted), None) => (Kind::Lost, wanted),
        (None, Some(got)) => (Kind::Extra, got),
        (Some(wanted), Some(got)) if wanted.name() == got.name() && !wanted.same_action(got) => (Kind::Qualifiers, got),
        (Some(wanted), Some(got)) if wanted.name() == got.name() => {
            let index = wanted.arguments.iter().zip(got.arguments).position(|(a, b)| a != b)?;
            (Kind::Operand(wanted.effect.arguments[index].role), got)
        }
        (Some(_), Some(got)) if count(actual, got.name()) > count(expected, got.name()) => (Kind::Extra, got),
        (Some(wanted), Some(_)) if count(actual, wanted.name()) < count(expected, wanted.name()) => {
            // In a run that was cut short, an instruction that came early leaves the others missing too.
            let repeated = cut_short && expected.get(1).is_none_or(|next| next.name() != actual[0].name());
            if repeated { (Kind::Extra, &actual[0]) } else { (Kind::Lost, wanted) }
        }
        (Some(wanted), Some(_)) => (Kind::Moved, wanted),
    };
    let side = |views: &[View]| views.first().map(|view| (view.line, view.arguments.to_vec()));
    let repeated = before.last().filter(|_| kind == Kind::Extra);
    let line = repeated.into_iter().chain(expected).find(|view| view.name() == subject.name()).map(|view| view.line);
    Some(EventDifference {
        kind,
        instruction: subject.name(),
        line,
        thread,
        expected: side(expected),
        actual: side(actual),
    })
}
