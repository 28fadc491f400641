//! Shrinks a failing function by dropping options and lines.

use super::{Expectation, TextCase, TextJudged, instruction_on};
use crate::{Bench, Known, results::Finding};
use anyhow::Result;
use nvconform_isa::Stage;
use nvconform_toolchain::{Options, pattern};

/// Each try compiles the function, so a case that is still shrinking after so many is left as it is.
const MOST_TRIES: usize = 256;

/// A part of a case, and a line in it.
type Line = (usize, usize);

impl TextCase {
    /// The body, and then the declarations, among which are the functions that it calls.
    pub(super) fn parts(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.body).chain(&self.declarations)
    }

    /// The instructions that may go: all but those that end a block, open a region or make a value that is used.
    fn removable(&self) -> Vec<Line> {
        let ends_block = pattern!(r"^(\w+\.)?(ret|return|br|cond_br|switch|unreachable)$");
        let mut found = Vec::new();
        for (i, part) in self.parts().enumerate() {
            for (j, line) in part.lines().enumerate() {
                let is_plain = instruction_on(self.layer, line).is_some_and(|name| !ends_block.is_match(name));
                found.extend((is_plain && !line.ends_with(['{', '['])).then_some((i, j)));
            }
        }
        found
    }

    fn without(&self, gone: &[Line]) -> TextCase {
        let mut parts = self.parts().enumerate().map(|(i, part)| {
            part.split_inclusive('\n')
                .enumerate()
                .filter(|&(j, _)| !gone.contains(&(i, j)))
                .map(|(_, line)| line)
                .collect()
        });
        TextCase { body: parts.next().unwrap_or_default(), declarations: parts.collect(), ..self.clone() }
    }

    /// Whether one of these lines makes a value that another line uses. No tool is needed to know that this fails.
    fn would_miss(&self, gone: &[Line]) -> bool {
        self.parts().enumerate().any(|(i, part)| {
            let lines = || part.lines().enumerate().map(|(j, line)| (gone.contains(&(i, j)), line));
            let made =
                lines().filter(|&(is_gone, _)| is_gone).filter_map(|(_, line)| line.trim_start().split_once(" = "));
            let made: Vec<_> = made.map(|(value, _)| value).collect();
            let mut used =
                lines().filter(|&(is_gone, _)| !is_gone).flat_map(|(_, line)| pattern!(r"%[-$.\w]+").find_iter(line));
            used.any(|value| made.contains(&value.as_str()))
        })
    }

    /// The same with one of its options less, in each possible way, and first with none.
    pub(super) fn with_fewer_options(&self) -> Vec<TextCase> {
        let Options { triple, opt, llc } = &self.options;
        let less = |flags: &[_], i| [&flags[..i], &flags[i + 1..]].concat();
        let mut all = vec![Options::default()];
        all.extend(triple.is_some().then(|| Options { triple: None, ..self.options.clone() }));
        all.extend((0..opt.len()).map(|i| Options { opt: less(opt, i), ..self.options.clone() }));
        all.extend((0..llc.len()).map(|i| Options { llc: less(llc, i), ..self.options.clone() }));
        all.dedup();
        all.into_iter()
            .filter(|options| *options != self.options)
            .map(|options| TextCase { options, ..self.clone() })
            .collect()
    }
}

struct Shrinking<'a> {
    bench: Bench<'a>,
    case: TextCase,
    judged: TextJudged,
    tries: usize,
}

impl Shrinking<'_> {
    /// Goes on with the candidate if it fails in the same way.
    fn take(&mut self, candidate: TextCase) -> Result<bool> {
        self.tries += 1;
        let may_be_misprint = self.judged.verdict.failure().is_some_and(|fail| fail.seen == Stage::MlirVerify);
        let judged = self.bench.judge_text(&candidate, may_be_misprint)?;
        let way = |own: &TextJudged| (own.verdict.failure().map(|fail| fail.symptom.clone()), own.refused_form());
        let is_alike = way(&judged) == way(&self.judged);
        if is_alike {
            (self.case, self.judged) = (candidate, judged);
        }
        Ok(is_alike)
    }

    fn drop_options(&mut self) -> Result<()> {
        for candidate in self.case.with_fewer_options() {
            if self.take(candidate)? {
                return self.drop_options();
            }
        }
        Ok(())
    }

    /// In runs that get shorter, and from the end, so that a value's uses go before its definition.
    fn drop_lines(&mut self) -> Result<()> {
        let mut length = self.case.removable().len();
        while length > 0 {
            // Dropping lines renumbers only those after them, which have had their turn.
            for run in self.case.removable().rchunks(length) {
                if self.tries < MOST_TRIES && !self.case.would_miss(run) {
                    self.take(self.case.without(run))?;
                }
            }
            length = length.min(self.case.removable().len().max(2)) / 2;
        }
        Ok(())
    }
}

impl Bench<'_> {
    /// Drops what the failure does not need, and files it under what is left.
    pub(crate) fn minimise_text(&self, original: TextCase, judged: TextJudged, known: &Known) -> Result<Finding> {
        if judged.verdict.failure().is_some_and(|fail| fail.seen == Stage::Emulator) {
            return self.minimise_miscompile(original, judged, known);
        }
        let mut shrinking = Shrinking { bench: *self, case: original.clone(), judged, tries: 0 };
        shrinking.drop_options()?;
        // An expected error may belong to any of the lines, so none can go.
        if original.expect == Expectation::Nothing {
            shrinking.drop_lines()?;
        }
        let Shrinking { case, judged, .. } = shrinking;
        let signature = case.known_signature(&judged, &original, known);
        self.describe_text(signature.clone(), &TextCase { op: signature.op, ..case }, &judged)
    }
}
