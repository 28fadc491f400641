//! Which instruction forms the emulator has.

use crate::{Module, link};
use nvconform_isa::named;
use std::collections::BTreeMap;

named! {
    /// What the emulator can do with a form.
    pub enum Repertoire {
        Emulated = "emulated",
        Texture = "texture",
        Surface = "surface",
        Fabric = "fabric",
        Multimem = "multimem",
        Matrix = "matrix",
        /// It belongs to none of the groups that are left out, and is not emulated all the same.
        Unknown = "unknown",
    }
}

impl Repertoire {
    /// The group of a form that is not emulated.
    pub(crate) fn of_missing(form: &str) -> Repertoire {
        let mut words = form.split('.');
        match words.next().unwrap_or_default() {
            "tex" | "tld4" | "txq" | "istypep" => Repertoire::Texture,
            "suld" | "sust" | "sured" | "suq" => Repertoire::Surface,
            "fabric" => Repertoire::Fabric,
            "multimem" => Repertoire::Multimem,
            "mma" | "wmma" | "wgmma" | "ldmatrix" | "stmatrix" | "movmatrix" => Repertoire::Matrix,
            "tcgen05" if words.any(|word| ["mma", "cp", "shift", "commit"].contains(&word)) => Repertoire::Matrix,
            _ if form.contains("fabric") => Repertoire::Fabric,
            _ => Repertoire::Unknown,
        }
    }
}

impl Module<'_> {
    /// Each form in the module, as an opcode with its qualifiers. It is emulated only if every use of it is.
    pub fn forms(&self) -> BTreeMap<String, Repertoire> {
        let mut forms = BTreeMap::new();
        for (form, is_decoded) in link::decode_each(self) {
            let own = if is_decoded { Repertoire::Emulated } else { Repertoire::of_missing(&form) };
            forms.entry(form).and_modify(|worst: &mut Repertoire| *worst = own.max(*worst)).or_insert(own);
        }
        forms
    }
}
