//! From a function that is miscompiled to a finding: its smallest form, the pass at fault, and a case that replays.

use super::{Run, TextCase, TextJudged};
use crate::{Bench, Known, Verdict, results::Finding, verdict::Symptom};
use anyhow::Result;
use nvconform_ir::Module;
use nvconform_isa::{Invocation, Layer, Stage};
use nvconform_oracle::{Data, Difference, Judgement};

/// Each try compiles the module, so one that is still shrinking after so many is left as it is.
const MOST_TRIES: usize = 400;

/// A candidate may take twice the steps of the original, and so many more.
const SPARE_STEPS: u64 = 1000;

/// A case file holds each byte as two digits, and has a limit of its own.
const MOST_STORED_BYTES: usize = 2 << 20;

fn size_of(launch: &Invocation) -> usize {
    launch.buffers.iter().chain(&launch.variables).map(|(_, contents)| contents.bytes.len()).sum()
}

fn difference_like(judgement: Judgement, symptom: &Symptom) -> Option<Box<Difference>> {
    let Judgement::Wrong(difference) = judgement else { return None };
    ((difference.stage, &difference.rule) == (symptom.stage, &symptom.rule)).then_some(difference)
}

impl Bench<'_> {
    /// How a case of IR goes wrong, if it does in this way. Whether ptxas takes it is not asked, which halves the time.
    fn goes_wrong(&self, case: &TextCase, symptom: &Symptom) -> Result<Option<Box<Difference>>> {
        let run = case.run.as_ref().expect("a miscompile has a run");
        let (mut judgements, _) =
            self.execute_ir(case, (&case.unit().source.text(), None), &[&run.function], run.data())?;
        Ok(difference_like(judgements.remove(0), symptom))
    }

    fn shrink_ir(&self, mut case: TextCase, symptom: &Symptom) -> Result<TextCase> {
        let most_steps = self.goes_wrong(&case, symptom)?.map(|difference| 2 * difference.steps + SPARE_STEPS);
        let run = Run { most_steps, ..case.run.take().expect("a miscompile has a run") };
        case.run = Some(run.clone());
        let try_instead = |case: &mut TextCase, candidate: TextCase| {
            let is_alike = candidate != *case && self.goes_wrong(&candidate, symptom)?.is_some();
            if is_alike {
                *case = candidate;
            }
            anyhow::Ok(is_alike)
        };
        // With drawn data the parameters may change too, so that more can go.
        let drawn = Some(Run { launch: None, only_requests: false, ..run.clone() });
        let without_launch = |case: &TextCase| TextCase { run: drawn.clone(), ..case.clone() };
        let (mut tries, mut error) = (0, None);
        for _ in 0..2 {
            let candidate = without_launch(&case);
            try_instead(&mut case, candidate)?;
            let (is_free, module) = (case.run == drawn, Module::read(&case.unit().source.text()));
            module.shrunk(&run.function, is_free, &mut |module| {
                tries += 1;
                let candidate = case.with_ir(module.to_string());
                tries <= MOST_TRIES
                    && error.is_none()
                    && try_instead(&mut case, candidate).unwrap_or_else(|own| error.replace(own).is_some())
            });
            if is_free {
                break;
            }
        }
        error.map_or(Ok(()), Err)?;
        let candidate = TextCase { optimise: false, ..case.clone() };
        try_instead(&mut case, candidate)?;
        while case
            .with_fewer_options()
            .into_iter()
            .map(|candidate| try_instead(&mut case, candidate))
            .find(|kept| !matches!(kept, Ok(false)))
            .transpose()?
            .is_some()
        {}
        Ok(case)
    }

    /// The optional pass without which a case that has its launch is right.
    fn pass_at_fault(&self, case: &TextCase, stage: Stage) -> Result<Option<String>> {
        let run = case.run.as_ref().expect("a miscompile has a run");
        let harnessed = case.harnessed(&case.unit().source.text(), &[&run.function]);
        let mut is_wrong = |compiled: &_| matches!(harnessed.judge(compiled, None, run.data())[0], Judgement::Wrong(_));
        self.toolchain.first_bad_pass(&harnessed.case.whole_unit(), stage, &mut is_wrong)
    }

    /// The stored case has the kernel around the function and the launch that shows the fault, so that it replays
    /// whatever later releases draw.
    fn settle(&self, case: &TextCase, difference: &Difference) -> TextCase {
        let run = case.run.as_ref().expect("a miscompile has a run");
        let harnessed = case.harnessed(&case.unit().source.text(), &[&run.function]);
        let function = harnessed.entries[0].as_ref().map_or(&run.function, |entry| &entry.kernel).clone();
        let launch = Some(difference.launch.clone()).filter(|launch| size_of(launch) <= MOST_STORED_BYTES);
        TextCase {
            run: Some(Run { function, launch, only_requests: difference.only_requests, ..run.clone() }),
            ..harnessed.case
        }
    }

    pub(super) fn minimise_miscompile(&self, original: TextCase, judged: TextJudged, known: &Known) -> Result<Finding> {
        let symptom = judged.verdict.failure().expect("it fails").symptom.clone();
        let case =
            if original.layer == Layer::Llvm { self.shrink_ir(original.clone(), &symptom)? } else { original.clone() };
        let difference = if case.layer == Layer::Llvm { self.goes_wrong(&case, &symptom)? } else { None };
        let signature = case.known_signature(&judged, &original, known);
        let Some(difference) = difference else {
            return self.describe_text(signature.clone(), &TextCase { op: signature.op, ..case }, &judged);
        };

        let stored = TextCase { op: signature.op.clone(), ..self.settle(&case, &difference) };
        let mut judged = self.judge_texts(std::slice::from_ref(&stored))?.remove(0);
        let launched = TextCase {
            run: stored.run.clone().map(|run| Run { launch: Some(difference.launch.clone()), ..run }),
            ..stored.clone()
        };
        let pass = self.pass_at_fault(&launched, symptom.stage)?;
        judged.verdict = Verdict::from(&*difference);
        let mut finding = self.describe_text(signature, &stored, &judged)?;
        let blame = pass
            .as_ref()
            .map_or(format!("It is wrong with every optional pass of {} switched off.", symptom.stage), |pass| {
                format!("The first pass that makes it wrong is {pass}.")
            });
        finding.evidence.message = format!("{}\n{blame}", difference.message);
        finding.evidence.pass = pass;
        finding.evidence.reference = Some(case.unit().source.text());
        Ok(finding)
    }
}

impl TextCase {
    /// The case of one function that is miscompiled, out of those of a module. `ir` is where its meaning starts.
    pub(crate) fn miscompiled(&self, module: &Module, function: &str, (data, stage): (Data, Stage)) -> TextCase {
        let (seed, launch, only_requests) = match data {
            Data::Drawn { seed } => (seed as u32, None, false),
            Data::Given(launch, only_requests) => (0, Some(launch.clone()), only_requests),
        };
        // Two routes through MLIR can only be compared from MLIR.
        let case =
            if stage < Stage::LlvmVerify { self.clone() } else { self.with_ir(module.pruned(function).to_string()) };
        TextCase {
            op: function.into(),
            run: Some(Run { function: function.into(), seed, only_requests, launch, most_steps: None }),
            ..case
        }
    }
}
