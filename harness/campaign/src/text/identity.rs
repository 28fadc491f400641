//! What a failure of text is filed under.
//!
//! The signature is made of what minimising left: the op, the form of the PTX that ptxas points to or else the other
//! instructions, and the flags. A function's name and a tool's wording are never part of it.

use super::{TextCase, TextJudged, instruction_on, op_on};
use crate::{Case, Known, Signature, verdict::Symptom};
use nvconform_isa::{Layer, Stage};
use nvconform_toolchain::pattern;
use std::collections::BTreeSet;

/// The op whose PTX is the user's own.
const INLINE_PTX: &str = "nvvm.inline_ptx";

/// The line of PTX that ptxas refuses first, without its names and operands.
#[derive(Clone, PartialEq, Eq)]
pub struct RefusedLine {
    /// An opcode with its qualifiers, or directives.
    form: String,
    is_inline: bool,
}

impl TextJudged {
    pub(super) fn refused_line(&self) -> Option<RefusedLine> {
        let fail = self.verdict.failure().filter(|fail| fail.seen == Stage::Ptxas)?;
        let number: usize =
            pattern!(r"\bline (\d+)[:;] *(?:error|fatal|[^ w])").captures(&fail.message)?[1].parse().ok()?;
        let lines: Vec<_> = self.ptx.as_deref()?.lines().take(number).collect();
        let code = lines.last()?.split("//").next()?.trim_start_matches([' ', '\t', '{']);
        let mut words = code.split([' ', '\t', ';', '(', ')', ',']).filter(|word| !word.is_empty());
        let form = match code.starts_with('.') {
            true => words.filter(|word| word.starts_with('.')).collect(),
            false => words.find(|word| !word.starts_with('@'))?.to_string(),
        };
        let marker =
            lines.iter().rfind(|line| line.contains("// begin inline asm") || line.contains("// end inline asm"));
        let is_inline = marker.is_some_and(|line| line.contains("begin"));
        // Outside a body or a directive, the first word is the name of a function that is declared or called.
        let is_opcode =
            code.starts_with('.') || is_inline || lines.last()?.starts_with('\t') && code.contains([' ', '\t', ';']);
        Some(RefusedLine { form: if is_opcode { form } else { "name".into() }, is_inline })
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

    /// The signature of a minimal case. `original` is what it was minimised from.
    pub(super) fn signature(&self, judged: &TextJudged, original: &TextCase, known: &Known) -> Signature {
        let Symptom { kind, stage, rule, .. } = judged.verdict.failure().expect("it fails").symptom.clone();
        let refused = judged.refused_line();
        let is_own_text = refused.as_ref().is_some_and(|line| line.is_inline && !judged.unit.lower);
        let op = self.first_op().filter(|_| !is_own_text);
        let remains = if refused.is_some() { BTreeSet::new() } else { self.remains(op) };
        let flags = self.options.opt.iter().chain(&self.options.llc).map(|flag| flag.to_string().replace(',', ";"));
        let dimensions = [
            ("ptx", refused.iter().map(|line| line.form.clone()).collect()),
            ("with", Vec::from_iter(remains.clone())),
            ("triple", self.options.triple.iter().map(ToString::to_string).collect()),
            ("flags", flags.collect()),
        ];
        let dimensions = dimensions.iter().filter(|(_, values)| !values.is_empty());
        let dimensions: Vec<_> = dimensions.map(|(name, values)| format!("{name}={}", values.join("+"))).collect();
        let without_op = match self.layer {
            _ if is_own_text => "inline assembly",
            Layer::Ptx => "PTX",
            _ => "plain IR",
        };
        let narrow =
            Signature { kind, stage, op: op.unwrap_or(without_op).into(), rule, dimensions: dimensions.join(",") };

        // Lists have entries from the sweep and from the first release, which name only an op or a function. Such an
        // entry stands for its own cases, and for failures that are its op's alone, in one of its forms.
        let broad = |op: &str| Signature { op: op.into(), dimensions: String::new(), ..narrow.clone() };
        let is_op_alone = op.is_some_and(|op| op != INLINE_PTX) && remains.is_empty();
        let covers = |signature: &Signature| {
            known.get(&signature.id()).is_some_and(|entry| {
                let is_its_form = refused.as_ref().is_none_or(|line| entry.has_form(&line.form));
                let is_its_op = is_op_alone && op == Some(&signature.op) && is_its_form;
                is_its_op || [self, original].iter().any(|&case| entry.owns(&Case::Text(case.clone())))
            })
        };
        let earlier = [op, original.first_op(), Some(&original.op)].into_iter().flatten().map(broad).find(covers);
        earlier.filter(|_| known.get(&narrow.id()).is_none()).unwrap_or(narrow)
    }
}
