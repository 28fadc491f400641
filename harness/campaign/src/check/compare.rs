//! The functions whose verdict or PTX differs between toolchains.

use super::{Checked, CheckedFile};
use crate::judge::stable_hash;
use nvconform_toolchain::pattern;
use rayon::prelude::*;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
};

/// One function, as one `RUN:` line or target asks for it, on which the toolchains differ.
pub struct Divergence<'a> {
    pub path: &'a Path,
    pub function: &'a str,
    pub in_verdict: bool,
    pub in_ptx: bool,
    /// By toolchain. `None` where it did not find the function, as in a file that it cannot read.
    pub sides: Vec<(&'a str, Option<&'a Checked>)>,
}

/// A function's PTX without what changes when nothing real does: comments, spacing, source lines, labels that nothing
/// names, and the numbers of registers and labels, which become those of their first use.
fn canonical(function: &str) -> String {
    let keep_strings =
        |found: &regex::Captures| if found[0].starts_with('"') { found[0].into() } else { String::from(" ") };
    let text = pattern!(r#""[^"\n]*"|//.*|(?s:/\*.*?\*/)|\.loc\s.*"#).replace_all(function, keep_strings);
    let declaration = pattern!(r"\.reg\s+(\.\w+)\s+(%[A-Za-z_]+)<\d+>\s*;");
    let types: HashMap<_, _> =
        declaration.captures_iter(&text).map(|found| found.extract().1).map(|[of, prefix]| (prefix, of)).collect();
    let body = declaration.replace_all(&text, "");
    let tokens: Vec<_> = pattern!(r"[%$.\w]+(?:::[.\w]+)*|\S").find_iter(&body).map(|own| own.as_str()).collect();
    let defines_label = |at: usize| tokens.get(at + 1) == Some(&":");
    let (defined, used): (Vec<_>, Vec<_>) = (0..tokens.len()).partition(|&at| defines_label(at));
    let [labels, used] = [defined, used].map(|own| own.into_iter().map(|at| tokens[at]).collect::<HashSet<_>>());

    let (mut numbers, mut canonical) = (HashMap::new(), String::new());
    for &token in tokens.iter().filter(|&&own| own != ":" && used.contains(own)) {
        let kind = match token.trim_end_matches(|c: char| c.is_ascii_digit()) {
            _ if labels.contains(token) => Some("label"),
            // The back end numbers a function's stack by the function's place in the module.
            "__local_depot" => Some("stack"),
            prefix => types.get(prefix).copied(),
        };
        let next = numbers.len();
        canonical +=
            &kind.map_or_else(|| token.into(), |kind| format!("{kind}#{}", numbers.entry(token).or_insert(next)));
        canonical.push(' ');
    }
    canonical
}

/// The hash of each function's PTX, by its compile's folder and its name.
fn fingerprints<'a>(files: &[&'a CheckedFile]) -> HashMap<(&'a Path, &'a str), u64> {
    let mut all = HashMap::new();
    for stages in files.iter().flat_map(|file| &file.compiles) {
        let module = nvconform_ptx::Module::parse(stages.ptx().unwrap_or_default());
        all.extend(module.functions().map(|own| ((&*stages.folder, own.name()), stable_hash(&canonical(own.text)))));
    }
    all
}

fn varies<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values.next().is_some_and(|first| values.any(|own| own != first))
}

/// `files` are one file on each toolchain.
fn in_file<'a>(files: &[&'a CheckedFile]) -> Vec<Divergence<'a>> {
    let (fingerprints, mut functions) = (fingerprints(files), BTreeMap::new());
    for (side, file) in files.iter().enumerate() {
        for own in &file.functions {
            let key = (own.part, own.function.as_str(), &own.asked);
            functions.entry(key).or_insert_with(|| vec![None; files.len()])[side] = Some(own);
        }
    }
    let compare = |((_, function, _), found): ((_, &'a str, _), Vec<Option<&'a Checked>>)| {
        // Two lines that come to the same configuration on one toolchain are judged once there, which is no difference.
        let counts = |(file, own): &(&&CheckedFile, Option<&Checked>)| {
            own.is_some() || file.functions.iter().all(|other| other.function != function)
        };
        let sides: Vec<_> =
            files.iter().zip(found).filter(counts).map(|(file, own)| (file.toolchain.as_str(), own)).collect();
        // A tool's wording is no part of a verdict.
        let verdicts = sides.iter().map(|(_, own)| {
            own.map(|own| {
                (own.verdict.standing(), own.verdict.stage(), own.verdict.failure().map(|fail| &fail.symptom))
            })
        });
        let ptx = sides.iter().filter_map(|&(_, own)| fingerprints.get(&(&*own?.stages.folder, function)));
        let (in_verdict, in_ptx) = (varies(verdicts), varies(ptx));
        (in_verdict || in_ptx).then(|| Divergence { path: &files[0].path, function, in_verdict, in_ptx, sides })
    };
    functions.into_iter().filter_map(compare).collect()
}

impl Divergence<'_> {
    /// Those in verdict come first. `None` if there is only one toolchain.
    pub fn all(checked: &[CheckedFile]) -> Option<Vec<Divergence<'_>>> {
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        checked.iter().for_each(|file| by_path.entry(&file.path).or_default().push(file));
        by_path.retain(|_, files| files.len() > 1);
        let mut all: Vec<_> = by_path.par_iter().flat_map_iter(|(_, files)| in_file(files)).collect();
        all.sort_by_key(|own| !own.in_verdict);
        (!by_path.is_empty()).then_some(all)
    }
}

#[test]
fn only_real_changes_to_ptx_count() {
    let old = ".func f() { .reg .b32 %r<4>; // two\n$L__BB0_1: mov.u32 %r1, %envreg1;\n\
               ld.shared::cta.b32 %r3, [%r1]; sub.s32 %r2, %r1, %r3; bra $L__BB0_1; }";
    let alike =
        [("%r<4>", "%r<9>"), ("%r1", "%r8"), ("BB0_1", "BB7_2"), ("// two", "/* 2 */"), ("bra", "$L__tmp: bra")];
    for (from, to) in alike {
        assert_eq!(canonical(old), canonical(&old.replace(from, to)), "{to}");
    }
    for (from, to) in [("%r1, %r3;", "%r3, %r1;"), ("envreg1", "envreg2"), ("::cta", "::cluster"), ("sub", "add")] {
        assert_ne!(canonical(old), canonical(&old.replace(from, to)), "{to}");
    }
}
