//! Puts kernels into the executable that the serializer takes, and takes its traces out of their PTX.

use super::{functions::definitions, is_translated_first};
use crate::{
    Unit,
    joined::{self, Joined},
};
use nvconform_isa::{Layer, Source};

/// It becomes `.maxntid`, and no generated kernel has more.
const MOST_THREADS: u32 = 128;

/// The MLIR functions among `sources` in an executable. IR goes in as bitcode, beside an empty one.
pub fn wrap<'a>(name: &str, unit: &Unit, sources: impl Iterator<Item = &'a Source> + Clone) -> Joined {
    let sources = sources.filter(|source| source.layer == Layer::Mlir);
    let defined = |text: &str| definitions(text).iter().map(|function| function.name.to_string()).collect();
    // The serializer crashes on a defined function that has no export.
    let names = sources.clone().enumerate().flat_map(|(i, source)| match source.whole {
        false if is_translated_first(source) => defined(&joined::numbered(&source.body, i)),
        false => vec![joined::name(i)],
        true => defined(&source.text()),
    });
    // A user's kernel keeps the bounds that it states, or its lack of them.
    let size = match unit.source.whole {
        true => String::new(),
        false => format!(" <workgroup_size = [{MOST_THREADS} : index, 1 : index, 1 : index]>"),
    };
    let export = |(i, name)| {
        format!(
            "hal.executable.export public @\"{name}\" ordinal({i}) layout(#hal.pipeline.layout<bindings = []>){size}\n"
        )
    };
    let before = format!(
        "hal.executable @{name} {{ hal.executable.variant @v target(<\"cuda\", \"cuda-nvptx-fb\", {{iree_codegen.target_info = \
         #iree_gpu.target<arch = \"{}\", features = \"{}\", wgp = <compute = fp32, storage = b32, subgroup = none, \
         subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, \
         max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}}>) {{\n{}builtin.module {{\n",
        unit.target,
        unit.version_feature().unwrap_or_default(),
        names.enumerate().map(export).collect::<String>(),
    );
    joined::join(sources, &before, "}}}\n")
}

/// The wrapping bounds the block's size, and the lowering renames the arena and lowers its alignment. Neither is
/// LLVM's doing, and without them the routes of a generated kernel often end in one PTX, which is then checked once.
fn traces(source: &Source) -> Vec<(String, &'static str)> {
    if !source.declarations.iter().any(|line| line.contains(" @arena() {addr_space = 3 : i32, alignment = 1024 ")) {
        return Vec::new();
    }
    vec![
        (format!(".maxntid {MOST_THREADS}, 1, 1\n"), ""),
        (" 16 .b8 __dynamic_shared_memory__".into(), " 1024 .b8 arena"),
        ("__dynamic_shared_memory__".into(), "arena"),
    ]
}

pub fn unwrapped(ptx: String, source: &Source) -> String {
    traces(source).iter().fold(ptx, |ptx, (trace, plain)| ptx.replace(trace, plain))
}

/// A script for `sed` that does what [`unwrapped`] does.
pub fn unwrapping(source: &Source) -> String {
    traces(source).iter().map(|(trace, plain)| format!("s/{}/{plain}/g;", trace.trim_end())).collect()
}
