//! What `check`, `explain` and `replay` of one case take beyond the tools' own time.

use crate::{
    Setting,
    command::{Cost, Desk},
    median, passing, valid_kernels,
};
use anyhow::{Context, Result};
use nvconform_campaign::{Case, CaseFile};
use nvconform_toolchain::Limits;
use std::fs;

const CASES: usize = 11;

pub fn measure(setting: &Setting) -> Result<()> {
    for bench in setting.lab(Limits::default())?.benches() {
        let (name, kernels) = (&bench.toolchain.name, valid_kernels(setting.seed));
        let cases = passing(bench, &kernels[..10 * CASES], setting.seed)?;
        for command in ["check", "explain", "replay"] {
            // Each case is new to the cache. With one job, no two tools overlap.
            let (desk, mut costs) = (Desk::new(setting)?, Vec::new());
            for judged in cases.iter().take(CASES) {
                let source = &judged.unit.as_ref().context("a passing case has a unit")?.source;
                let case = CaseFile::new(Case::Generated { kernel: judged.kernel, data: None }, None);
                let (file, text) = match command {
                    "check" => (format!("case.{}", source.layer), source.text()),
                    _ => ("case.toml".into(), case.to_toml()),
                };
                fs::write(desk.path(&file), text)?;
                let target =
                    if command == "check" { format!("--target {}", judged.kernel.target()) } else { String::new() };
                let words = format!("{command} {file} --toolchain {name} {target} --jobs 1");
                costs.push((desk.run(&words)?, desk.run(&words)?));
            }
            let milliseconds = |of: fn(&(Cost, Cost)) -> f64| 1000.0 * median(costs.iter().map(of).collect());
            println!(
                "{name}, {command}: {:.0} ms in the tools and {:.0} ms more; again, from the cache: {:.0} ms in all",
                milliseconds(|(new, _)| new.tools),
                milliseconds(|(new, _)| new.seconds - new.tools),
                milliseconds(|(_, again)| again.seconds)
            );
        }
    }
    Ok(())
}
