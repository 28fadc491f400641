//! Kernels in one text, each under a numbered name.

use crate::pattern;
use nvconform_isa::{DEVICE_FUNCTION, KERNEL, Source};
use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

/// The name of a batch's `index`th kernel.
pub fn name(index: usize) -> String {
    format!("{KERNEL}{index}")
}

/// The kernels that a text names.
pub fn named_in(text: &str) -> Vec<usize> {
    pattern!(r"\bkernel(\d+)").captures_iter(text).filter_map(|found| found[1].parse().ok()).collect()
}

/// A generated kernel's text with its number in its own name, in those of its device functions, and in its metadata.
pub fn numbered(body: &str, index: usize) -> String {
    let (name, own_name) = (name(index), pattern!(r"(?-u:\b)kernel(?-u:\b)"));
    let metadata = |node: usize, kernel: &str| format!("!{{!{node}}}\n!{node} = !{{ptr @{kernel},");
    own_name
        .replace(body, &name)
        .replace(DEVICE_FUNCTION, &DEVICE_FUNCTION.replacen(KERNEL, &name, 1))
        .replace(&metadata(0, KERNEL), &metadata(index, &name))
}

/// From the name and the text of each function in a tool's output, the text of each kernel with its device functions.
/// A kernel whose own function is missing has no entry.
pub fn by_kernel<'a, T: AsRef<str>>(functions: impl IntoIterator<Item = (&'a str, T)>) -> HashMap<usize, String> {
    let (mut texts, mut present) = (HashMap::<_, String>::new(), BTreeSet::new());
    for (symbol, text) in functions {
        let Some(&index) = named_in(symbol).first() else { continue };
        texts.entry(index).or_default().push_str(text.as_ref());
        present.extend((symbol == name(index)).then_some(index));
    }
    texts.retain(|index, _| present.contains(index));
    texts
}

/// Takes the batch's numbers out of names again.
pub fn unnumbered(text: &str) -> String {
    pattern!(r"(?-u:\b)kernel[0-9]+").replace_all(text, KERNEL).into_owned()
}

/// A batch's text, and the lines that each kernel has in it.
#[derive(Default)]
pub struct Joined {
    pub text: String,
    lines: usize,
    kernels: Vec<Range<usize>>,
}

impl Joined {
    pub fn shared(&mut self, text: &str) {
        self.text.push_str(text);
        self.lines += text.bytes().filter(|&byte| byte == b'\n').count();
    }

    pub fn kernel(&mut self, text: &str) {
        let start = self.lines + 1;
        self.shared(text);
        self.kernels.push(start..self.lines + 1);
    }

    /// The kernel that has a line, counted from 1, and the line's number in it.
    pub fn locate(&self, line: usize) -> Option<(usize, usize)> {
        let index = self.kernels.partition_point(|lines| lines.end <= line);
        self.kernels.get(index).filter(|lines| lines.contains(&line)).map(|lines| (index, line + 1 - lines.start))
    }

    /// The kernels that diagnostics point into, by name or as `input.EXTENSION:LINE`.
    pub fn suspects(&self, message: &str) -> Vec<usize> {
        let lines = pattern!(r"input\.\w+:(\d+)").captures_iter(message).filter_map(|found| found[1].parse().ok());
        lines.filter_map(|line| Some(self.locate(line)?.0)).chain(named_in(message)).collect()
    }
}

/// One module with all the functions, each under its name in the batch.
pub fn join<'a>(sources: impl Iterator<Item = &'a Source> + Clone, before: &str, after: &str) -> Joined {
    let mut joined = Joined::default();
    joined.shared(before);
    // In their order, since IR must name its target first.
    let mut seen = BTreeSet::new();
    let declarations = sources.clone().flat_map(|source| &source.declarations).filter(|line| seen.insert(*line));
    declarations.for_each(|line| joined.shared(&format!("{line}\n")));
    for (i, source) in sources.enumerate() {
        joined.kernel(&if source.whole { source.body.clone() } else { numbered(&source.body, i) });
    }
    joined.shared(after);
    joined
}
