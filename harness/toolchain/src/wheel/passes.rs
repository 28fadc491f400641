//! Chooses the passes that the serializer runs.
//!
//! It runs `opt -O2` and the back end in one process, with one count of optional passes for both. To skip those of one
//! stage alone takes the number at which the back end starts, which depends on the module, and so a run to learn it.

use super::Wheel;
use crate::{
    Toolchain, Unit,
    bisect::{ALL_PASSES, PassLimit, logged},
};
use anyhow::{Context, Result};
use nvconform_isa::{Layer, PtxVersion, Source, Stage, Target};

/// The serializer marks every function `alwaysinline`. This has the pass [`FORCE_ATTRIBUTES`] take that back.
const NOT_ALWAYS_INLINE: &str = "--force-remove-attribute=alwaysinline";
const FORCE_ATTRIBUTES: &str = "forceattrs";

const QUIET: &str = "--opt-bisect-verbose=false";

/// For generated kernels, which share runs. Without optimisation the back end's optional passes are skipped too.
pub fn for_batch(optimise: bool) -> Vec<String> {
    if optimise { Vec::new() } else { ["--opt-bisect-limit=0", QUIET].map(String::from).into() }
}

/// The names of a stage's optional passes in a run's log. Only the back end's pass manager says "on function (f)".
pub fn of_stage(stage: Stage, stderr: &str) -> Vec<String> {
    let start = logged(stderr).take_while(|pass| !["function (", "module ("].contains(&pass.subject)).count();
    let own = logged(stderr).enumerate().filter(|&(i, _)| (i < start) == (stage == Stage::Opt));
    own.map(|(_, pass)| pass.name.into()).collect()
}

/// The flags of the unit's options that the serializer is given. It is at `-O2` by itself.
pub fn user_flags(unit: &Unit) -> Vec<String> {
    let of_opt = if unit.optimise { unit.options.opt_arguments() } else { Vec::new() };
    of_opt.into_iter().chain(unit.options.llc_arguments()).filter(|flag| flag != "-O2").collect()
}

impl Wheel {
    /// How many passes must run for the attribute to be gone. They come before any that runs once for each function.
    fn opening_passes(&self, toolchain: &Toolchain) -> Result<usize> {
        if let Some(&count) = self.opening_passes.get() {
            return Ok(count);
        }
        let unit = toolchain.empty(Layer::Mlir, Target::plain(80), PtxVersion(70));
        let (_, output) = self.serialize(toolchain, &unit, &[&unit.source], &["--opt-bisect-limit=0".into()])?;
        let position = logged(&output.stderr).position(|pass| pass.name == FORCE_ATTRIBUTES);
        let position = position.with_context(|| format!("{} never runs {FORCE_ATTRIBUTES}", toolchain.name))?;
        Ok(*self.opening_passes.get_or_init(|| position + 1))
    }

    /// The flags with which a unit, whose source is by now `source`, gets its passes. With a limit, the run logs them.
    pub fn pass_flags(
        &self,
        toolchain: &Toolchain,
        unit: &Unit,
        source: &Source,
        limit: Option<PassLimit>,
    ) -> Result<Vec<String>> {
        if !source.whole {
            return Ok(for_batch(unit.optimise));
        }
        let mut flags = [vec![NOT_ALWAYS_INLINE.into()], user_flags(unit)].concat();
        if unit.optimise && limit.is_none() {
            return Ok(flags);
        }
        let allowed = |stage| limit.filter(|limit| limit.stage == stage).map_or(ALL_PASSES, |limit| limit.passes);
        let of_opt = if unit.optimise { allowed(Stage::Opt) } else { 0 }.max(self.opening_passes(toolchain)?);
        let counting = [flags.clone(), vec![format!("--opt-bisect-limit={of_opt}")]].concat();
        let (_, output) = self.serialize(toolchain, unit, &[source], &counting)?;
        let before = of_stage(Stage::Opt, &output.stderr).len().max(1);
        let intervals = [(1, of_opt.min(before)), (before + 1, before + allowed(Stage::Llc))];
        let intervals = intervals.into_iter().filter(|(first, last)| first <= last);
        let spell = |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
        flags.push(format!("--opt-bisect={}", intervals.map(spell).collect::<Vec<_>>().join(",")));
        flags.extend(limit.is_none().then(|| QUIET.into()));
        Ok(flags)
    }
}
