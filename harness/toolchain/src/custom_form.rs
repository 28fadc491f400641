//! Sources in a toolchain's own syntax, for reproducers.

use crate::{Toolchain, mlir::GENERIC, operations};
use anyhow::Result;
use nvconform_isa::{Layer, Source};

impl Toolchain {
    /// The source as this toolchain prints it, or as it is if the verifier refuses it or printing changes it.
    pub(crate) fn custom_form(&self, source: &Source) -> Result<String> {
        self.learn_custom_forms([source])?;
        Ok(self.custom_forms.read().expect("no holder panics")[&source.text()].clone())
    }

    /// Prints many sources at once, ahead of their recipes.
    pub fn learn_custom_forms<'a>(&self, sources: impl IntoIterator<Item = &'a Source>) -> Result<()> {
        let texts = sources.into_iter().filter(|source| source.layer == Layer::Mlir).map(Source::text);
        let texts: Vec<_> =
            texts.filter(|text| !self.custom_forms.read().expect("no holder panics").contains_key(text)).collect();
        let unwrap = |module: String| -> String {
            let lines = operations(module.trim_start()).into_iter().flat_map(|op| op.text.lines());
            lines.flat_map(|line| [line.strip_prefix("  ").unwrap_or(line), "\n"]).collect()
        };
        let printed = self.chunk_by_chunk(&texts, &["--mlir-print-local-scope"])?;
        let pairs = texts.iter().zip(printed).filter_map(|(text, module)| Some([text.clone(), unwrap(module.ok()?)]));
        let pairs: Vec<_> = pairs.collect();
        let generic = self.chunk_by_chunk(pairs.as_flattened(), &[GENERIC])?;
        let faithful = pairs
            .into_iter()
            .zip(generic.chunks(2))
            .filter(|(_, two)| matches!(two, [Ok(before), Ok(after)] if before.trim() == after.trim()));
        let plain = texts.iter().map(|text| (text.clone(), text.clone()));
        let forms = plain.chain(faithful.map(|([text, custom], _)| (text, custom)));
        self.custom_forms.write().expect("no holder panics").extend(forms);
        Ok(())
    }
}
