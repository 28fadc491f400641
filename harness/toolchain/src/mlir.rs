//! The steps that `mlir-opt` and `iree-opt` do alike: verifying, and printing.

use crate::{
    Failure, How, Toolchain, Unit,
    batch::{Attempt, Work},
    chunks::SPLIT,
    joined::{self, Joined},
    operations, pattern,
    process::{Ending, Invocation, Output},
};
use anyhow::Result;
use nvconform_isa::{Source, Stage};
use std::path::Path;

pub(crate) const GENERIC: &str = "--mlir-print-op-generic";
pub(crate) const UNVERIFIED: &str = "--mlir-very-unsafe-disable-verifier-on-parsing";
pub(crate) const SEPARATOR: &str = "// -----\n";

impl Unit {
    /// The source in a `gpu.module`, the only place where the verifier checks the target.
    pub(crate) fn in_gpu_module(&self, name: &str, source: &Source) -> String {
        let features = self.version_feature().map_or(String::new(), |feature| format!(", features = \"{feature}\""));
        let target = format!("#nvvm.target<chip = \"{}\"{features}>", self.target);
        format!("gpu.module @{name} [{target}] {{\n{}}}\n", source.text())
    }

    fn to_verify(&self, index: usize) -> String {
        match self.check_target {
            true => self.in_gpu_module(&joined::name(index), &self.source),
            false => format!("module @{} {{\n{}}}\n", joined::name(index), self.source.text()),
        }
    }
}

impl Toolchain {
    pub(crate) fn mlir_opt(&self, text: &str, arguments: &[&str], kernels: usize) -> Result<Output> {
        self.on_mlir(self.mlir_tool()?, text, arguments, kernels)
    }

    pub(crate) fn on_mlir(&self, tool: &Path, text: &str, arguments: &[&str], kernels: usize) -> Result<Output> {
        let arguments =
            ["input.mlir", "--mlir-disable-threading"].iter().chain(arguments).map(|word| word.to_string()).collect();
        let inputs = &[("input.mlir", text.as_bytes())];
        self.runner.run(Invocation { tool, arguments, inputs, outputs: &[], kernels })
    }

    /// Each chunk's printed form or its diagnostics. One bad chunk does not stop the others, unless it kills the tool.
    pub(crate) fn each_chunk(
        &self,
        chunks: impl Iterator<Item = String>,
        arguments: &[&str],
    ) -> Result<Attempt<String>> {
        let (mut joined, mut count) = (Joined::default(), 0);
        for chunk in chunks {
            joined.kernel(&[if count == 0 { "" } else { SEPARATOR }, &chunk].concat());
            count += 1;
        }
        let output = self.mlir_opt(&joined.text, &[&[SPLIT], arguments].concat(), count)?;
        let printed: Vec<_> = output.stdout.split(SEPARATOR).collect();
        let failure = output.failure(Stage::MlirVerify);
        if printed.len() != count || failure.as_ref().is_some_and(|failure| failure.how != How::Refused) {
            let lost = || Failure::new(Stage::MlirVerify, How::Crashed, "the tool printed nothing, and gave no error");
            // What it printed before it died tells where that was, at best.
            let suspects = if output.ending == Ending::TimedOut { vec![] } else { vec![printed.len() - 1] };
            return Ok(Attempt::failed(count, failure.unwrap_or_else(lost), suspects, output.fresh));
        }
        let (mut messages, mut current) = (vec![String::new(); count], None);
        for line in output.stderr.lines() {
            let place = pattern!(r"^(?:within split at )?input\.mlir:(\d+)[^ ]*(?: offset [^ ]*)? ").captures(line);
            if place.is_some() && line.contains(" error: ") {
                current =
                    place.as_ref().and_then(|place| joined.locate(place[1].parse().ok()?)).map(|(chunk, _)| chunk);
            }
            let text = &line[place.map_or(0, |place| place[0].len())..];
            current.or((count == 1).then_some(0)).into_iter().for_each(|chunk| messages[chunk] += &format!("{text}\n"));
        }
        let answer = |(printed, message): (&str, String)| match printed.trim().is_empty() || message.contains("error: ")
        {
            true => Err(Failure::new(Stage::MlirVerify, How::Refused, &joined::unnumbered(&message))),
            false => Ok(printed.to_string()),
        };
        Ok(Attempt::settled(printed.into_iter().zip(messages).map(answer), output.fresh))
    }

    /// Answers, for each unit, how its printed form fails to parse back, if that was asked and it does.
    pub(crate) fn verify(&self, units: &[&Unit]) -> Result<Attempt<Option<String>>> {
        let texts = || units.iter().enumerate().map(|(i, unit)| unit.to_verify(i));
        // A chunk costs a new context, so all go in one unless some are expected to fail.
        if !units[0].doomed {
            let whole = self.mlir_opt(&texts().collect::<String>(), &[], units.len())?;
            if whole.failure(Stage::MlirVerify).is_none() {
                let misprints = self.misprints(units, &texts().collect::<String>(), &whole.stdout)?;
                return Ok(match misprints {
                    Ok(misprints) => Attempt::settled(misprints.into_iter().map(Ok), whole.fresh),
                    Err(failure) if units.len() == 1 => Attempt::settled([Ok(Some(failure.message))], whole.fresh),
                    Err(failure) => Attempt::failed(units.len(), failure, vec![], whole.fresh),
                });
            }
        }
        let Attempt { answers, failure, suspects, fresh } = self.each_chunk(texts(), &[])?;
        // Those that passed come round again for their printed form, once the others are out of the way.
        let again =
            units[0].round_trip && !units[0].doomed && answers.iter().any(|answer| matches!(answer, Some(Err(_))));
        let answers = answers
            .into_iter()
            .map(|answer| answer.map(|result| result.map(|_| None)).filter(|result| !again || result.is_err()));
        Ok(Attempt { answers: answers.collect(), failure, suspects, fresh })
    }

    fn misprints(&self, units: &[&Unit], text: &str, printed: &str) -> Result<Result<Vec<Option<String>>, Failure>> {
        if !units[0].round_trip {
            return Ok(Ok(vec![None; units.len()]));
        }
        let generic = |text| self.mlir_opt(text, &[GENERIC], units.len());
        let (before, after) = rayon::join(|| generic(text), || generic(printed));
        let (before, after) = (before?, after?);
        if let Some(failure) = before.failure(Stage::MlirVerify).or(after.failure(Stage::MlirVerify)) {
            return Ok(Err(failure));
        }
        let (before, after) = (operations(&before.stdout), operations(&after.stdout));
        let misprint = |i: usize| {
            let (before, after) = (before.get(i)?.text, after.get(i)?.text);
            let (was, is) = before.lines().zip(after.lines()).find(|(was, is)| was != is && was.contains("\"nvvm."))?;
            Some(format!("before printing: {}\nafter parsing:   {}", was.trim(), is.trim()))
        };
        Ok(Ok((0..units.len()).map(misprint).collect()))
    }

    /// What the verifier has against each text.
    pub fn diagnose(&self, texts: &[String]) -> Result<Vec<Option<Failure>>> {
        let answers = self.chunk_by_chunk(texts, &["--mlir-print-op-on-diagnostic=false"])?;
        Ok(answers.into_iter().map(Result::err).collect())
    }

    pub(crate) fn chunk_by_chunk(&self, chunks: &[String], arguments: &[&str]) -> Result<Vec<Result<String, Failure>>> {
        let attempt = |batch: &[usize]| self.each_chunk(batch.iter().map(|&i| chunks[i].clone()), arguments);
        let answers = self.runner.answer(Work::Light, chunks.iter().map(|_| Some(())), attempt)?;
        Ok(answers.into_iter().map(|answer| answer.result).collect())
    }

    /// A user's chunks in generic form, unverified, so that they can be split into functions.
    /// Their expected diagnostics are disarmed, since the wheel acts on them unasked.
    pub fn normalise(&self, chunks: &[&str]) -> Result<Vec<Result<String, Failure>>> {
        let chunks: Vec<_> = chunks.iter().map(|chunk| chunk.replace("expected-", "expected ") + "\n").collect();
        self.chunk_by_chunk(&chunks, &[GENERIC, UNVERIFIED, "--mlir-print-local-scope"])
    }
}
