//! What a command was asked to test.

use crate::{Campaign, judge::stable_hash};
use anyhow::{Result, ensure};
use arbitrary::Unstructured;
use nvconform_isa::{Target, serde_by_text};
use nvconform_ops::{Kernel, Query};
use rayon::prelude::*;
use std::{collections::BTreeSet, fmt, str::FromStr, time::Duration};

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub(crate) fn owns(shard: Option<Shard>, name: impl FnOnce() -> String) -> bool {
        shard.is_none_or(|shard| stable_hash(&name()) % u64::from(shard.count) + 1 == u64::from(shard.index))
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let shard = text
            .split_once('/')
            .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= 1 << 16)
            .ok_or(format!("`{text}` is not I/N with I from 1 to N"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

serde_by_text!(Shard);

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub queries: Vec<String>,
    pub targets: Vec<Target>,
    pub seed: u64,
    pub time: Option<Duration>,
    pub shard: Option<Shard>,
}

impl RunOptions {
    pub fn check_targets(&self) -> Result<()> {
        let all: Vec<_> = Target::all().map(|target| target.to_string()).collect();
        self.targets.iter().try_for_each(|target| {
            ensure!(all.contains(&target.to_string()), "unknown target `{target}`; the targets are {}", all.join(", "));
            Ok(())
        })
    }

    /// Fails on a query or a target that does not exist.
    pub fn select(&self) -> Result<Vec<Query>> {
        self.check_targets()?;
        let everything = Query::everything().into_iter().filter_map(|query| query.on(&self.targets));
        let named = self.queries.iter().map(|text| self.parse(text)).collect::<Result<Vec<_>>>()?;
        Ok(if named.is_empty() { everything.collect() } else { named.concat() })
    }

    /// What one of the queries selects, for each of its families.
    pub(crate) fn parse(&self, text: &str) -> Result<Vec<Query>> {
        let queries: Vec<_> = Query::parse(text)?.into_iter().filter_map(|query| query.on(&self.targets)).collect();
        ensure!(!queries.is_empty(), "--target and the target in `{text}` exclude each other");
        Ok(queries)
    }

    /// The queries, as they were typed, that select none of these kernels.
    pub(crate) fn unmatched(&self, kernels: &BTreeSet<Kernel>) -> Result<Vec<&str>> {
        let mut unmatched = Vec::new();
        for text in &self.queries {
            let queries = self.parse(text)?;
            let matched = kernels.iter().any(|kernel| queries.iter().any(|query| query.matches(kernel)));
            unmatched.extend((!matched).then_some(text.as_str()));
        }
        Ok(unmatched)
    }

    pub(crate) fn owns(&self, kernel: &Kernel) -> bool {
        Shard::owns(self.shard, || kernel.reference_key().to_string())
    }

    /// The planned kernels of all shards.
    pub fn plan(&self, queries: &[Query]) -> Result<BTreeSet<Kernel>> {
        let plan: BTreeSet<_> = queries.par_iter().flat_map_iter(|query| query.plan(self.seed)).collect();
        ensure!(!plan.is_empty(), "no kernel has all the values that were asked for");
        Ok(plan)
    }

    /// Random kernels, the same in every shard, which then takes its own.
    pub fn sample(&self, queries: &[Query], round: u64, count: usize) -> BTreeSet<Kernel> {
        let mut rng = fastrand::Rng::with_seed(stable_hash(&format!("{} {round}", self.seed)));
        let mut one = || {
            let bytes: [u8; 32] = std::array::from_fn(|_| rng.u8(..));
            queries[rng.usize(..queries.len())].arbitrary(&mut Unstructured::new(&bytes))
        };
        (0..count).filter_map(|_| one()).filter(|kernel| self.owns(kernel)).collect()
    }
}

impl Campaign {
    pub(crate) fn use_options(&self, options: &RunOptions) {
        let scope = &mut self.tally().scope;
        (scope.queries, scope.seed, scope.shard) = (options.queries.clone(), options.seed, options.shard);
        scope.targets = options.targets.iter().map(Target::to_string).collect();
    }

    /// Reports each toolchain and each target that was named, and on which no case was judged.
    pub(crate) fn require_judged(&self, lab: &crate::Lab, options: &RunOptions) {
        let toolchains = lab.toolchains.iter().map(|toolchain| &toolchain.name);
        let toolchains = toolchains.filter(|&name| !self.tally().has_judged(|own, _| own == name)).cloned();
        let targets = options.targets.iter().filter(|&&target| !self.tally().has_judged(|_, own| own == target));
        for name in toolchains.chain(targets.map(Target::to_string)) {
            self.leave_unjudged_in_shard(format!("No case was judged on {name}."));
        }
    }

    /// As [`Campaign::leave_unjudged`], for what another shard may have judged. `merge` then has the last word.
    pub(crate) fn leave_unjudged_in_shard(&self, sentence: String) {
        let mut tally = self.tally();
        if tally.scope.shard.is_some() { &mut tally.unjudged_in_shard } else { &mut tally.unjudged }.insert(sentence);
    }
}
