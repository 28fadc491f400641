//! What ptxas refuses in the PTX of a user's code, and whether a compiler can be blamed for it.

use nvconform_toolchain::pattern;

/// PTX that ptxas does not take.
pub struct Refusal<'a> {
    pub ptx: &'a str,
    pub message: &'a str,
}

impl Refusal<'_> {
    /// The line of the first error, counted from 1.
    fn line_number(&self) -> Option<usize> {
        pattern!(r"\bline (\d+)(?:; (?:error|fatal)|: )").captures(self.message)?[1].parse().ok()
    }

    /// That line without its names and operands: an opcode with its qualifiers, or what a directive declares.
    pub fn form(&self) -> Option<String> {
        let line = self.ptx.lines().nth(self.line_number()?.checked_sub(1)?)?;
        let code = line.split("//").next()?.trim().trim_start_matches(['{', ' ']);
        let mut words = code.split([' ', '\t', ';', '(', ')', ',']).filter(|word| !word.is_empty());
        if !code.starts_with('.') {
            let opcode = words.find(|word| !word.starts_with('@'))?;
            // A word that stands alone and ends no statement is a name, such as that of a function which is declared.
            return Some(if words.next().is_some() || code.ends_with(';') { opcode } else { NAME }.into());
        }
        let head = pattern!(r"\[.*|\s*=.*|[;(),]+$").replace(code, "");
        let (directives, name) = head.rsplit_once([' ', '\t']).unwrap_or((&head, "_"));
        if !pattern!(r"^[%\w$][\w$<>]*$").is_match(name) {
            return Some(NAME.into());
        }
        // Linkage and alignment are seldom the point, and widths that PTX lacks are all one fault.
        let kept = pattern!(r"\.\w+").find_iter(directives).map(|word| match word.as_str() {
            ".visible" | ".extern" | ".weak" | ".align" => "",
            ty if pattern!(r"^\.[bus](8|16|32|64|128)$").is_match(ty) => ty,
            ty if pattern!(r"^\.[bus]\d+$").is_match(ty) => ".bN",
            other => other,
        });
        Some(kept.collect())
    }

    /// Whether the program itself is at fault, in a way that no compiler looks at: it breaks a rule about a whole
    /// function, or the error is in inline PTX that its author wrote. `source` is that program.
    pub fn is_authors_fault(&self, source: &str) -> bool {
        let Some(number) = self.line_number() else {
            return pattern!(r"uses single CTA|uses too much|Insufficient registers").is_match(self.message);
        };
        // MLIR's lowering puts the guard before the author's text.
        if self.message.contains("Predicate expression expected") && source.contains("nvvm.inline_ptx") {
            return false;
        }
        let has_inline_text = pattern!(r"\basm\b|inline_asm|inline_ptx").is_match(source);
        let inline = pattern!(
            r"(?s)// begin inline asm\n(.*?)// end inline asm|// Start of file scope inline assembly\n(.*?)// End of file scope"
        );
        let is_at_fault = |text: regex::Match| {
            // Ops are lowered to inline PTX too, but only the author's opcodes stand in the source.
            let opcode = pattern!(r"(?m)^[\s{]*(?:@\S+\s+)?([.\w:]+)").captures(text.as_str());
            let is_authors = opcode.is_none_or(|found| source.contains(&found[1]));
            let (first, code) = (self.ptx[..text.start()].lines().count() + 1, text.as_str().trim_end());
            // What is left open makes the parser stumble over a later line.
            let is_open = !code.ends_with([';', '}']) || code.matches('{').count() != code.matches('}').count();
            let reaches = number < first + code.lines().count() || (is_open && self.message.contains("Parsing error"));
            is_authors && first <= number && reaches
        };
        has_inline_text
            && inline.captures_iter(self.ptx).filter_map(|found| found.get(1).or(found.get(2))).any(is_at_fault)
    }
}

/// The form of a line whose fault is a name that PTX cannot spell.
const NAME: &str = "name";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_has_no_name_and_no_operand() {
        let lines = [
            ("\t@!%p1 lg2.approx.f64 \t%rd2, %rd1;", "lg2.approx.f64"),
            (".extern .global .align 1 .u7 seven;", ".global.bN"),
            (".visible .global .align 1 .b8 .str[2] = {1, 2};", NAME),
            (".visible .func  (.param .b32 func_retval0) a.b(", NAME),
            ("a.b", NAME),
        ];
        for (ptx, form) in lines {
            assert_eq!(Refusal { ptx, message: "ptxas input.ptx, line 1; error : no" }.form().unwrap(), form);
        }
    }
}
