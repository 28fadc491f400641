//! Makes batches, and narrows a failing one to the kernels at fault.

use crate::{Failure, Runner};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

/// What one run of a tool on a batch showed.
pub struct Attempt<T> {
    /// For each kernel, its answer if this run settled it.
    pub answers: Vec<Option<Result<T, Failure>>>,
    /// Why the others have none.
    pub failure: Option<Failure>,
    /// The kernels that the tool's message names.
    pub suspects: Vec<usize>,
    pub fresh: bool,
}

impl<T> Attempt<T> {
    pub fn settled(answers: impl IntoIterator<Item = Result<T, Failure>>, fresh: bool) -> Attempt<T> {
        Attempt { answers: answers.into_iter().map(Some).collect(), failure: None, suspects: Vec::new(), fresh }
    }

    /// With no answers yet.
    pub fn open(count: usize, fresh: bool) -> Attempt<T> {
        Attempt { answers: (0..count).map(|_| None).collect(), failure: None, suspects: Vec::new(), fresh }
    }

    pub fn failed(count: usize, failure: Failure, suspects: Vec<usize>, fresh: bool) -> Attempt<T> {
        Attempt { failure: Some(failure), suspects, ..Attempt::open(count, fresh) }
    }
}

pub struct Answer<T> {
    pub result: Result<T, Failure>,
    /// Whether a tool really ran on it.
    pub fresh: bool,
}

/// How a tool's work on one kernel compares with its start.
#[derive(Clone, Copy)]
pub enum Work {
    /// Parsing or translating: the start costs as much as a hundred kernels.
    Light,
    /// Generating code: the start costs as much as a few kernels.
    Heavy,
}

impl Runner {
    /// Answers one item for each key, in order. Items with equal keys go into the same batches; one without goes alone.
    pub(crate) fn answer<K: Ord, T: Send>(
        &self,
        work: Work,
        keys: impl IntoIterator<Item = Option<K>>,
        attempt: impl Fn(&[usize]) -> Result<Attempt<T>> + Sync,
    ) -> Result<Vec<Answer<T>>> {
        let groups = grouped(keys);
        // Even a small job is cut up for several cores, but alike on every machine, so that the cache has it.
        let least = match work {
            Work::Light => 256,
            Work::Heavy => 48,
        };
        let size = (groups.iter().map(Vec::len).sum::<usize>() / 8).max(least).min(self.limits.batch);
        let even = |group: &Vec<usize>| group.len().div_ceil(group.len().div_ceil(size));
        let mut answers = resolve_all(groups.iter().flat_map(|group| group.chunks(even(group))).collect(), &attempt)?;
        answers.sort_unstable_by_key(|&(item, _)| item);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }
}

/// The indices of equal keys, together. An item without a key is a group by itself.
pub fn grouped<K: Ord>(keys: impl IntoIterator<Item = Option<K>>) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    keys.into_iter().enumerate().for_each(|(item, key)| groups.entry(key.ok_or(item)).or_default().push(item));
    groups.into_values().collect()
}

/// The first of each set of equal items, and for every item the number of its set.
pub fn distinct<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> (Vec<usize>, Vec<usize>) {
    let (mut firsts, mut numbers) = (Vec::new(), HashMap::new());
    let number = |(i, item)| {
        *numbers.entry(item).or_insert_with(|| {
            firsts.push(i);
            firsts.len() - 1
        })
    };
    let sets = items.into_iter().enumerate().map(number).collect();
    (firsts, sets)
}

type Attempter<'a, T> = &'a (dyn Fn(&[usize]) -> Result<Attempt<T>> + Sync);

fn resolve_all<T: Send>(mut batches: Vec<&[usize]>, attempt: Attempter<T>) -> Result<Vec<(usize, Answer<T>)>> {
    // The largest start first, so that the cores finish together.
    batches.sort_by_key(|batch| Reverse(batch.len()));
    let parts: Result<Vec<_>> = batches.into_iter().par_bridge().map(|batch| resolve(batch, attempt)).collect();
    Ok(parts?.into_iter().flatten().collect())
}

fn resolve<T: Send>(batch: &[usize], attempt: Attempter<T>) -> Result<Vec<(usize, Answer<T>)>> {
    let Attempt { answers, failure, suspects, fresh } = attempt(batch)?;
    let (mut done, mut named, mut rest) = (Vec::new(), Vec::new(), Vec::new());
    for (i, (&item, answer)) in batch.iter().zip(answers).enumerate() {
        match answer.or_else(|| failure.clone().filter(|_| batch.len() == 1).map(Err)) {
            Some(result) => done.push((item, Answer { result, fresh })),
            // A message only points the way: a kernel is blamed when it fails alone.
            None if suspects.contains(&i) => named.push(item),
            None => rest.push(item),
        }
    }
    ensure!(batch.len() > 1 || !done.is_empty(), "a kernel that ran alone has no answer");
    // Halving keeps the work near-linear when many kernels fail, each of which stops the tool.
    let size = if done.is_empty() { rest.len().div_ceil(2) } else { rest.len() };
    done.extend(resolve_all(named.chunks(1).chain(rest.chunks(size.max(1))).collect(), attempt)?);
    Ok(done)
}
