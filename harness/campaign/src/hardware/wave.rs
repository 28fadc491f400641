//! The GPU as the last stage of `run` and of the fuzz target `execute`.

use super::{
    Bundle, Rig,
    compare::{Comparison, Conclusion, Shown},
    rig::Workload,
};
use crate::{Bench, Campaign, Judged, Lab, Sampling, Verdict};
use anyhow::Result;
use nvconform_isa::Stage;
use nvconform_ops::{Entropy, Kernel};
use nvconform_ptx::Emulator;
use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Mutex,
};

impl Rig {
    /// Runs the kernels of a wave that passed the emulator, and raises their verdicts to what the GPU showed.
    pub fn run_wave(
        &self,
        campaign: &Campaign,
        lab: &Lab,
        bench: Bench,
        wave: &mut [Judged],
        sampling: Sampling,
    ) -> Result<()> {
        let (mut bundle, conclusions) = (Bundle::default(), Mutex::new(BTreeMap::new()));
        let outcome = bundle.add(bench, wave, self.gpu.chip).and_then(|()| {
            let workload = Workload {
                bundle: &bundle,
                jobs: &bundle.jobs.iter().collect::<Vec<_>>(),
                sampling,
                data_sets: &|job| sampling.scale * job.kernel.data_sets(),
                ledger_sampling: None,
                deadline: lab.runner.deadline(),
            };
            self.run_jobs(campaign, &workload, &|job, conclusion, left_out| {
                campaign.note_left_out(job, left_out);
                conclusions.lock().expect("no holder panics").insert(job.ptx.clone(), conclusion);
            })
        });
        let conclusions = conclusions.into_inner().expect("no holder panics");
        for judged in wave.iter_mut().filter(|judged| matches!(judged.verdict, Verdict::Pass(Stage::Emulator))) {
            let reason = match judged.ptx.as_ref().and_then(|ptx| conclusions.get(ptx)) {
                Some(Conclusion::NothingShown(reason)) => reason.to_string(),
                Some(Conclusion::Verdict(Verdict::NotRun(reason))) => reason.clone(),
                Some(Conclusion::Verdict(verdict)) => {
                    judged.verdict = verdict.clone();
                    continue;
                }
                None if !judged.kernel.target().runs_on(self.gpu.chip) => {
                    format!("{} is sm_{} and cannot run the target", self.gpu.name, self.gpu.chip)
                }
                None if outcome.is_err() => "the run ended before its turn".into(),
                None => "its constant cache policy is not safe there".into(),
            };
            let kernel = judged.kernel;
            campaign.tally().not_on_gpu(&bench.toolchain.name, kernel.family().name(), &reason, || kernel.to_string());
        }
        outcome
    }

    /// As [`Rig::run_wave`], for one kernel and one data set. `bundles` keeps each kernel's cubins.
    pub fn run_input(
        &self,
        campaign: &Campaign,
        bench: Bench,
        bundles: &mut BTreeMap<Kernel, Bundle>,
        judged: &mut Judged,
        bytes: &[u8],
    ) -> Result<()> {
        if let Entry::Vacant(entry) = bundles.entry(judged.kernel) {
            entry.insert(Bundle::default()).add(bench, std::slice::from_ref(judged), self.gpu.chip)?;
        }
        let (bundle, emulator) = (&bundles[&judged.kernel], &mut Emulator::default());
        for job in bundle.jobs.iter().filter(|job| job.origin == bench.toolchain.name) {
            let (Ok(comparison), mut shown) = (Comparison::new(self, campaign, bundle, job), Shown::default()) else {
                continue;
            };
            let case = comparison.prepare(emulator, Entropy::Bytes(bytes));
            comparison.run(emulator, Vec::from_iter(case), &mut shown)?;
            // One data set says too little about a form to count it among those that pass.
            if let Conclusion::Verdict(verdict) = shown.conclude(&self.gpu) {
                judged.verdict = verdict;
            }
        }
        Ok(())
    }
}
