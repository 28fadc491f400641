//! Whether a toolchain takes the triple and the flags of a user's test.

use crate::{Options, Toolchain, Unit, locate::Kind, pattern, wheel::user_flags};
use anyhow::Result;
use nvconform_isa::{Layer, PtxVersion, Target};

impl Toolchain {
    /// Why the unit cannot be compiled with its options, if it cannot. A tool that does not know a flag would
    /// otherwise seem to refuse the code.
    pub fn refuses_options(&self, unit: &Unit) -> Result<Option<String>> {
        let is_wheel = matches!(self.kind, Kind::Wheel(_));
        if is_wheel && unit.source.whole {
            let triple = unit.options.triple_for(&unit.source.text());
            if !triple.is_like_usual() {
                return Ok(Some(format!("the toolchain cannot compile for the triple {triple}")));
            }
            // `iree-opt` is no `opt`, and would take a pipeline for something else.
            if let Some(flag) = user_flags(unit).iter().find(|flag| pattern!("^-(O.|passes=.*)$").is_match(flag)) {
                return Ok(Some(format!("the toolchain does not take {flag}")));
            }
        }
        let flags = [if unit.optimise { unit.options.opt.clone() } else { Vec::new() }, unit.options.llc.clone()];
        if flags.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        if let Some(known) = self.refused_flags.read().expect("no holder panics").get(&flags) {
            return Ok(known.clone());
        }
        let [opt, llc] = flags.clone();
        let mut empty = self.empty(if is_wheel { Layer::Mlir } else { Layer::Llvm }, Target::plain(80), PtxVersion(70));
        (empty.source.whole, empty.optimise) = (true, !opt.is_empty());
        empty.options = Options { triple: None, opt, llc };
        // A flag that makes a tool die is a finding, which the user's own code then shows.
        let failure = self.compile_from(&[empty], false)?.remove(0).ptx.err().filter(|own| !own.how.is_death());
        let reason = failure.map(|failure| {
            match pattern!(r"Unknown command line argument '([^']*)'").captures(&failure.message) {
                Some(found) => format!("the toolchain does not take {}", &found[1]),
                None => {
                    let said = failure.message.lines().next().unwrap_or_default();
                    format!("the toolchain does not take the flags: {}", said.split_once(": ").unwrap_or(("", said)).1)
                }
            }
        });
        self.refused_flags.write().expect("no holder panics").insert(flags, reason.clone());
        Ok(reason)
    }
}
