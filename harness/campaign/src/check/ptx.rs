//! A user's PTX, cut into functions.

use super::module::{Item, Module};
use nvconform_isa::Layer;
use nvconform_toolchain::{PtxModule, pattern};

/// The length of a function up to the brace that closes it.
fn extent(text: &str) -> usize {
    let mut depth = 0;
    let closing = pattern!(r#"//.*|(?s:/\*.*?\*/)|"[^"\n]*"|[{}]"#).find_iter(text).find(|token| {
        depth += i32::from(token.as_str() == "{") - i32::from(token.as_str() == "}");
        depth == 0 && token.as_str() == "}"
    });
    closing.map_or(text.len(), |token| token.end())
}

/// A function needs everything but the other kernels.
pub fn module(text: &str) -> Module {
    let PtxModule { head, functions } = PtxModule::parse(text);
    let mut items = vec![if functions.is_empty() { Item::function("(module)", head) } else { Item::common(head) }];
    for (name, text) in functions {
        let (function, after) = text.split_at(extent(text));
        let is_kernel = function.lines().next().is_some_and(|line| line.contains(".entry"));
        items.extend([Item { common: !is_kernel, ..Item::function(name, function) }, Item::common(after)]);
    }
    let mut module = Module::new(Layer::Ptx, items);
    module.target = PtxModule::target(text).map(|(target, version)| (target, Some(version)));
    module
}
