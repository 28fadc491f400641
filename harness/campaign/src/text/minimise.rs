//! Shrinks a failing function by dropping lines.

use super::{Expectation, TextCase, TextJudged, op_on};
use crate::{Bench, Signature, results::Finding};
use anyhow::Result;
use std::collections::BTreeSet;

/// Minimising compiles the function up to twice for each of its ops, so a longer one is left as it is.
const MOST_OPS: usize = 256;

/// Candidates that are judged side by side.
const AT_ONCE: usize = 8;

/// A part of a case, and a line in it.
type Line = (usize, usize);

impl TextCase {
    /// The body, and then the declarations, among which are the functions that it calls.
    fn parts(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.body).chain(&self.declarations)
    }

    /// The lines that use an NVVM op or intrinsic, each with its name.
    fn ops(&self) -> impl Iterator<Item = (Line, &str)> {
        let lines = self
            .parts()
            .enumerate()
            .flat_map(|(i, part)| part.lines().enumerate().map(move |(j, line)| ((i, j), line)));
        lines
            .filter(|(_, line)| !line.trim_start().starts_with("declare "))
            .filter_map(|(at, line)| Some((at, op_on(line)?)))
    }

    fn without(&self, gone: impl Fn(Line) -> bool) -> TextCase {
        let mut parts = self.parts().enumerate().map(|(i, part)| {
            part.split_inclusive('\n').enumerate().filter(|&(j, _)| !gone((i, j))).map(|(_, line)| line).collect()
        });
        TextCase { body: parts.next().unwrap_or_default(), declarations: parts.collect(), ..self.clone() }
    }
}

impl Bench<'_> {
    /// Drops the NVVM ops that the failure does not need, and blames the first that is left.
    pub(crate) fn minimise_text(&self, case: TextCase, judged: TextJudged) -> Result<Finding> {
        let symptom = judged.verdict.failure().expect("only failures are minimised").symptom.clone();
        let first_failing = |candidates: Vec<TextCase>| -> Result<_> {
            let answers = self.judge_texts(&candidates)?;
            let same = |judged: &TextJudged| judged.verdict.failure().is_some_and(|fail| fail.symptom == symptom);
            Ok(candidates.into_iter().zip(answers).find(|(_, judged)| same(judged)))
        };
        let ops: Vec<_> = case.ops().map(|(at, _)| at).collect();
        // An expected error may belong to any of the ops, so none can go.
        let ops =
            if case.expect == Expectation::Nothing && (2..=MOST_OPS).contains(&ops.len()) { &ops[..] } else { &[] };

        // Keeping one op is the usual answer, and the best.
        let alone = |&kept: &Line| case.without(|line| line != kept && ops.contains(&line));
        let mut tries = ops.chunks(AT_ONCE).map(|some| first_failing(some.iter().map(alone).collect()));
        let mut smallest = tries.find_map(Result::transpose).transpose()?;
        if smallest.is_none() {
            // From the end, so that a result's uses go before its definition.
            let mut gone = BTreeSet::new();
            for &op in ops.iter().rev() {
                if let Some(smaller) = first_failing(vec![case.without(|line| line == op || gone.contains(&line))])? {
                    gone.insert(op);
                    smallest = Some(smaller);
                }
            }
        }
        let (case, judged) = smallest.unwrap_or((case, judged));
        let op = case.ops().map(|(_, op)| op).find(|op| !op.contains("read.ptx.sreg")).unwrap_or(&case.op).to_string();
        let signature = Signature {
            kind: symptom.kind,
            stage: symptom.stage,
            op: op.clone(),
            rule: symptom.rule,
            dimensions: String::new(),
        };
        self.describe_text(signature, &TextCase { op, ..case }, &judged)
    }
}
