//! Everything that a reader needs to believe a finding.

use crate::{
    Bench, Case, CaseFile, Judged, Kind, Signature,
    meaning::{Checker, Reference, parse_compiled},
    minimise::Minimal,
    picture,
    results::{Evidence, Finding, Picture},
    verdict::Fail,
};
use anyhow::Result;
use nvconform_isa::{Layer, Stage};
use nvconform_ops::Entropy;
use nvconform_toolchain::Unit;
use rayon::prelude::*;

impl Finding {
    pub(crate) fn new(signature: Signature, toolchain: &str, case: Case, evidence: Evidence) -> Finding {
        let id = signature.id();
        let plain: String = toolchain.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let file = format!("cases/{id}-{}.toml", plain[plain.len().saturating_sub(60)..].trim_matches('-'));
        let stored = CaseFile::new(case, Some(signature.clone())).to_toml();
        Finding {
            title: signature.title(),
            id,
            signature,
            toolchain: toolchain.into(),
            case: file,
            known: false,
            reason: None,
            count: 0,
            stored,
            evidence,
        }
    }

    /// Gives a case that is not minimal a file of its own, so that it never replaces a minimal one.
    pub(crate) fn provisional(self) -> Finding {
        Finding { case: self.case.replace(".toml", "-unminimised.toml"), ..self }
    }
}

impl Evidence {
    pub(crate) fn of(fail: &Fail) -> Evidence {
        Evidence {
            seen: Some(fail.seen),
            message: fail.message.clone(),
            lines: fail.lines,
            assumptions: fail.assumed.iter().collect(),
            ..Evidence::default()
        }
    }
}

impl Minimal {
    /// The finding, without what only a tool can add.
    pub(crate) fn finding(&self, toolchain: &str) -> Finding {
        let Judged { kernel, verdict, ir, ptx, reference, .. } = &self.judged;
        let fail = verdict.failure().expect("a minimal case fails");
        let evidence = Evidence {
            kernel: Some(kernel.to_string()),
            form: Some((kernel.family().name().into(), kernel.form_id(), kernel.target().to_string())),
            ir: ir.clone(),
            ptx: ptx.clone(),
            reference: Some(reference.to_string()).filter(|text| !text.is_empty()),
            neighbour: self.neighbour.map(|neighbour| neighbour.to_string()),
            picture: draw(&self.judged),
            ..Evidence::of(fail)
        };
        Finding::new(
            self.signature.clone(),
            toolchain,
            Case::Generated { kernel: *kernel, data: fail.data.clone() },
            evidence,
        )
    }
}

fn draw(judged: &Judged) -> Option<Picture> {
    let data = judged.verdict.failure()?.data.as_ref()?;
    let launch = judged.kernel.generator(judged.kernel.program().interface).launch(Entropy::Stored(data));
    let mut checker = Checker::default();
    checker.expect(&Reference::parse(judged.reference.to_string()).ok()?.program, &launch).ok()?;
    checker.agrees(&parse_compiled(judged.ptx.as_deref()?).ok()?, &launch);
    checker
        .actual
        .ending
        .is_none()
        .then(|| picture::draw(&launch, &checker.initial, &checker.expected.memory, &checker.actual.memory))?
}

impl Bench<'_> {
    pub(crate) fn describe_all(&self, minimal: &[&Minimal]) -> Result<Vec<Finding>> {
        self.toolchain.learn_custom_forms(minimal.iter().filter_map(|own| Some(&own.judged.unit.as_ref()?.source)))?;
        let describe = |minimal: &&Minimal| {
            let mut finding = minimal.finding(&self.toolchain.name);
            minimal.judged.unit.iter().try_for_each(|unit| self.add_recipe(&mut finding, unit))?;
            Ok(finding)
        };
        minimal.par_iter().map(describe).collect()
    }

    pub(crate) fn add_recipe(&self, finding: &mut Finding, unit: &Unit) -> Result<()> {
        let evidence = &mut finding.evidence;
        let verifier_only = evidence.seen == Some(Stage::MlirVerify);
        let misprint = verifier_only && finding.signature.kind == Kind::WrongCode;
        evidence.recipe = Some(self.toolchain.recipe(unit, verifier_only, misprint)?);
        evidence.layer = Some(unit.source.layer);
        // A batch does not keep the IR of each kernel, but one alone does.
        if evidence.ir.is_none()
            && !verifier_only
            && unit.source.layer == Layer::Mlir
            && finding.signature.kind != Kind::Crash
        {
            evidence.ir = self.toolchain.compile(std::slice::from_ref(unit))?.remove(0).ir;
        }
        Ok(())
    }
}
