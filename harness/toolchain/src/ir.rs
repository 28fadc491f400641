//! Joins functions into one module of LLVM IR, and splits one into its functions.

use crate::{
    Failure,
    failure::lost,
    joined::{self, Joined},
    pattern,
};
use nvconform_isa::{Layer, Source, Stage, grid_constant_metadata};
use std::collections::{BTreeSet, HashMap};

pub const TRIPLE: &str = "nvptx64-nvidia-cuda";

pub fn join<'a>(sources: impl Iterator<Item = &'a Source> + Clone) -> Joined {
    let whole = sources.clone().any(|source| source.whole);
    joined::join(sources, &if whole { String::new() } else { format!("target triple = \"{TRIPLE}\"\n") }, "")
}

/// The global that a declaration or a definition's first line names.
pub fn symbol(line: &str) -> &str {
    let rest = line.split_once('@').map_or("", |(_, rest)| rest);
    rest.split(['(', ' ', ',', ')', '\n']).next().unwrap_or_default()
}

/// Numbers the sources so that those with one number never declare one symbol in two ways.
pub fn compatible_sets<'a>(sources: impl Iterator<Item = &'a Source>) -> Vec<usize> {
    let mut sets: Vec<HashMap<&str, &str>> = Vec::new();
    let assign = |source: &'a Source| {
        let lines = || source.declarations.iter().map(|line| (symbol(line), line.as_str()));
        let fits = |set: &HashMap<&str, &str>| {
            lines().all(|(symbol, line)| set.get(symbol).is_none_or(|known| *known == line))
        };
        let index = sets.iter().position(fits).unwrap_or(sets.len());
        sets.resize_with(sets.len().max(index + 1), HashMap::new);
        sets[index].extend(lines());
        index
    };
    sources.map(assign).collect()
}

/// The batch's kernels by their index, each standing alone: attribute groups are written out, and metadata is dropped
/// unless it marks parameters.
pub fn split(module: &str) -> HashMap<usize, Source> {
    let groups: HashMap<_, _> = pattern!(r"(?m)^attributes (#\d+) = \{ (.*) \}$")
        .captures_iter(module)
        .map(|found| {
            let (_, [number, attributes]) = found.extract();
            (number, attributes)
        })
        .collect();
    let standalone = |text: &str| {
        let expand = |found: &regex::Captures| groups.get(&found[0]).copied().unwrap_or_default().to_string();
        pattern!(r"#[0-9]+|,? ![a-zA-Z_.]+ ![0-9]+").replace_all(text, expand).into_owned()
    };
    let declared = module.lines().filter(|line| line.starts_with("declare ") || line.starts_with('@'));
    // An intrinsic gets its attributes when it is read, and without them equal declarations are equal lines.
    let declarations: HashMap<_, _> =
        declared.map(|line| (symbol(line), line.split(" #").next().unwrap_or(line))).collect();
    let mut grid_constants = grid_constants(module);
    let kernel = |(index, text): (usize, String)| {
        let used: BTreeSet<_> =
            text.match_indices('@').filter_map(|(at, _)| declarations.get(symbol(&text[at..]))).collect();
        let body = joined::unnumbered(&standalone(&text)) + &grid_constants.remove(&index).unwrap_or_default();
        let declarations = used.into_iter().map(|line| line.to_string()).collect();
        (index, Source { layer: Layer::Llvm, declarations, body, whole: false })
    };
    let function = |text| Some((symbol(text), format!("define {}", &text[..str::find(text, "\n}\n")? + 3])));
    joined::by_kernel(module.split("\ndefine ").skip(1).filter_map(function)).into_iter().map(kernel).collect()
}

/// By kernel, the metadata in which LLVM 21 says which parameters are `grid_constant`.
fn grid_constants(module: &str) -> HashMap<usize, String> {
    let lists: HashMap<_, _> = pattern!(r"(?m)^(!\d+) = !\{(i32 \d+(?:, i32 \d+)*)\}$")
        .captures_iter(module)
        .map(|found| found.extract().1.into())
        .collect();
    let annotation = |found: regex::Captures| {
        Some((*joined::named_in(&found[1]).first()?, grid_constant_metadata(lists.get::<str>(&found[2]).copied()?)))
    };
    pattern!(r#"(?m)^!\d+ = !\{ptr @(\w+), !"grid_constant", (!\d+)\}$"#)
        .captures_iter(module)
        .filter_map(annotation)
        .collect()
}

/// What a translator made of each of a batch's `count` kernels.
pub fn translated(module: &str, count: usize) -> impl Iterator<Item = Result<Source, Failure>> + use<> {
    let mut kernels = split(module);
    (0..count).map(move |index| kernels.remove(&index).ok_or_else(|| lost(Stage::Translate)))
}

/// LLVM's comment on an immediate, as in `/* red_op=min */ i32 1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Annotation {
    pub key: String,
    pub name: String,
    pub value: usize,
}

pub fn annotations(text: &str) -> Vec<Annotation> {
    let read = |rest: &str| {
        let ((key, name), argument) =
            rest.split_once(" */ ").and_then(|(comment, rest)| Some((comment.split_once('=')?, rest)))?;
        Some(Annotation {
            key: key.into(),
            name: name.into(),
            value: argument.split([' ', ',', ')']).nth(1)?.parse().ok()?,
        })
    };
    text.split("/* ").skip(1).filter_map(read).collect()
}

/// The annotations of each of a batch's `count` kernels.
pub fn annotations_by_kernel(module: &str, count: usize) -> Vec<Vec<Annotation>> {
    let mut all = vec![Vec::new(); count];
    for function in module.split("\ndefine ").skip(1) {
        if let Some(own) = joined::named_in(symbol(function)).first().and_then(|&index| all.get_mut(index)) {
            own.extend(annotations(function));
        }
    }
    all
}
