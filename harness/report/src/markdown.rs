//! Markdown: a summary for CI, and an issue for each finding.

use crate::{Cause, Headline, index::gaps, page::number};
use nvconform_campaign::{Kind, results::Results};
use std::fmt::Write;

const MOST_LISTED: usize = 20;

/// Text that stays text, on one line.
fn plain(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '&' | '|' | '#' | '~' | '!' | '@' | '$' | '_' => format!("\\{c}"),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    text.chars().map(escape).collect()
}

/// A code block that its text cannot close.
fn block(language: &str, text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).fold(2, usize::max) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

pub fn summary(results: &Results, headline: &Headline) -> String {
    let tools: Vec<_> = results.scope.toolchains.iter().map(|tool| plain(&tool.name)).collect();
    let known = Cause::all(results.findings.iter().filter(|finding| finding.known), false).len();
    let new = headline.new.len() + headline.regressions.len();
    let mut text = format!("## nvconform: {new} new, {} fixed, {known} known\n\n", headline.fixed.len());
    _ = writeln!(
        text,
        "{} cases judged and {} executions, on {}.",
        number(results.judged()),
        number(results.totals.executions),
        tools.join(", ")
    );
    let new = headline.new.iter().map(|cause| {
        format!("`{}` {} ({})", cause.first().id, plain(&cause.first().title), plain(&cause.toolchains()))
    });
    let fixed = headline
        .fixed
        .iter()
        .map(|(id, (title, toolchains))| format!("{} {} ({})", plain(id), plain(title), plain(&toolchains.join(", "))));
    let lists: [(_, Vec<_>); 3] = [
        ("New", new.chain(headline.refusals().map(|refusal| plain(&refusal))).collect()),
        ("Fixed", fixed.collect()),
        ("Not tested", gaps(results, headline).iter().map(|gap| plain(gap)).collect()),
    ];
    for (heading, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
        _ = writeln!(text, "\n**{heading}**\n");
        items.iter().take(MOST_LISTED).for_each(|item| _ = writeln!(text, "- {item}"));
        if items.len() > MOST_LISTED {
            _ = writeln!(text, "- and {} more", items.len() - MOST_LISTED);
        }
    }
    text
}

pub fn issue(cause: &Cause, results: &Results, source: Option<(&str, &str)>) -> String {
    let (finding, evidence) = (cause.first(), &cause.first().evidence);
    let line = |text: &Option<String>, line: Option<u32>| {
        Some(text.as_ref()?.lines().nth(line?.checked_sub(1)? as usize)?.trim().to_string())
    };
    let mut text = format!("# {}\n\n", plain(&finding.title));
    finding.reason.iter().for_each(|reason| _ = writeln!(text, "{}\n", plain(reason)));
    source.iter().for_each(|(language, source)| _ = writeln!(text, "## Reproducer\n\n{}", block(language, source)));

    let expected = match finding.signature.kind {
        Kind::Crash => "The tool compiles it, or prints an error.",
        Kind::VerifierHole => "The verifier refuses it.",
        Kind::OverStrict => "It compiles: the ISA has this form on this target, and ptxas assembles it.",
        Kind::InvalidPtx => "LLVM refuses it, or emits PTX that ptxas assembles.",
        Kind::WrongCode => "The output means what the input does.",
        Kind::HardwareMismatch => "The GPU leaves the bytes that `repro.cpp` expects.",
    };
    _ = writeln!(text, "## Expected\n\n{expected}\n");
    let under_test =
        evidence.reference.iter().flat_map(|reference| reference.lines()).find(|line| line.ends_with("// under test"));
    under_test.iter().for_each(|line| {
        _ = writeln!(text, "In PTX the op is:\n\n{}", block("", line.trim().trim_end_matches("// under test")))
    });
    _ = writeln!(text, "## Actual\n\n{}", block("", &evidence.message));
    line(&evidence.ptx, evidence.lines.ptx)
        .iter()
        .for_each(|line| _ = writeln!(text, "That line of the emitted PTX is:\n\n{}", block("", line)));

    _ = writeln!(text, "## Versions\n");
    for tool in
        results.scope.toolchains.iter().filter(|tool| cause.shown.iter().any(|shown| shown.toolchain == tool.name))
    {
        _ = writeln!(text, "- LLVM {}", plain(&tool.version));
    }
    _ = writeln!(text, "- ptxas {}", plain(&results.scope.ptxas));
    evidence.hardware.iter().for_each(|hardware| {
        _ = writeln!(text, "- {}, driver {}", plain(&hardware.gpu.name), plain(&hardware.gpu.driver))
    });
    text
}
