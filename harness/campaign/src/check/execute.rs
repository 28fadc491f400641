//! Executes the functions that every stage has taken, and gives each its verdict on meaning.

use super::{module::Role, narrow::Group, plan::Outcome};
use crate::{Bench, Verdict, text::TextJudged};
use anyhow::{Result, bail};
use nvconform_ir::Module;
use nvconform_isa::{Invocation, Stage};
use nvconform_oracle::{Data, Extent, Judgement};
use nvconform_ptx::ItemKind;

/// What functions are executed on.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a> {
    pub seed: u32,
    /// With one, only its kernel is executed.
    pub launch: Option<&'a Invocation>,
}

impl Inputs<'_> {
    fn data(&self) -> Data<'_> {
        self.launch.map_or(Data::Drawn { seed: self.seed.into() }, |launch| Data::Given(launch, false))
    }
}

impl<'a> Outcome<'a> {
    fn kernels(&self) -> Vec<String> {
        let module = nvconform_ptx::Module::parse(self.group.judged.ptx.as_deref().unwrap_or_default());
        module.functions().filter(|own| own.kind == ItemKind::Kernel).map(|own| own.name().into()).collect()
    }

    /// The same subjects, with each one that was executed on its own.
    pub fn executed(mut self, bench: Bench, inputs: Inputs) -> Result<Vec<Outcome<'a>>> {
        if !matches!(self.group.judged.verdict, Verdict::Pass(_)) {
            return Ok(vec![self]);
        }
        let (module, kernels) = (&self.part.module, inputs.launch.map(|_| self.kernels()).unwrap_or_default());
        if inputs.launch.is_some_and(|launch| launch.kernel.is_none()) && kernels.len() > 1 {
            bail!("the launch must name one of the kernels {}", kernels.join(", "));
        }
        let is_launched = |name: &str, launch: &Invocation| {
            kernels.iter().any(|own| own == name) && launch.kernel.as_ref().is_none_or(|own| own == name)
        };
        let is_wanted = |&mut own: &mut usize| {
            module.role(own) == Role::Function
                && inputs.launch.is_none_or(|launch| is_launched(module.name(own), launch))
        };
        let subjects: Vec<_> = self.group.subjects.extract_if(.., is_wanted).collect();
        if subjects.is_empty() {
            return Ok(vec![self]);
        }
        let (Group { case, judged, .. }, names): (_, Vec<_>) =
            (&self.group, subjects.iter().map(|&own| module.name(own)).collect());
        let executed = bench.execute(case, judged, &names, inputs.data())?;
        let is_any_wrong = executed.judgements.iter().any(|own| matches!(own, Judgement::Wrong(_)));
        let ir = Module::read(if is_any_wrong { &executed.ir } else { "" });

        let mut outcomes = Vec::new();
        for (subject, judgement) in subjects.into_iter().zip(executed.judgements) {
            let extent = match judgement {
                Judgement::Misfit(reason) => bail!("the launch does not fit `{}`: {reason}", module.name(subject)),
                Judgement::Sound(extent) => extent,
                Judgement::Wrong(difference) => {
                    let own = if difference.stage < Stage::LlvmVerify {
                        &self.group.configuration.case(module, &[subject])
                    } else {
                        case
                    };
                    let case = own.miscompiled(&ir, module.name(subject), (inputs.data(), difference.stage));
                    let judged = TextJudged { verdict: Verdict::from(&*difference), ..judged.clone() };
                    let group = Group {
                        subjects: vec![subject],
                        configuration: self.group.configuration.clone(),
                        case,
                        judged,
                    };
                    outcomes.push(Outcome { group, extents: Vec::new(), ..self });
                    continue;
                }
            };
            self.extents.push((subject, extent));
        }
        self.group.subjects.extend(self.extents.iter().map(|&(subject, _)| subject));
        self.is_launched = inputs.launch.is_some();
        outcomes.extend((!self.group.subjects.is_empty()).then_some(self));
        Ok(outcomes)
    }

    pub fn extent(&self, subject: usize) -> Option<&Extent> {
        self.extents.iter().find(|&&(own, _)| own == subject).map(|(_, extent)| extent)
    }

    /// A subject's own verdict, which goes further than its group's if it was executed.
    pub fn verdict(&self, subject: usize) -> Verdict {
        match self.extent(subject) {
            Some(Extent::Executed { .. }) => Verdict::Pass(Stage::Emulator),
            Some(Extent::Compiled(reason)) if self.is_launched => {
                Verdict::Inconclusive(format!("it cannot be executed: {reason}"))
            }
            _ => self.group.judged.verdict.clone(),
        }
    }
}
