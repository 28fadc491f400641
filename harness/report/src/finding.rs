//! A finding's own page.

use crate::{
    Cause,
    page::{frame, number},
};
use maud::{Markup, html};
use nvconform_campaign::results::Picture;

pub fn page(cause: &Cause, files: &[(String, String)]) -> Markup {
    let (finding, evidence) = (cause.first(), &cause.first().evidence);
    let language = evidence.language();
    let body = html! {
        header {
            nav { a href="../../index.html" { "← All findings" } }
            h1 { (finding.title) }
            p.meta { (finding.id) " · " (finding.signature.kind) " · blamed on " (finding.signature.stage) " · " (cause.status()) }
        }
        @if let Some(reason) = &finding.reason { p.reason { (reason) } }
        dl {
            dt { "Toolchains" }
            dd { @for shown in &cause.shown { div { (shown.toolchain) ": " (number(shown.count)) " failing cases" } } }
            @if let Some(kernel) = &evidence.kernel { dt { "Minimal case" } dd { (id(kernel, evidence.neighbour.as_deref())) } }
            @if let Some(neighbour) = &evidence.neighbour { dt { "Nearest that passes" } dd { (id(neighbour, evidence.kernel.as_deref())) } }
            dt { "Assumptions" }
            dd {
                @if evidence.assumptions.is_empty() { "It rests on none." }
                @for assumption in &evidence.assumptions { div { a href={ "../../index.html#assume-" (assumption) } { (assumption) } ": " (assumption.statement()) } }
            }
            dt { "Reproducer" }
            dd.files { @for (name, _) in files { a href=(name) { (name) } " " } }
        }
        h2 { "What happened" @if let Some(seen) = evidence.seen { ", at " (seen) } }
        pre.message { (evidence.message) }
        @if let Some(picture) = &evidence.picture { (draw(picture)) }
        div.panes {
            @if let Some(recipe) = &evidence.recipe { (listing(language, &recipe.source, None)) }
            @if let Some(ir) = &evidence.ir { (listing("LLVM IR, as printed", ir, None)) }
        }
        div.panes {
            @if let Some(ptx) = &evidence.ptx { (listing("PTX", ptx, evidence.lines.ptx)) }
            @if let Some(reference) = &evidence.reference {
                @let under_test = reference.lines().position(|line| line.ends_with("// under test")).map(|index| index as u32 + 1);
                (listing("Reference PTX", reference, evidence.lines.reference.or(under_test)))
            }
        }
    };
    frame(&finding.title, "../../", body)
}

/// A kernel's id, with the parts marked in which `other` differs.
fn id(own: &str, other: Option<&str>) -> Markup {
    let differs = |part: &str| {
        other.is_some_and(|other| !other.split([':', ',']).any(|theirs| theirs == part.trim_end_matches([':', ','])))
    };
    html! { code { @for part in own.split_inclusive([':', ',']) { @if differs(part) { mark { (part) } } @else { (part) } wbr; } } }
}

/// What comes long before a marked line is folded away, so that the two sides show their difference at once.
fn listing(title: &str, text: &str, marked: Option<u32>) -> Markup {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let marked = marked.map(|line| line as usize).filter(|line| (1..=lines.len()).contains(line));
    let folded = marked.map_or(0, |line| line.saturating_sub(9));
    html! {
        section {
            h2 { (title) }
            @if folded > 0 { details { summary { "Lines 1 to " (folded) } pre { (lines[..folded].concat()) } } }
            pre { @match marked {
                Some(line) => { (lines[folded..line - 1].concat()) mark { "▶" (lines[line - 1].trim_end()) } "\n" (lines[line..].concat()) }
                None => { (text) }
            } }
        }
    }
}

fn draw(Picture { caption, rows }: &Picture) -> Markup {
    const CELL: usize = 14;
    let width = CELL * rows.iter().map(|row| row.chars().count()).max().unwrap_or(0);
    let runs = |row: &str| {
        let cells: Vec<_> = row.chars().zip(0..).collect();
        cells.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run[0].1 * CELL, run.len() * CELL)).collect::<Vec<(
            char,
            usize,
            usize,
        )>>()
    };
    html! {
        figure {
            div.scroll { svg.tensor width=(width + 1) height=(CELL * rows.len() + 1) role="img" aria-label=(caption) {
                defs {
                    @for (name, shape) in [("untouched", ""), ("written", "M6 6h2v2H6z"), ("wrong", "M3 3l8 8m0-8l-8 8")] {
                        pattern id=(name) width=(CELL) height=(CELL) patternUnits="userSpaceOnUse" { rect class=(name) width=(CELL) height=(CELL) {} path d=(shape) {} }
                    }
                }
                @for (y, row) in rows.iter().enumerate() { @for (cell, x, length) in runs(row) {
                    @let name = match cell { Picture::WRONG => "wrong", Picture::WRITTEN => "written", _ => "untouched" };
                    rect x=(x) y=(CELL * y) width=(length) height=(CELL) fill={ "url(#" (name) ")" } {}
                } }
            } }
            figcaption { (caption) ". A dot marks what the box writes, and a cross an element that differs." }
        }
    }
}
