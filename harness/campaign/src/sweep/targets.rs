//! Which targets a form is compiled for.
//!
//! A refusal by the back end costs a process, but ptxas's parser answers for thousands of kernels in one. So ptxas
//! is asked about every target and version, and LLVM only about those on either side of where the answer changes.

use crate::Bench;
use anyhow::{Context, Result};
use nvconform_isa::{PtxVersion, Target};
use nvconform_toolchain::{Depth, pattern};
use std::collections::BTreeSet;

pub type Pair = (Target, PtxVersion);

/// Whether ptxas takes a kernel there.
pub type Answer = (Pair, bool);

/// Between them these have every instruction. The last has those that sm_70 dropped.
const LADDER: [Target; 6] = [
    Target::specific(100),
    Target::specific(107),
    Target::specific(103),
    Target::specific(120),
    Target::specific(90),
    Target::plain(60),
];

pub struct Targets<'a> {
    bench: Bench<'a>,
    /// The order in which a form looks for a target that has it.
    pub ladder: Vec<Pair>,
    /// Each target at its newest version.
    all: Vec<Pair>,
}

fn retargeted(ptx: &str, (target, version): Pair) -> String {
    let directives = format!(".version {version}\n.target {target}");
    pattern!(r"\.version .*\n\.target \w+").replace(ptx, directives).into_owned()
}

impl<'a> Targets<'a> {
    /// Those of `wanted`, or of all targets, that both LLVM and ptxas have.
    pub fn new(bench: Bench<'a>, wanted: &[Target]) -> Result<Targets<'a>> {
        let mut targets = Targets { bench, ladder: Vec::new(), all: Vec::new() };
        let versions = targets.known(PtxVersion::all().rev().map(|version| (Target::plain(75), version)).collect())?;
        let newest = |target: Target| {
            Some((target, versions.iter().map(|pair| pair.1).find(|&version| target.exists_in(version))?))
        };
        let among = |all: Vec<Target>| {
            targets.known(if wanted.is_empty() { all } else { wanted.into() }.into_iter().filter_map(newest).collect())
        };
        (targets.ladder, targets.all) = (among(LADDER.into())?, among(Target::all().collect())?);
        targets.ladder.first().with_context(|| format!("{} has none of the targets", bench.toolchain.name))?;
        Ok(targets)
    }

    fn known(&self, pairs: Vec<Pair>) -> Result<Vec<Pair>> {
        self.bench.toolchain.learn_targets(pairs.iter().copied())?;
        let mut known = Vec::new();
        for (target, version) in pairs {
            let both = self.bench.toolchain.has_target(target, version) && self.bench.ptxas.knows(target, version)?;
            known.extend(both.then_some((target, version)));
        }
        Ok(known)
    }

    pub fn assembles(&self, asked: &[(&str, Pair)], depth: Depth) -> Result<Vec<bool>> {
        let mut answers = Vec::new();
        for asked in asked.chunks(1 << 13) {
            let texts: Vec<_> = asked.iter().map(|&(ptx, pair)| retargeted(ptx, pair)).collect();
            let assembled = self.bench.ptxas.assemble(&texts.iter().map(String::as_str).collect::<Vec<_>>(), depth)?;
            answers.extend(assembled.iter().map(Result::is_ok));
        }
        Ok(answers)
    }

    /// For each PTX and each of its pairs, whether ptxas's parser takes it.
    fn parses(&self, texts: &[&str], pairs: Vec<Vec<Pair>>) -> Result<Vec<Vec<Answer>>> {
        let mut asked: Vec<_> =
            pairs.iter().enumerate().flat_map(|(i, own)| own.iter().map(move |&pair| (pair, i))).collect();
        asked.sort_unstable();
        let answers =
            self.assembles(&asked.iter().map(|&(pair, i)| (texts[i], pair)).collect::<Vec<_>>(), Depth::Parse)?;
        let mut all = vec![Vec::new(); texts.len()];
        asked.into_iter().zip(answers).for_each(|((pair, i), taken)| all[i].push((pair, taken)));
        Ok(all)
    }

    /// For each PTX, the pairs that tell most, each with whether ptxas's parser takes it there.
    pub fn edges(&self, texts: &[&str]) -> Result<Vec<BTreeSet<Answer>>> {
        let by_target = self.parses(texts, vec![self.all.clone(); texts.len()])?;
        let oldest = |answers: &Vec<Answer>| Some(answers.iter().find(|(_, taken)| *taken)?.0.0);
        let versions =
            |target: Target| PtxVersion::all().filter(move |&v| target.exists_in(v)).map(move |v| (target, v));
        let mut known = self.known(
            by_target.iter().filter_map(oldest).collect::<BTreeSet<_>>().into_iter().flat_map(versions).collect(),
        )?;
        known.sort_unstable();
        let own = |answers| known.iter().copied().filter(|pair| Some(pair.0) == oldest(answers)).collect();
        let by_version = self.parses(texts, by_target.iter().map(own).collect())?;
        let edges = |(targets, versions): (Vec<Answer>, Vec<Answer>)| {
            let change = |answers: &[Answer], from: bool| {
                answers.windows(2).find(|two| two[0].1 == from && two[1].1 != from).map(<[_]>::to_vec)
            };
            let newest = targets.iter().rfind(|(_, taken)| *taken).copied();
            let changes = [change(&targets, false), change(&targets, true), change(&versions, false)];
            changes
                .into_iter()
                .flatten()
                .flatten()
                .chain(newest)
                .chain(versions.first().copied().filter(|first| first.1))
                .collect()
        };
        Ok(by_target.into_iter().zip(by_version).map(edges).collect())
    }
}
