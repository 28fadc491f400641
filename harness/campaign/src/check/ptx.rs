//! A user's PTX, cut into functions.

use super::module::{Item, Module, Role, UNNAMED};
use nvconform_isa::Layer;
use nvconform_ptx::ItemKind;

/// A function needs everything but the other kernels.
pub fn module(text: &str) -> Module {
    let (mut items, mut end) = (Vec::new(), 0);
    for function in nvconform_ptx::Module::parse(text).functions() {
        let own = Item {
            common: function.kind != ItemKind::Kernel,
            ..Item::named(Role::Function, function.name(), function.text)
        };
        items.extend([Item::common(&text[end..function.offset]), own]);
        end = function.offset + function.text.len();
    }
    items.push(if items.is_empty() { Item::named(Role::Function, UNNAMED, text) } else { Item::common(&text[end..]) });
    let mut module = Module::new(Layer::Ptx, items);
    module.target = nvconform_ptx::Module::target(text).map(|(target, version)| (target, Some(version)));
    module
}
