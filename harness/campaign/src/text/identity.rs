//! What a failure of text is filed under.
//!
//! The signature is made of what minimising left: the op, the form of the PTX that ptxas points to or else the other
//! instructions, and the flags. A function's name and a tool's wording are never part of it.

use super::{TextCase, TextJudged, instruction_on, op_on, refusal::Refusal};
use crate::{Case, Known, Signature, verdict::Symptom};
use nvconform_isa::{Layer, Stage};
use nvconform_toolchain::pattern;
use std::collections::BTreeSet;

impl TextJudged {
    /// The form of the line of PTX that ptxas refuses, if the failure is that.
    pub(super) fn refused_form(&self) -> Option<String> {
        let fail = self.verdict.failure().filter(|fail| fail.seen == Stage::Ptxas)?;
        Refusal { ptx: self.ptx.as_deref()?, message: &fail.message }.form()
    }
}

impl TextCase {
    fn lines(&self) -> impl Iterator<Item = &str> {
        self.parts().flat_map(|part| part.lines())
    }

    /// The first NVVM op that does more than read a special register.
    fn first_op(&self) -> Option<&str> {
        let used = self.lines().filter(|line| !line.trim_start().starts_with("declare "));
        used.filter_map(op_on).find(|op| !op.contains("read.ptx.sreg"))
    }

    /// Its instructions other than `op`, each with its types. Those that only carry values count where nothing else
    /// is left, and after them the types of its functions and globals.
    fn remains(&self, op: Option<&str>) -> BTreeSet<String> {
        let types = |line: &str| {
            let ty = pattern!(
                r#""[^"]*"|[%@!#][-$.\w]*|\b(?:addrspace\(\d+\)|\d+ ?x ?)?(?:[if]\d+|half|bf16|bfloat|float|double|fp128)?\b"#
            );
            let words = ty.find_iter(line).map(|found| found.as_str().replace(' ', ""));
            words
                .filter(|word| word.starts_with(char::is_alphanumeric))
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect::<Vec<_>>()
        };
        let spell = |name: &str, line: &str| [vec![name.to_string()], types(line)].concat().join(" ");
        let carries = pattern!(
            r"read\.ptx\.sreg|^(llvm\.|func\.)?(load|store|getelementptr|alloca|extractvalue|insertvalue|br|ret|return|mlir\..*)$|^(ld|st|mov)\."
        );
        let instructions = self.lines().filter_map(|line| Some((instruction_on(self.layer, line)?, line)));
        let (carrying, working): (Vec<_>, Vec<_>) =
            instructions.filter(|&(name, _)| Some(name) != op).partition(|(name, _)| carries.is_match(name));
        if op.is_some() || !working.is_empty() {
            return working.into_iter().map(|(name, line)| spell(name, line)).collect();
        }
        let heads = self.lines().filter_map(|line| match line.trim_start() {
            line if line.starts_with('@') => Some(("global", line)),
            line => (line.starts_with("define ") || line.contains(".func")).then_some(("function", line)),
        });
        carrying.into_iter().chain(heads).map(|(name, line)| spell(name, line)).collect()
    }

    /// What the case is filed under once it is minimal. Before that, cases that agree in it will most likely end alike.
    pub(crate) fn signature(&self, judged: &TextJudged) -> Signature {
        let Symptom { kind, stage, rule, .. } = judged.verdict.failure().expect("it fails").symptom.clone();
        let (op, form) = (self.first_op(), judged.refused_form());
        let remains = if form.is_some() { BTreeSet::new() } else { self.remains(op) };
        let flags = self.options.opt.iter().chain(&self.options.llc).map(|flag| flag.to_string().replace(',', ";"));
        let dimensions = [
            ("ptx", Vec::from_iter(form)),
            ("with", Vec::from_iter(remains)),
            ("triple", self.options.triple.iter().map(ToString::to_string).collect()),
            ("flags", flags.collect()),
        ];
        let dimensions = dimensions.iter().filter(|(_, values)| !values.is_empty());
        let dimensions: Vec<_> = dimensions.map(|(name, values)| format!("{name}={}", values.join("+"))).collect();
        let op = op.unwrap_or(if self.layer == Layer::Ptx { "PTX" } else { "plain IR" }).into();
        Signature { kind, stage, op, rule, dimensions: dimensions.join(",") }
    }

    /// The signature of a minimal case, or that of the known finding which stands for it.
    ///
    /// The sweep and the first release file a failure under just an op or a function. Such an entry stands for its own
    /// cases, minimised or `original`, and for a failure of its op: in a form that it lists, or if it lists none, one
    /// that needs no other instruction.
    pub(super) fn known_signature(&self, judged: &TextJudged, original: &TextCase, known: &Known) -> Signature {
        let (narrow, form) = (self.signature(judged), judged.refused_form());
        let is_op_alone =
            self.first_op().is_some() && self.options.is_empty() && self.remains(self.first_op()).is_empty();
        let covers = |broad: &Signature| {
            known.get(&broad.id()).is_some_and(|entry| {
                let is_its_op = broad.op == narrow.op && entry.lists_form(form.as_deref()).unwrap_or(is_op_alone);
                is_its_op || [self, original].iter().any(|&case| entry.owns(&Case::Text(case.clone())))
            })
        };
        let names = [self.first_op(), original.first_op(), Some(&original.op)].into_iter().flatten();
        let mut broad = names.map(|op| Signature { op: op.into(), dimensions: String::new(), ..narrow.clone() });
        broad.find(covers).filter(|_| known.get(&narrow.id()).is_none()).unwrap_or(narrow)
    }
}
