//! The counts behind the matrix, as a script: a page that is opened from disk may not fetch a JSON file.

use nvconform_campaign::{
    Standing,
    results::{Count, Results},
};
use nvconform_isa::{Named, Stage};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

pub fn data(results: &Results) -> String {
    let toolchains: Vec<_> =
        results.forms.iter().map(|form| &form.toolchain).collect::<BTreeSet<_>>().into_iter().collect();
    let targets: Vec<_> = results
        .forms
        .iter()
        .flat_map(|form| &form.counts)
        .map(|count| count.0)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    // Five numbers for each count: toolchain, target, verdict, stage (or -1) and cases.
    let mut families = BTreeMap::<&str, BTreeMap<&str, Vec<i64>>>::new();
    for form in &results.forms {
        let toolchain = toolchains.partition_point(|name| **name < form.toolchain) as i64;
        let numbers = |&Count(target, standing, stage, cases): &Count| {
            [
                toolchain,
                targets.partition_point(|other| *other < target) as i64,
                standing as i64,
                stage.map_or(-1, |stage| stage as i64),
                cases as i64,
            ]
        };
        families
            .entry(&form.family)
            .or_default()
            .entry(&form.form)
            .or_default()
            .extend(form.counts.iter().flat_map(numbers));
    }
    // Lists and not objects, since a name such as `__proto__` is no harmless key.
    let families: Vec<_> =
        families.into_iter().map(|(family, forms)| (family, forms.into_iter().collect::<Vec<_>>())).collect();
    // The forms of a family share one generator, but the functions of a user's file have nothing in common. So a
    // file's cell shows the least evidence among them.
    let shows_least = results.forms.iter().any(|form| !form.extents.is_empty());
    let data = json!({ "showsLeast": shows_least, "toolchains": toolchains, "targets": targets, "verdicts": Standing::ALL, "stages": Stage::ALL, "families": families });
    format!("globalThis.MATRIX = {data};\n")
}
