//! Findings over time.

use crate::page::{date, number};
use maud::{Markup, html};
use nvconform_campaign::results::Results;
use std::collections::BTreeSet;

const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 140.0;

pub fn chart(history: &[&Results], now: &Results) -> Markup {
    let runs: Vec<_> = history.iter().copied().chain([now]).collect();
    let count = |run: &Results, new_only: bool| {
        run.findings
            .iter()
            .filter(|finding| !(new_only && finding.known))
            .map(|finding| &finding.id)
            .collect::<BTreeSet<_>>()
            .len()
    };
    let most = runs.iter().map(|run| count(run, false)).fold(1, usize::max);
    let x = |i: usize| (WIDTH * i as f64 / (runs.len() - 1) as f64).round();
    let y = |count: usize| (HEIGHT * (1.0 - count as f64 / most as f64)).round();
    let points = |new_only| {
        runs.iter().enumerate().map(|(i, run)| format!("{},{} ", x(i), y(count(run, new_only)))).collect::<String>()
    };
    html! {
        figure {
            svg.trend viewBox={ "-36 -12 " (WIDTH + 48.0) " " (HEIGHT + 36.0) } role="img" aria-label="Findings in each run" {
                @for level in [0, most] { line x1="0" x2=(WIDTH) y1=(y(level)) y2=(y(level)) {} text x="-10" y=(y(level) + 4.0) text-anchor="end" { (level) } }
                polyline points=(points(false)) {}
                polyline.new points=(points(true)) {}
                @for (i, run) in runs.iter().enumerate() {
                    circle cx=(x(i)) cy=(y(count(run, false))) r="3.5" {
                        title { (date(run.scope.started)) ": " (count(run, false)) " findings, " (count(run, true)) " not known, " (number(run.judged())) " cases judged" }
                    }
                }
                text y=(HEIGHT + 18.0) { (date(runs[0].scope.started)) }
                text x=(WIDTH) y=(HEIGHT + 18.0) text-anchor="end" { (date(now.scope.started)) }
            }
            figcaption { "Findings in each of " (runs.len()) " runs: all of them (solid), and those that were not known (dashed)." }
        }
    }
}
