//! `merge`, `diff` and `report`, from files.

use crate::{Setting, command::Desk};
use anyhow::Result;
use nvconform_campaign::results::Results;

/// The results of a million cases are copies of one run's, added up.
pub fn measure(setting: &Setting) -> Result<()> {
    let desk = Desk::new(setting)?;
    desk.run(&format!("run --toolchain {} --out part", setting.toolchains[0]))?;
    let mut part = Results::read(&desk.path("part"))?;
    let each = part.judged();
    for cases in [100_000u64, 1_000_000] {
        let parts = cases.div_ceil(each) as usize;
        // Under ids of their own, or `merge` would know them for one run.
        let names: Vec<_> = (0..parts).map(|number| format!("copy{number}")).collect();
        for name in &names {
            part.scope.runs = [(name.clone(), each)].into();
            part.write(&desk.path(name))?;
        }
        let merge = desk.run(&format!("merge --partial {}", names.join(" ")))?;
        let (diff, report) = (desk.run("diff part nvconform-out")?, desk.run("report nvconform-out")?);
        println!(
            "{} cases in {parts} files: merge {:.2} s and {} MB, diff {:.2} s, report {:.2} s",
            desk.results()?.judged(),
            merge.seconds,
            merge.memory.iter().max().unwrap_or(&0),
            diff.seconds,
            report.seconds
        );
    }
    Ok(())
}
