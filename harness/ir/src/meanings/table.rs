//! Finds the row of an intrinsic.

use super::{
    rows::{GROUPS, Ptx, Row},
    site::{Outcome, Site},
    template,
};
use regex::{Regex, RegexBuilder};
use std::sync::LazyLock;

/// The types that follow the name of an overloaded intrinsic. Rows take their types from the call instead.
const OVERLOADS: &str = "(?:.(?:v[0-9]+)?(?:p[0-9]+)?(?:(?:i|f|bf)[0-9]+)?)*";

/// How the names of the intrinsics start that need a texture unit or a tensor core.
const TEXTURES_AND_MATRICES: &str = "(?:tex|texsurf|tld4|txq|suld|sust|suq|istypep|multimem|wmma|mma|wgmma|ldmatrix\
    |stmatrix|movmatrix|spcompress|spdecompress|tcgen05.(?:mma|cp|shift|commit))(?:.[[:graph:]]*)?";

/// In these patterns a dot stands for itself.
fn compile(pattern: &str) -> Regex {
    let pattern = format!("^llvm.nvvm.(?:{pattern}){OVERLOADS}$").replace('.', r"\.");
    RegexBuilder::new(&pattern).unicode(false).build().expect("the pattern of a row is valid")
}

static ROWS: LazyLock<Vec<(Regex, &Row)>> =
    LazyLock::new(|| GROUPS.iter().copied().flatten().map(|row| (compile(row.pattern), row)).collect());

/// The PTX of a call. An error is a whole sentence.
pub fn look_up(callee: &str, site: &mut Site) -> Outcome<String> {
    static EXCLUDED: LazyLock<Regex> = LazyLock::new(|| compile(TEXTURES_AND_MATRICES));
    let Some((name, row)) = ROWS.iter().find_map(|(pattern, row)| Some((pattern.captures(callee)?, row))) else {
        return Err(match EXCLUDED.is_match(callee) {
            true => format!("texture or matrix op `{callee}` is not run"),
            false => format!("`{callee}` has no row in the table of meanings"),
        });
    };
    let text = match row.ptx {
        Ptx::Template(template) => template::fill(template, &name, site),
        Ptx::Computed(compute) => compute(&name, site).and_then(|template| template::fill(&template, &name, site)),
    };
    text.map_err(|reason| format!("`{callee}` {reason}"))
}

#[cfg(test)]
mod tests;
