//! Stored cases and GPU recordings, again.

use crate::{
    Bench, Campaign, Case, CaseFile, Judged, Kind, Lab, Sampling, Signature, Trial, Verdict, container, files,
    hardware::Recording,
    minimise::{FIXED_SAMPLING, Minimal},
    results::{Evidence, Finding},
    tally::Place,
    text::TextCase,
};
use anyhow::{Context, Result, ensure};
use nvconform_isa::{Stage, Target};
use rayon::{iter::Either, prelude::*};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

const NEEDS_DRIVER: &str = "only `execute` compares a tensor map with the driver";

/// What `replay` was given.
pub struct Corpus {
    pub cases: Vec<CaseFile>,
    pub recordings: Vec<Recording>,
}

fn walk(path: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    ensure!(depth < 16, "folders nest more than 16 deep at {}", path.display());
    let entries = std::fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut entries = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    entries.sort_unstable();
    for entry in entries {
        let stored =
            entry.extension().is_some_and(|extension| extension == "toml" || extension == Recording::EXTENSION);
        if entry.is_dir() {
            walk(&entry, depth + 1, files)?;
        } else if stored && !entry.ends_with("known.toml") {
            files.push(entry);
        }
    }
    Ok(())
}

impl Corpus {
    /// In a folder, the `.toml` and `.recording` files at any depth.
    pub fn read(paths: &[PathBuf]) -> Result<Corpus> {
        let mut files = Vec::new();
        for path in paths {
            if path.is_dir() { walk(path, 0, &mut files)? } else { files.push(path.clone()) }
        }
        let read = |file: &PathBuf| {
            let bytes = files::read(file, container::MOST_BYTES)?;
            let named = file.extension().is_some_and(|extension| extension == Recording::EXTENSION);
            Ok(match named || container::kind(&bytes).is_some() {
                true => Either::Right(
                    Recording::parse(&bytes).with_context(|| format!("cannot replay {}", file.display()))?,
                ),
                false => Either::Left(CaseFile::read(file)?),
            })
        };
        let read: Vec<Result<_>> = files.par_iter().map(read).collect();
        let (cases, recordings) =
            read.into_iter().collect::<Result<Vec<_>>>()?.into_par_iter().partition_map(|own| own);
        Ok(Corpus { cases, recordings })
    }

    /// Whether it has a case that only a GPU can show.
    pub fn needs_gpu(&self) -> bool {
        self.cases.iter().any(|case| case.finding.as_ref().is_some_and(|stored| stored.kind == Kind::HardwareMismatch))
    }
}

/// Whether a failure is the one that a case was stored for. Blame was settled when it was minimised.
pub fn is_as_stored(verdict: &Verdict, stored: &Signature) -> bool {
    verdict.failure().is_some_and(|fail| {
        let blamed_later =
            fail.symptom.stage == Stage::Llc && matches!(stored.kind, Kind::WrongCode | Kind::InvalidPtx);
        (fail.symptom.kind, &fail.symptom.rule) == (stored.kind, &stored.rule)
            && (fail.symptom.stage == stored.stage || blamed_later)
    })
}

impl Campaign {
    pub fn replay_cases(&mut self, lab: &Lab, cases: &[CaseFile]) -> Result<()> {
        self.use_lab(lab);
        self.progress.expect(cases.len() * lab.toolchains.len());
        let (mut trials, mut texts) = ((Vec::new(), Vec::new()), (Vec::new(), Vec::new()));
        for CaseFile { case, finding } in cases {
            match case.clone() {
                Case::Generated { kernel, data } => trials.extend([(Trial { kernel, data }, finding.as_ref())]),
                Case::Map(_) => {
                    let place =
                        Place { toolchain: "(driver)", family: "tensor maps", form: "", target: Target::plain(90) };
                    self.tally.record(place, &Verdict::NotRun(NEEDS_DRIVER.into()), String::new);
                }
                Case::Text(text) => texts.extend([(text, finding.as_ref())]),
            }
        }
        for bench in lab.benches() {
            self.progress.phase(&bench.toolchain.name);
            self.replay_trials(bench, &trials.0, &trials.1)?;
            self.replay_texts(bench, &texts.0, &texts.1)?;
            self.progress.advance(cases.len());
        }
        Ok(())
    }

    fn replay_trials(&mut self, bench: Bench, trials: &[Trial], findings: &[Option<&Signature>]) -> Result<()> {
        // One case describes a finding, however many show it.
        let (mut others, mut minimal) = (Vec::new(), BTreeMap::new());
        for (judged, &stored) in bench.judge(trials, Sampling { scale: 1, ..FIXED_SAMPLING })?.into_iter().zip(findings)
        {
            self.record(&bench.toolchain.name, &judged);
            match stored {
                Some(stored)
                    if is_as_stored(&judged.verdict, stored) && crate::minimise::describes(stored, &judged) =>
                {
                    minimal
                        .entry(stored)
                        .or_insert((Minimal { judged, signature: stored.clone(), neighbour: None }, 0))
                        .1 += 1
                }
                _ => {
                    // Without a GPU, a mismatch on one was not looked for.
                    let looked_for = stored.filter(|stored| stored.kind != Kind::HardwareMismatch);
                    looked_for.iter().for_each(|stored| self.retested(&stored.id(), bench.toolchain, &judged.verdict));
                    others.extend(judged.verdict.failure().map(|fail| (judged.kernel, fail.clone())));
                }
            }
        }
        let findings = bench.describe_all(&minimal.values().map(|(own, _)| own).collect::<Vec<_>>())?;
        findings
            .into_iter()
            .zip(minimal.values())
            .for_each(|(finding, &(_, count))| self.add(Finding { count, ..finding }));
        self.triage(bench, others)
    }

    fn replay_texts(&mut self, bench: Bench, texts: &[TextCase], findings: &[Option<&Signature>]) -> Result<()> {
        let mut failing = Vec::new();
        for ((case, judged), &stored) in texts.iter().zip(bench.judge_texts(texts)?).zip(findings) {
            let place =
                Place { toolchain: &bench.toolchain.name, family: "replay", form: &case.op, target: case.target };
            self.record_text(place, &judged.verdict, judged.fresh);
            stored.iter().for_each(|stored| self.retested(&stored.id(), bench.toolchain, &judged.verdict));
            failing.extend(
                judged
                    .verdict
                    .failure()
                    .is_some()
                    .then(|| (case, stored.filter(|stored| is_as_stored(&judged.verdict, stored)), judged)),
            );
        }
        bench.toolchain.learn_custom_forms(failing.iter().map(|(.., judged)| &judged.unit.source))?;
        let describe = |(case, stored, judged): (&TextCase, Option<&Signature>, _)| match stored {
            Some(stored) => bench.describe_text(stored.clone(), case, &judged),
            None => bench.minimise_text(case.clone(), judged),
        };
        failing
            .into_par_iter()
            .map(describe)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .for_each(|finding| self.add(finding));
        Ok(())
    }

    /// Minimises one case whether or not it claims to be minimal.
    pub fn minimise_case(&mut self, lab: &Lab, case: &Case) -> Result<()> {
        self.replay_cases(lab, &[CaseFile::new(case.clone(), None)])
    }
}

impl Bench<'_> {
    /// One case's verdict, and what each stage made of it.
    pub fn explain(&self, case: &Case) -> Result<(Verdict, Evidence)> {
        let (verdict, unit, ir, ptx, reference) = match case {
            Case::Generated { kernel, data } => {
                let trial = Trial { kernel: *kernel, data: data.clone() };
                let Judged { verdict, unit, ir, ptx, reference, .. } = self.judge(&[trial], FIXED_SAMPLING)?.remove(0);
                (verdict, unit, ir, ptx, Some(reference.to_string()).filter(|text| !text.is_empty()))
            }
            Case::Map(_) => (Verdict::NotRun(NEEDS_DRIVER.into()), None, None, None, None),
            Case::Text(text) => {
                let judged = self.judge_texts(std::slice::from_ref(text))?.remove(0);
                (judged.verdict, Some(judged.unit), judged.ir, judged.ptx, None)
            }
        };
        let mut evidence = Evidence { ir, ptx, reference, ..verdict.failure().map(Evidence::of).unwrap_or_default() };
        if let Verdict::Refused(_, message) = &verdict {
            evidence.message = message.clone();
        }
        evidence.layer = unit.as_ref().map(|unit| unit.source.layer);
        evidence.recipe = unit.map(|unit| crate::results::Recipe { source: unit.source.text(), ..Default::default() });
        Ok((verdict, evidence))
    }
}
