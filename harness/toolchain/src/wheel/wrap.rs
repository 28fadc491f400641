//! Puts kernels into the executable that the serializer takes, and takes its traces out of their PTX.

use super::calls::calls_device_function;
use crate::{
    Unit,
    joined::{self, Joined},
    pattern, ptx,
};
use nvconform_isa::{Layer, Source};

/// It becomes `.maxntid`, and no kernel has more.
const MOST_THREADS: u32 = 128;

/// The MLIR functions among `sources` in an executable. IR goes in as bitcode, beside an empty one.
pub fn wrap<'a>(name: &str, unit: &Unit, sources: impl Iterator<Item = &'a Source> + Clone) -> Joined {
    let sources = sources.filter(|source| source.layer == Layer::Mlir);
    let names = sources.clone().enumerate().flat_map(|(i, source)| match source.whole {
        false if calls_device_function(source) => defined_functions(&joined::numbered(&source.body, i)),
        false => vec![joined::name(i)],
        true => defined_functions(&source.text()),
    });
    let size = format!("workgroup_size = [{MOST_THREADS} : index, 1 : index, 1 : index]");
    let export = |(i, name)| {
        format!(
            "hal.executable.export public @\"{name}\" ordinal({i}) layout(#hal.pipeline.layout<bindings = []>) <{size}>\n"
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

/// The serializer crashes on a defined function that has no export.
fn defined_functions(text: &str) -> Vec<String> {
    let definition = pattern!(
        r#"(?m)^\s*(?:"llvm\.func".*sym_name = "([^"]*)".*\(\{\n\s*[^}\s]|llvm\.func [^@\n]*@([-$.\w]+)\(.*\{$)"#
    );
    definition.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().into())).collect()
}

/// The serializer makes a kernel of every function, also of one that returns a value. That is no fault of LLVM's, so
/// such a kernel gets a place for the value.
pub fn with_return_slots(text: &str) -> String {
    let module = ptx::Module::parse(text);
    let mend = |&(_, body): &(&str, &str)| match body.contains(".entry") && body.contains("func_retval0") {
        true => body.replacen("\n{\n", "\n{\n\t.param .align 16 .b8 func_retval0[1024];\n", 1),
        false => body.into(),
    };
    [module.head.into()].into_iter().chain(module.functions.iter().map(mend)).collect()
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
