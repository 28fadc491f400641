//! What `check` has found, as text.

use crate::summary::{close, lists, say};
use nvconform_campaign::{
    Checked, CheckedFile, Divergence, Extent, Remark, Verdict,
    results::{Depth, Results},
};
use nvconform_isa::Stage;
use std::{cmp::Reverse, collections::BTreeMap, path::Path};

const MOST_REASONS: usize = 8;

pub fn print_remarks(remarks: &[Remark]) {
    remarks.iter().for_each(|remark| say!("  {}", remark.sentence));
}

fn verdict_with_extent(Checked { verdict, extent, .. }: &Checked) -> String {
    match (verdict, extent) {
        (Verdict::Pass(Stage::Emulator), Some(extent)) => format!("pass, {extent}"),
        (Verdict::Pass(_), Some(extent)) => format!("{verdict}; {extent}"),
        _ => verdict.to_string(),
    }
}

/// With at most so many lines of what a tool said against it.
pub fn print_function(checked: &Checked, lines: usize) {
    say!("  {} ({}): {}", checked.function, checked.configuration, verdict_with_extent(checked));
    let message = checked.verdict.failure().map_or("", |fail| &fail.message);
    message.lines().take(lines).for_each(|line| say!("      {line}"));
}

fn print_file(file: &CheckedFile, out: &Path) {
    say!("{} on {}", file.path.display(), file.toolchain);
    print_remarks(&file.remarks);
    for function in &file.functions {
        print_function(function, 8);
        if function.verdict.failure().is_some() && file.compiles.len() > 1 {
            say!("      Its stages: {}", out.join(&function.stages.folder).display());
        }
    }
    match &file.compiles[..] {
        [] => {}
        [only] => say!("  Stages: {}", out.join(&only.folder).display()),
        all => say!("  Stages of {} compiles: {}", all.len(), out.join(file.folder()).display()),
    }
    say!("");
}

fn print_divergences(divergences: &[Divergence], out: &Path) {
    match divergences.len() {
        0 => say!("No function's verdict or PTX differs between the toolchains."),
        count => say!("Differences between the toolchains ({count}):"),
    }
    for Divergence { path, function, in_verdict, in_ptx, sides } in divergences {
        let what = match (in_verdict, in_ptx) {
            (true, true) => "the verdict and the PTX differ",
            (true, false) => "the verdict differs",
            (false, _) => "the PTX differs",
        };
        say!("  {}: {function}: {what}", path.display());
        for (toolchain, checked) in sides {
            let Some(checked) = checked else {
                say!("    {toolchain}: no verdict");
                continue;
            };
            say!("    {toolchain} ({}): {}", checked.configuration, verdict_with_extent(checked));
            say!("      {}", out.join(checked.stages.place()).display());
        }
    }
    say!("");
}

fn print_totals(functions: &[&Checked], results: &Results) {
    let count = |depth| functions.iter().filter(|own| own.depth().is_some_and(|(own, _)| own == depth)).count();
    let [executed, requests, compiled] = [Depth::Executed, Depth::Requests, Depth::Compiled].map(count);
    let only_requests =
        if requests == 0 { String::new() } else { format!(", {requests} of them only as far as their requests") };
    say!(
        "{} of {} judged: {} executed in the emulator{only_requests}, and {compiled} only compiled.",
        results.judged(),
        functions.len(),
        executed + requests
    );
}

/// Each function's own line has its reason, so a few of them need no summary.
fn print_reasons(functions: &[&Checked]) {
    let mut counts = BTreeMap::<&str, usize>::new();
    for function in functions {
        if let Some(Extent::Compiled(reason)) = &function.extent {
            *counts.entry(reason).or_default() += 1;
        }
    }
    if counts.is_empty() || functions.len() <= MOST_REASONS {
        return;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    say!("The commonest reasons for not executing:");
    counts.iter().take(MOST_REASONS).for_each(|(reason, count)| say!("{count:>6}  {reason}"));
    if counts.len() > MOST_REASONS {
        say!("results.json has {} more.", counts.len() - MOST_REASONS);
    }
}

pub fn print(checked: &[CheckedFile], results: &Results, out: &Path) {
    checked.iter().for_each(|file| print_file(file, out));
    Divergence::all(checked).iter().for_each(|divergences| print_divergences(divergences, out));
    lists(results, out);
    let functions: Vec<_> = checked.iter().flat_map(|file| &file.functions).collect();
    print_totals(&functions, results);
    print_reasons(&functions);
    close(results, out);
}
