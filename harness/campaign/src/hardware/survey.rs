//! The survey on a GPU: each instruction form alone, against the emulator, row by row.

use super::{Bundle, Rig};
use crate::{
    Campaign, Case, Kind, Shard, Signature, Verdict,
    campaign::Entry,
    ledger::{CaseId, Witness},
    meaning::parse_compiled,
    results::{Evidence, Finding},
    tally::Place,
    text::{Expectation, TextCase},
};
use anyhow::{Result, ensure};
use nvconform_device::{Answer, Gpu};
use nvconform_isa::{Layer, Outcome, PtxVersion, Stage, Target, launch::MapSpace};
use nvconform_ops::survey::{self, ROWS, Specimen, form_of, row_of};
use nvconform_ptx::{Emulator, Looseness, Module, Program};
use nvconform_toolchain::{Depth, Ptxas, check_stop};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::{collections::HashMap, time::Instant};

/// The word that selects it in a query, and its row in a report.
pub const SURVEY: &str = "instructions";

/// Results list this where a toolchain would stand.
const ORIGIN: &str = "(survey)";

/// Forms with their operands, and with their cubins in a bundle or the GPU's results in a recording.
#[derive(Clone, Serialize, Deserialize)]
pub struct Survey<T> {
    /// Many forms share one table of operands.
    tables: Vec<ByteBuf>,
    pub entries: Vec<(Specimen, usize, T)>,
}

/// A cubin's key and a function in it, at the default level and at `-O0`.
pub type Codes = [(u128, String); 2];

impl<T> Default for Survey<T> {
    fn default() -> Self {
        Survey { tables: Vec::new(), entries: Vec::new() }
    }
}

impl<T> Survey<T> {
    /// Checks one that was read from a file.
    pub fn is_whole(&self, fits: impl Fn(&Specimen, &T) -> bool) -> bool {
        let has_table =
            |specimen: &Specimen, table: usize| self.tables.get(table).is_some_and(|own| specimen.is_plausible(own));
        self.entries.iter().all(|(specimen, table, own)| has_table(specimen, *table) && fits(specimen, own))
    }
}

/// The start of the forms that a query selects, if it is one of the survey's: `instructions.cvt.rn` gives `cvt.rn`.
pub fn surveyed_prefix(query: &str) -> Option<&str> {
    query.strip_prefix(SURVEY).and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') })
}

fn has_prefix(form: &str, prefix: &str) -> bool {
    prefix.is_empty() || form.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

const OTHER_BITS: &str = "other bits";

/// The ISA mostly leaves open which NaN an instruction gives, so this makes a suspect and no finding.
const OTHER_NAN: &str = "another NaN";

#[derive(PartialEq, Eq)]
struct Objection {
    rule: &'static str,
    message: String,
}

/// A form in the emulator.
struct Expectations<'a> {
    specimen: &'a Specimen,
    table: &'a [u8],
    program: Program,
    emulator: Emulator,
    results: Vec<u8>,
    /// Why a GPU may differ in some row.
    looseness: Option<Looseness>,
}

impl<'a> Expectations<'a> {
    fn new(specimen: &'a Specimen, table: &'a [u8]) -> Result<Self, Verdict> {
        let (program, emulator) = (parse_compiled(&specimen.ptx)?, Emulator::default());
        let mut own = Expectations { specimen, table, program, emulator, results: Vec::new(), looseness: None };
        own.results = own.emulate(table)?;
        own.looseness = own.emulator.loose_results(&own.program).map(|(looseness, ..)| looseness).next();
        Ok(own)
    }

    fn emulate(&mut self, table: &[u8]) -> Result<Vec<u8>, Verdict> {
        let (mut arena, (shape, clusters)) = (self.specimen.arena(table), self.specimen.shape());
        let ran = self.emulator.run_grid(&self.program, shape, clusters, (MapSpace::Global, &[]), &mut arena);
        let stopped =
            |stop| Verdict::Inconclusive(format!("the emulator does not finish {}: {stop}", self.specimen.form()));
        ran.map(|()| arena[self.specimen.result_bytes()].to_vec()).map_err(|ending| stopped(ending.stop))
    }

    /// Whether the ISA allows these results for a row, although they are not the emulator's.
    fn allows(&mut self, row: usize, actual: &[u128]) -> bool {
        match self.looseness {
            None => false,
            Some(Looseness::Approximate(approximation, packing)) => {
                let operands = row_of(&self.specimen.operands, self.table, row);
                (0..packing.count).all(|index| {
                    let mask = u64::MAX >> (64 - packing.stride);
                    let element =
                        |value: Option<&u128>| packing.element(value.map_or(0, |&value| value as u64), index) & mask;
                    approximation.allows([0, 1].map(|at| element(operands.get(at))), element(actual.first()))
                })
            }
            // The emulator says that a launch was loose, and not in which thread. So every thread gets this row.
            Some(Looseness::Unspecified) => {
                let alone = self.emulate(&self.specimen.table_of_row(self.table, row));
                alone.is_ok() && self.emulator.loose_results(&self.program).next().is_some()
            }
        }
    }

    /// How results from elsewhere are wrong.
    fn objection(&mut self, actual: &[u8]) -> Option<Objection> {
        if actual == self.results {
            return None;
        }
        let (specimen, expected) = (self.specimen, self.results.clone());
        let rows = |row| [&expected, actual].map(|columns| row_of(&specimen.results, columns, row));
        let is_wrong = |&row: &usize| {
            let [expected, actual] = rows(row);
            expected != actual && !self.allows(row, &actual)
        };
        let is_other_nan = |&row: &usize| specimen.differ_in_nans(&rows(row)[0], &rows(row)[1]);
        let (other_nans, other_bits): (Vec<_>, Vec<_>) = (0..ROWS).filter(is_wrong).partition(is_other_nan);
        let (rule, wrong) = if other_bits.is_empty() { (OTHER_NAN, other_nans) } else { (OTHER_BITS, other_bits) };
        let (row, count) = (*wrong.first()?, wrong.len());
        let list = |letter: char, values: &[u128]| {
            let named: Vec<_> =
                values.iter().zip(0..).map(|(value, index)| format!("%{letter}{index} = {value:#x}")).collect();
            named.join(", ")
        };
        let ([expected, actual], operands) = (rows(row), row_of(&specimen.operands, self.table, row));
        let message = format!(
            "`{}` differs in {count} of {ROWS} threads; thread {row} has {}\nit gives {}, and the emulator {}",
            specimen.instruction,
            if operands.is_empty() { "no operand".into() } else { list('a', &operands) },
            list('d', &actual),
            list('d', &expected),
        );
        Some(Objection { rule, message })
    }
}

impl Bundle {
    /// Adds the forms with these prefixes that ptxas takes for a target. Returns why each of the others that it takes
    /// cannot be compared.
    pub(super) fn add_survey(
        &mut self,
        ptxas: &Ptxas,
        target: Target,
        prefixes: &[&str],
        shard: Option<Shard>,
    ) -> Result<Vec<Verdict>> {
        let mut versions = PtxVersion::all().rev().filter(|&version| target.exists_in(version));
        let version =
            versions.find_map(|version| ptxas.knows(target, version).map(|knows| knows.then_some(version)).transpose());
        let version = version.ok_or_else(|| anyhow::anyhow!("ptxas lacks {target}"))??;
        let is_wanted = |instruction: &str| prefixes.iter().any(|prefix| has_prefix(form_of(instruction), prefix));
        let candidates = survey::candidates()
            .flatten()
            .filter(|own| is_wanted(&own.instruction) && Shard::owns(shard, || own.instruction.clone()));
        let mut forms: Vec<_> = candidates.map(|candidate| (candidate.specimen(target, version), candidate)).collect();
        // The parser refuses most of what does not exist, at a twentieth of the cost.
        for depth in [Depth::Parse, Depth::Cubin { optimise: false }] {
            let texts: Vec<_> = forms.iter().map(|(specimen, _)| specimen.ptx.as_str()).collect();
            let mut answers = ptxas.assemble(&texts, depth)?.into_iter();
            forms.retain(|_| answers.next().is_some_and(|answer| answer.is_ok()));
        }
        if let Some(prefix) =
            prefixes.iter().find(|prefix| !forms.iter().any(|(own, _)| has_prefix(own.form(), prefix)))
        {
            ensure!(shard.is_some(), "no instruction form of {target} starts with `{prefix}`");
        }
        let texts: Vec<_> = forms.iter().map(|(specimen, _)| specimen.ptx.as_str()).collect();
        let codes = self.assemble(ptxas, &texts, true)?.into_iter().zip(self.assemble(ptxas, &texts, false)?);
        let (mut indices, tables) = (HashMap::new(), &mut self.survey.tables);
        let entry = |((specimen, candidate), codes): ((Specimen, survey::Candidate), _)| {
            let table = *indices.entry(candidate.table_key()).or_insert_with(|| {
                tables.push(candidate.operand_table().into());
                tables.len() - 1
            });
            (specimen, table, Codes::from(codes))
        };
        let entries: Vec<_> = forms.into_iter().zip(codes).map(entry).collect();
        let tables = &self.survey.tables;
        let obstacles: Vec<_> =
            entries.par_iter().map(|(own, table, _)| Expectations::new(own, &tables[*table]).err()).collect();
        self.survey.entries.extend(
            entries.into_iter().zip(&obstacles).filter_map(|(own, obstacle)| obstacle.is_none().then_some(own)),
        );
        Ok(obstacles.into_iter().flatten().collect())
    }
}

impl Rig {
    /// Runs the bundle's survey. It fails with `OutOfTime` at the deadline.
    pub(super) fn run_survey(
        &self,
        campaign: &Campaign,
        bundle: &Bundle,
        shard: Option<Shard>,
        deadline: Option<Instant>,
    ) -> Result<()> {
        let Survey { tables, entries } = &bundle.survey;
        let owned: Vec<_> = entries.iter().filter(|(own, ..)| Shard::owns(shard, || own.instruction.clone())).collect();
        campaign.progress.expect(owned.len());
        campaign.recording().iter_mut().for_each(|recording| recording.survey.tables.clone_from(tables));
        owned.into_iter().par_bridge().try_for_each(|(specimen, table, codes)| {
            check_stop(deadline)?;
            let verdict = match Expectations::new(specimen, &tables[*table]) {
                _ if !specimen.target.runs_on(self.gpu.chip) => Verdict::NotRun(format!(
                    "{} is sm_{} and cannot run {}",
                    self.gpu.name, self.gpu.chip, specimen.target
                )),
                Ok(expectations) => self.compare_form(campaign, bundle, expectations, (*table, codes))?,
                Err(verdict) => verdict,
            };
            campaign.conclude_form((ORIGIN, &self.gpu), specimen, &verdict);
            campaign.progress.advance(1);
            Ok(())
        })
    }

    fn compare_form(
        &self,
        campaign: &Campaign,
        bundle: &Bundle,
        mut expectations: Expectations,
        (table, codes): (usize, &Codes),
    ) -> Result<Verdict> {
        let (specimen, arena) = (expectations.specimen, expectations.specimen.arena(expectations.table));
        let run = |code| -> Result<_> {
            let mut learnt = self.learnt();
            Ok(match learnt.executor.run_on_arena(bundle.code(code), specimen.shape(), &arena)? {
                Answer::Ended(Outcome::Finished(after)) => {
                    learnt.has_run_code |= after != arena;
                    ensure!(
                        learnt.has_run_code,
                        "the driver runs nothing: it reports success, and no kernel has changed a byte"
                    );
                    learnt.executions += 1;
                    self.publish(campaign, &mut learnt);
                    Ok(after[specimen.result_bytes()].to_vec())
                }
                Answer::Ended(Outcome::Trapped(trap)) => {
                    Err(mismatch(Stage::Emulator, &format!("the GPU traps with {trap}"), &specimen.instruction))
                }
                Answer::Failed(message) => Err(Verdict::Inconclusive(message)),
                Answer::RefusedMap => unreachable!("the survey has no tensor map"),
            })
        };
        let mut answers = Vec::new();
        for code in codes {
            match run(code)? {
                Ok(results) => answers.push(results),
                Err(verdict) => return Ok(verdict),
            }
        }
        let objections: Vec<_> = answers.iter().map(|results| expectations.objection(results)).collect();
        // If only one cubin is wrong, the other has what the instruction does.
        let kept = &answers[usize::from(objections[0].is_some() && objections[1].is_none())];
        campaign
            .recording()
            .iter_mut()
            .for_each(|own| own.survey.entries.push((specimen.clone(), table, kept.clone().into())));
        let wrong = objections.iter().enumerate().filter_map(|(cubin, objection)| Some((cubin, objection.as_ref()?)));
        let Some((cubin, Objection { rule, message })) = wrong.min_by_key(|(_, own)| own.rule == OTHER_NAN) else {
            return Ok(Verdict::Pass(self.gpu.stage()));
        };
        let stage = match run(&codes[cubin])? {
            Ok(again) if again != answers[cubin] => Stage::Hardware,
            _ if objections[0] != objections[1] => Stage::Ptxas,
            _ => Stage::Emulator,
        };
        let level = ["the default level", "-O0"][cubin];
        Ok(mismatch(stage, rule, &format!("{message}\non {}, assembled at {level}", self.gpu.name)))
    }
}

fn mismatch(stage: Stage, rule: &str, message: &str) -> Verdict {
    Verdict::fail(Kind::HardwareMismatch, stage, rule, Stage::Hardware, message)
}

impl Campaign {
    pub(super) fn replay_survey(&self, gpu: &Gpu, Survey { tables, entries }: &Survey<ByteBuf>) {
        entries.par_iter().for_each(|(specimen, table, results)| {
            let verdict = match Expectations::new(specimen, &tables[*table]).map(|mut own| own.objection(results)) {
                Ok(None) => Verdict::Pass(gpu.stage()),
                Ok(Some(Objection { rule, message })) => {
                    mismatch(Stage::Emulator, rule, &format!("{message}\nas recorded on {}", gpu.name))
                }
                Err(verdict) => verdict,
            };
            self.tally().totals.executions += u64::from(verdict.standing().is_judged());
            self.conclude_form(("(recordings)", gpu), specimen, &verdict);
        });
    }

    fn conclude_form(&self, (origin, gpu): (&str, &Gpu), specimen: &Specimen, verdict: &Verdict) {
        let (fail, passed) = (verdict.failure(), Verdict::Pass(gpu.stage()));
        let is_suspect = fail.is_some_and(|fail| fail.symptom.rule == OTHER_NAN);
        let verdict = if is_suspect { &passed } else { verdict };
        let (form, target) = (specimen.form(), specimen.target);
        let opcode = form.split('.').next().unwrap_or_default();
        let place = Place { toolchain: origin, family: SURVEY, form: opcode, target };
        self.tally().record(place, verdict, || specimen.instruction.clone());
        let case = CaseId::of_parts(&[&specimen.ptx]);
        self.enter(origin, Entry { case, sampling: 0, label: opcode, refusable: false }, verdict);
        let Some(fail) = fail else { return };

        // The roundings and modes of one opcode on the same types mostly fail for one cause.
        let is_type = |word: &&str| word.starts_with(['b', 'e', 'f', 's', 't', 'u']) && word.contains(char::is_numeric);
        let op = [opcode].into_iter().chain(form.split('.').skip(1).filter(is_type)).collect::<Vec<_>>().join(".");
        let (kind, stage, rule) = (fail.symptom.kind, fail.symptom.stage, fail.symptom.rule.clone());
        let signature = Signature { kind, stage, op, rule, dimensions: String::new() };
        let version = Module::target(&specimen.ptx).map_or(target.first_version(), |(_, version)| version);
        let text = TextCase::new(form, Layer::Ptx, (target, version), Expectation::Nothing, specimen.ptx.clone());
        let evidence = Evidence {
            form: Some((SURVEY.into(), opcode.into(), target.to_string())),
            ptx: Some(specimen.ptx.clone()),
            witness: Some(Witness { case, sampling: None }),
            ..Evidence::of(fail)
        };
        self.add_as(Finding { count: 1, ..Finding::new(signature, origin, Case::Text(text), evidence) }, is_suspect);
    }
}
