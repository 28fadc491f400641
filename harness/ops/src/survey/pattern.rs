//! The little language of the templates: `<a|b>` is a choice, `<T=a|b>` names it, and `$T` repeats it.

/// The text with each combination of choices.
pub fn expand(template: &str) -> Vec<String> {
    let Some((before, rest)) = template.split_once('<') else { return vec![template.into()] };
    let (choices, after) = rest.split_once('>').expect("a template closes its brackets");
    let (name, choices) = choices.split_once('=').unwrap_or(("-", choices));
    let with = |choice: &str| expand(&format!("{before}{choice}{after}").replace(&format!("${name}"), choice));
    choices.split('|').flat_map(with).collect()
}

#[test]
fn a_named_choice_is_the_same_wherever_it_stands() {
    assert_eq!(expand("$T<|.s>.<T=a|b> $T"), ["a.a a", "b.b b", "a.s.a a", "b.s.b b"]);
}
