//! Second opinions before a compiler is blamed: on the code around the op, and on our own rules.

use super::{Group, Judged};
use crate::{Bench, Kind, Verdict, legality};
use anyhow::Result;
use nvconform_isa::Stage;
use nvconform_ops::Class;
use nvconform_toolchain::{Depth, How, Unit};

impl Bench<'_> {
    /// An op is blamed for a kernel that does not build only if it fails alone, or the kernel builds without it.
    /// Scaffolding that is refused gets a second try as inline PTX.
    pub(super) fn check_controls(&self, groups: &[Group], judged: &mut [Vec<Judged>]) -> Result<()> {
        let mut doubted = Vec::new();
        for (group, judged) in groups.iter().zip(judged).filter(|(group, _)| group.key.runs()) {
            for judged in judged
                .iter_mut()
                .filter(|judged| judged.verdict.failure().is_some_and(|fail| fail.symptom.kind != Kind::WrongCode))
            {
                let bare = judged.kernel.with("around", "bare").map(|bare| bare.program());
                let pair = [Some(group.key.control()), bare]
                    .map(|program| Some(self.prepare(&judged.kernel, &program?, false).ok()?.0));
                if let [Some(control), Some(bare)] = pair {
                    doubted.push((judged, Unit { round_trip: false, ..control }, Unit { doomed: true, ..bare }));
                }
            }
        }
        let controls = self.build(&doubted.iter().map(|(_, control, _)| control.clone()).collect::<Vec<_>>())?;
        let doubted: Vec<_> = doubted
            .into_iter()
            .zip(controls)
            .filter_map(|((judged, _, bare), (_, failure))| Some((judged, bare, failure?)))
            .collect();
        let alone = self.build(&doubted.iter().map(|(_, bare, _)| bare.clone()).collect::<Vec<_>>())?;
        let innocent = doubted.into_iter().zip(alone).filter(|(_, (_, alone))| alone.is_none());
        let (mut retried, mut units) = (Vec::new(), Vec::new());
        for ((judged, _, failure), _) in innocent {
            let gist = legality::gist(&failure.message);
            judged.verdict =
                Verdict::Inconclusive(format!("the code around the op fails at {}: {gist}", failure.stage));
            let inline = self.prepare(&judged.kernel, &judged.kernel.program().with_inline_scaffolding(), false);
            if let (Ok((unit, _)), How::Refused) = (inline, failure.how) {
                retried.push(judged);
                units.push(unit);
            }
        }
        for ((judged, (compiled, failure)), unit) in retried.into_iter().zip(self.build(&units)?).zip(units) {
            if failure.is_none() {
                (judged.verdict, judged.unit) = (Verdict::Pass(Stage::Ptxas), Some(unit));
                (judged.ir, judged.ptx) = (compiled.ir, compiled.ptx.ok());
            }
        }
        Ok(())
    }

    /// Our rules must agree with ptxas on the reference. Where they do not, the odd one out is us.
    pub(super) fn check_rules(&self, groups: &[Group], judged: &mut [Vec<Judged>]) -> Result<()> {
        let ruled =
            groups.iter().zip(judged).filter(|(group, _)| matches!(group.class, Class::Valid | Class::WrongTarget(_)));
        let mut ruled: Vec<_> = ruled.map(|(group, judged)| (group, judged, None)).collect();
        for depth in [Depth::Parse, Depth::Assemble] {
            // Where ptxas took a compiler's PTX for the form, it has already said that the form is legal.
            let settled = |judged: &[Judged]| {
                judged.iter().any(|judged| matches!(judged.verdict, Verdict::Pass(_)))
                    && judged.iter().all(|judged| judged.verdict.failure().is_none())
            };
            let mut open: Vec<_> = ruled
                .iter_mut()
                .filter(|(_, judged, refusal)| refusal.is_none() && (depth == Depth::Parse || !settled(judged)))
                .collect();
            let answers = self
                .ptxas
                .assemble(&open.iter().map(|(_, judged, _)| &*judged[0].reference).collect::<Vec<_>>(), depth)?;
            open.iter_mut().zip(answers).for_each(|((_, _, refusal), answer)| *refusal = answer.err());
        }
        for (group, judged, refusal) in ruled {
            let verdict = match (refusal, group.class == Class::Valid) {
                (Some(failure), _) if let Some(verdict) = legality::death(&failure) => verdict,
                (Some(_), _) if !self.ptxas.knows(group.key.target(), group.key.version())? => {
                    Verdict::NotRun("ptxas lacks the chip or the PTX version".into())
                }
                (Some(failure), true) => Verdict::Inconclusive(format!(
                    "our rules allow a form that ptxas refuses: {}",
                    legality::gist(&failure.message)
                )),
                (None, false) => Verdict::Inconclusive("our rules forbid a form that ptxas accepts".into()),
                _ => continue,
            };
            judged.iter_mut().for_each(|judged| judged.verdict = verdict.clone());
        }
        Ok(())
    }
}
