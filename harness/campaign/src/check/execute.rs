//! Executes the functions that every stage has taken, and gives each its verdict on meaning.

use super::{Stages, module::Role, narrow::Group, plan::Outcome};
use crate::{Bench, Verdict, text::TextJudged};
use anyhow::{Result, bail};
use nvconform_ir::Module;
use nvconform_isa::{Invocation, Stage};
use nvconform_oracle::{Data, Extent, Judgement};
use std::sync::Arc;

/// What functions are executed on.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a> {
    pub seed: u64,
    /// With one, only its kernel is executed.
    pub launch: Option<&'a Invocation>,
}

impl Inputs<'_> {
    /// A stored case has 32 bits for its seed, so the upper half is folded into the lower.
    fn data(&self) -> Data<'_> {
        let seed = (self.seed ^ (self.seed >> 32)) & u64::from(u32::MAX);
        self.launch.map_or(Data::Drawn { seed }, |launch| Data::Given(launch, false))
    }
}

impl<'a> Outcome<'a> {
    /// The subject that the launch is for, if it is among these.
    fn kernel_for(&self, launch: &Invocation) -> Result<Option<usize>> {
        let ptx = nvconform_ptx::Module::parse(self.group.judged.ptx.as_deref().unwrap_or_default());
        let is_meant = |name: &&str| launch.kernel.as_ref().is_none_or(|own| own == name);
        let kernels: Vec<_> = ptx.kernels().map(|own| own.name()).filter(is_meant).collect();
        if kernels.len() > 1 {
            bail!("the launch must name one of the kernels {}", kernels.join(", "));
        }
        Ok(self.group.subjects.iter().copied().find(|&own| kernels.contains(&self.part.module.name(own))))
    }

    /// The same subjects, with each one that is miscompiled on its own. `stages` are those of their compile.
    pub fn executed(mut self, bench: Bench, inputs: Inputs, mut stages: Stages) -> Result<Vec<Outcome<'a>>> {
        let (module, mut subjects) = (&self.part.module, Vec::new());
        if matches!(self.group.judged.verdict, Verdict::Pass(_)) {
            self.launched = inputs.launch.map(|launch| self.kernel_for(launch)).transpose()?.flatten();
            for &subject in &self.group.subjects {
                let reason = match module.role(subject) {
                    Role::Function if inputs.launch.is_none() || self.launched == Some(subject) => {
                        subjects.push(subject);
                        continue;
                    }
                    Role::Function => "the launch is not for it",
                    _ => "it is no function",
                };
                self.extents.push((subject, Extent::Compiled(reason.into())));
            }
        }
        if subjects.is_empty() {
            return Ok(vec![Outcome { stages: Arc::new(stages), ..self }]);
        }
        let (Group { case, judged, .. }, names): (_, Vec<_>) =
            (&self.group, subjects.iter().map(|&own| module.name(own)).collect());
        let executed = bench.execute(case, judged, &names, inputs.data())?;
        if let Some((harnessed, compiled)) = executed.compiled {
            stages.add_executed(harnessed.case.unit().source.text(), compiled);
        }
        self.stages = Arc::new(stages);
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
                    outcomes.push(Outcome { group, extents: Vec::new(), stages: self.stages.clone(), ..self });
                    continue;
                }
            };
            self.extents.push((subject, extent));
        }
        self.group.subjects.retain(|&own| outcomes.iter().all(|wrong| wrong.group.subjects != [own]));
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
            Some(Extent::Compiled(reason)) if self.launched == Some(subject) => {
                Verdict::Inconclusive(format!("it cannot be executed: {reason}"))
            }
            _ => self.group.judged.verdict.clone(),
        }
    }
}
