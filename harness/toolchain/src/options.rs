//! What a user's test tells `opt` and `llc`, beside the chip and the PTX version.
//!
//! It comes from files that anyone may have written, and LLVM has flags that write files, load plugins and run
//! programs. No list of those could stay complete, so a [`Flag`] can only be one that is known to do none of it.

use crate::pattern;
use nvconform_isa::serde_by_text;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Without one, the source's own counts, and without that [`Triple::usual`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub triple: Option<Triple>,
    /// They count only for a unit that is optimised. One that names a pipeline takes the place of `-O2`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opt: Vec<Flag>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub llc: Vec<Flag>,
}

impl Options {
    pub fn is_empty(&self) -> bool {
        *self == Options::default()
    }

    /// The triple for which this text is compiled.
    pub fn triple_for(&self, text: &str) -> Triple {
        self.triple.clone().or_else(|| Triple::stated_in(text)?.parse().ok()).unwrap_or_else(Triple::usual)
    }

    /// The flags of `opt`, with its pipeline.
    pub fn opt_arguments(&self) -> Vec<String> {
        let usual = (!self.opt.iter().any(Flag::is_pipeline)).then(|| "-O2".to_string());
        usual.into_iter().chain(self.opt.iter().map(Flag::to_string)).collect()
    }

    pub fn llc_arguments(&self) -> Vec<String> {
        self.llc.iter().map(Flag::to_string).collect()
    }
}

/// A target triple of NVPTX.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Triple(String);

impl Triple {
    pub fn usual() -> Triple {
        Triple(crate::ir::TRIPLE.into())
    }

    /// The `target triple` of a module of IR, which may be for any machine.
    pub fn stated_in(text: &str) -> Option<&str> {
        Some(pattern!(r#"(?m)^\s*target\s+triple\s*=\s*"([^"]+)""#).captures(text)?.get(1)?.as_str())
    }

    pub fn is_64_bit(&self) -> bool {
        self.0.starts_with("nvptx64")
    }

    pub fn is_opencl(&self) -> bool {
        self.0.split('-').any(|part| part == "nvcl")
    }

    /// The back end asks a triple only for the width of pointers and for the driver, so most are as good as the usual.
    pub fn is_like_usual(&self) -> bool {
        self.is_64_bit() && !self.is_opencl()
    }
}

impl FromStr for Triple {
    type Err = String;

    fn from_str(text: &str) -> Result<Triple, String> {
        match pattern!(r"^nvptx(64)?(-[-\w.]*)?$").is_match(text) {
            true => Ok(Triple(text.into())),
            false => Err(format!("`{text}` is no triple of NVPTX")),
        }
    }
}

impl fmt::Display for Triple {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_by_text!(Triple);

/// The flags that are passed on with a value that is a plain word, beside those of NVPTX itself.
const TUNING: &str = "asm-verbose debug-counter denormal-fp-math denormal-fp-math-f32 fast-isel fp-contract \
    frame-pointer function-sections inline-threshold mattr min-jump-table-entries no-trap-after-noreturn \
    optimize-regalloc relocation-model tail-dup-size target-abi trap-unreachable unroll-count unroll-threshold \
    verify-each verify-machineinstrs";

/// What `-passes` may name, beside the passes of NVPTX itself: adaptors, and passes that keep a program's meaning.
const PASSES: &str = "adce aggressive-instcombine always-inline argpromotion bdce cgscc constraint-elimination \
    correlated-propagation dce deadargelim default div-rem-pairs dse early-cse function function-attrs globaldce \
    globalopt gvn indvars infer-address-spaces infer-alignment inline instcombine instsimplify ipsccp jump-threading \
    lcssa licm load-store-vectorizer loop loop-deletion loop-idiom loop-mssa loop-reduce loop-rotate loop-simplify \
    loop-unroll loop-vectorize mem2reg memcpyopt module nary-reassociate newgvn reassociate scalarizer sccp \
    separate-const-offset-from-gep simple-loop-unswitch simplifycfg sink slp-vectorizer slsr speculative-execution \
    sroa tailcallelim vector-combine verify";

/// A flag of `opt` or `llc` that changes nothing but the code that comes out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flag {
    name: String,
    value: Option<String>,
}

impl Flag {
    /// Without dashes, such as `fp-contract` or `O3`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn value(&self) -> Option<&str> {
        self.value.as_deref()
    }

    /// Whether it says which passes run.
    pub fn is_pipeline(&self) -> bool {
        self.name == "passes" || pattern!(r"^O[0-3sz]$").is_match(&self.name)
    }

    fn is_harmless(&self) -> bool {
        let is_allowed = |list: &str, name: &str| {
            pattern!(r"^(nvptx|nvvm)-[-a-z0-9]+$").is_match(name) || list.split_whitespace().any(|own| own == name)
        };
        let value = self.value().unwrap_or_default();
        match self.name() {
            "passes" => {
                let bare = pattern!(r"<[-\w;=]*>").replace_all(value, "");
                let mut passes = bare.split([',', '(', ')']).filter(|pass| !pass.is_empty()).peekable();
                passes.peek().is_some() && passes.all(|pass| is_allowed(PASSES, pass))
            }
            _ if self.is_pipeline() => self.value.is_none(),
            "disable-output" | "disable-verify" => false,
            name if pattern!(r"^(en|dis)able-[-a-z0-9]+$").is_match(name) => {
                ["", "0", "1", "true", "false"].contains(&value)
            }
            name => is_allowed(TUNING, name) && pattern!(r"^[-+\w,=]*$").is_match(value),
        }
    }
}

impl FromStr for Flag {
    type Err = String;

    fn from_str(text: &str) -> Result<Flag, String> {
        let bare = text.trim_start_matches('-');
        let (name, value) = bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value.into())));
        let flag = Some(Flag { name: name.into(), value }).filter(|flag| bare != text && flag.is_harmless());
        flag.ok_or_else(|| format!("`{text}` is not among the flags that are passed on"))
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "-{}", self.name)?;
        self.value.iter().try_for_each(|value| write!(f, "={value}"))
    }
}

serde_by_text!(Flag);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_that_tune_the_code_are_passed_on() {
        let passed = "-O0 -nvptx-prec-divf32=0 -fp-contract=fast -disable-post-ra -enable-tail-merge=0 \
            -nvvm-reflect-add=__CUDA_FTZ=1 -passes=default<O3> -passes=function(sroa<modify-cfg>,nvvm-reflect)";
        for text in passed.split_whitespace() {
            assert_eq!(format!("-{text}").parse::<Flag>().unwrap().to_string(), text);
        }
        let refused = "-load=a.so --load-pass-plugin=a.so -o=x -info-output-file=x -exec-on-ir-change=sh @more \
            -view-isel-dags -passes=view-cfg -passes=sroa,dot-cfg -passes=function(dot-dom) -passes= -time-trace \
            -print-changed=diff -nvptx-x=../y -enable-ml-inliner=development -disable-output -stop-after=isel O2 -";
        for text in refused.split_whitespace() {
            assert!(text.parse::<Flag>().is_err(), "{text}");
        }
    }
}
