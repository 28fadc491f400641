//! Whether the stages of a compiler keep the meaning of a function of LLVM IR.
//!
//! The IR core runs the input, which is the reference. Each later stage's text then runs on the same data, and may only
//! differ where the LangRef leaves room. A data set on which the reference is undefined says nothing, and is skipped.

mod forms;
mod trial;
mod words;

use forms::Forms;
use nvconform_ir::{Dialect, Entry, Inputs, Module};
use nvconform_isa::{Invocation, Stage};
use std::{cell::RefCell, collections::BTreeMap, fmt};
use trial::{Bench, Mismatch, Outcome};

/// The data sets that are drawn for a function, unless they cost more than the budget in all.
const DATA_SETS: u64 = 256;
const LEAST_DATA_SETS: u64 = 12;
const STEP_BUDGET: u64 = 20_000;

/// The warp instructions of the reference, on drawn data and on a user's own.
const DRAWN_STEPS: u64 = 20_000;
const GIVEN_STEPS: u64 = 100_000_000;

/// The start of the rule where MLIR's two routes differ, and nothing tells which is right.
pub const ROUTES_DISAGREE: &str = "after convert-nvvm-to-llvm, ";

/// What the stages made of one module.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    pub input: &'a Module,
    /// Later forms that are IR too, each with the stage that made it.
    pub later: &'a [(Stage, Module)],
    pub ptx: &'a nvconform_ptx::Module<'a>,
    pub dialect: Dialect,
    /// Whether the target has PTX's memory model. Before sm_70 it has no way to state an ordering.
    pub has_memory_model: bool,
    pub is_optimised: bool,
    /// A limit on the reference's warp instructions, where it is lower than the usual one.
    pub most_steps: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Data<'a> {
    Drawn {
        seed: u64,
    },
    /// With whether the requests to the asynchronous units are only compared, and not performed.
    Given(&'a Invocation, bool),
}

/// How far the evidence for a function goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    Executed {
        compared: u64,
        skipped: u64,
        /// No data set got through the asynchronous units, so their requests were compared and not performed.
        only_requests: bool,
        /// What else was not compared.
        caveat: Option<String>,
    },
    /// With the reason.
    Compiled(String),
}

#[derive(Clone, Debug)]
pub struct Difference {
    /// The first stage whose text goes wrong.
    pub stage: Stage,
    /// It holds no values, so that it can identify a finding.
    pub rule: String,
    pub message: String,
    pub launch: Invocation,
    pub only_requests: bool,
    /// Where it shows in the PTX, if one line is at fault.
    pub line: Option<u32>,
    /// The warp instructions that the reference took.
    pub steps: u64,
}

pub enum Judgement {
    Sound(Extent),
    Wrong(Box<Difference>),
    /// Why the given launch does not fit the kernel.
    Misfit(String),
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Extent::Compiled(ref reason) => write!(f, "not executed: {reason}"),
            Extent::Executed { compared, skipped, only_requests, ref caveat } => {
                let what = if only_requests { "requests compared" } else { "executed" };
                write!(f, "{what} on {compared} data set{}", if compared == 1 { "" } else { "s" })?;
                if skipped > 0 {
                    write!(f, ", {skipped} more skipped")?;
                }
                caveat.iter().try_for_each(|caveat| write!(f, "; {caveat}"))
            }
        }
    }
}

thread_local! {
    static BENCH: RefCell<Bench> = RefCell::default();
}

impl Texts<'_> {
    pub fn judge(&self, entry: &Entry, data: Data) -> Judgement {
        let forms = match Forms::link(self, entry) {
            Ok(forms) => forms,
            Err(reason) => return Judgement::Sound(Extent::Compiled(reason)),
        };
        BENCH.with_borrow_mut(|bench| match data {
            Data::Given(launch, only_requests) => match forms.fit(launch) {
                Ok(launch) => judge_all(bench, &forms, (only_requests, GIVEN_STEPS), std::iter::once(launch)),
                Err(judgement) => judgement,
            },
            Data::Drawn { seed } => {
                let inputs = Inputs::new(self.input, &forms.input, entry, self.dialect.layout);
                let mut judge = |only_requests| {
                    judge_all(
                        bench,
                        &forms,
                        (only_requests, DRAWN_STEPS),
                        (0..DATA_SETS).map(|number| inputs.draw(seed, number)),
                    )
                };
                match judge(false) {
                    Judgement::Sound(Extent::Compiled(_)) if forms.input.has_fragments() => judge(true),
                    judgement => judgement,
                }
            }
        })
    }
}

fn judge_all(
    bench: &mut Bench,
    forms: &Forms,
    (only_requests, steps): (bool, u64),
    launches: impl Iterator<Item = Invocation>,
) -> Judgement {
    let (mut compared, mut spent, mut reasons) = (0, 0, BTreeMap::<_, u64>::new());
    let mut weakening = None;
    for (launch, number) in launches.zip(1..) {
        match bench.try_launch(forms, &launch, only_requests, steps.min(forms.most_steps)) {
            Outcome::Agrees => compared += 1,
            Outcome::Skipped(reason) => *reasons.entry(reason).or_default() += 1,
            Outcome::Misfit(reason) if steps == GIVEN_STEPS => return Judgement::Misfit(reason),
            Outcome::Misfit(reason) => return Judgement::Sound(Extent::Compiled(reason)),
            Outcome::Differs(stage, mismatch) => {
                let (message, line) =
                    (words::describe(forms, &launch, &mismatch), mismatch.line().filter(|_| stage == Stage::Llc));
                let (stage, rule) = match stage {
                    // The direct route makes a request that the other holds back, and never reads what decides that.
                    Stage::Lower
                        if matches!(&mismatch, Mismatch::Event(event) if event.is_loss())
                            && forms.drops_an_operand() =>
                    {
                        (Stage::Translate, "its predicate is dropped".into())
                    }
                    Stage::Lower => (stage, format!("{ROUTES_DISAGREE}{}", mismatch.rule())),
                    _ => (stage, mismatch.rule()),
                };
                let difference = Box::new(Difference {
                    stage,
                    rule,
                    message,
                    launch,
                    only_requests,
                    line,
                    steps: bench.reference_steps(),
                });
                // A weakened access shows on every data set, and must not hide a wrong value that shows on a few.
                match mismatch {
                    Mismatch::Event(event) if event.is_weakening() => _ = weakening.get_or_insert(difference),
                    _ => return Judgement::Wrong(difference),
                }
                compared += 1;
            }
        }
        spent += bench.cost();
        // A function that has not been defined on any data set so far will hardly be on a later one.
        if number >= LEAST_DATA_SETS && spent > STEP_BUDGET || number >= 3 * LEAST_DATA_SETS && compared == 0 {
            break;
        }
    }
    if let Some(difference) = weakening {
        return Judgement::Wrong(difference);
    }
    let caveat = match (&forms.route_obstacle, bench.open_bytes()) {
        (Some(reason), _) => Some(format!("its inline route is not compared: {reason}")),
        (_, open @ 1..) if steps == GIVEN_STEPS => {
            Some(format!("{open} bytes of its output are open, and not compared"))
        }
        _ => None,
    };
    let skipped = reasons.values().sum();
    Judgement::Sound(match reasons.into_iter().max_by_key(|&(_, count)| count) {
        Some((reason, _)) if compared == 0 => Extent::Compiled(reason),
        _ => Extent::Executed { compared, skipped, only_requests, caveat },
    })
}
