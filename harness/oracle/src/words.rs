//! A difference as a reader needs it: what came out, what should have, and on which inputs.

use crate::{forms::Forms, trial::Mismatch};
use nvconform_ir::{Record, Slot};
use nvconform_isa::{Invocation, invocation::Contents};

/// The bytes of a buffer that a message shows, and the most inputs.
const SHOWN_BYTES: usize = 16;
const SHOWN_INPUTS: usize = 12;

fn as_number(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode(bytes.iter().rev().copied().collect::<Vec<_>>()))
}

fn as_bytes(bytes: &[u8]) -> String {
    bytes.iter().take(SHOWN_BYTES).map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

/// A value at an offset, or the start of what it points to.
fn value(launch: &Invocation, contents: &Contents, offset: usize, size: usize) -> String {
    let pointee = contents
        .references
        .iter()
        .find(|own| own.at == offset)
        .and_then(|own| Some((launch.buffers.get(own.buffer)?, own.offset)));
    match pointee {
        Some(((name, own), offset)) => {
            format!("{name} + {offset}, which holds {}", as_bytes(own.bytes.get(offset as usize..).unwrap_or_default()))
        }
        None if size > SHOWN_BYTES => as_bytes(&contents.bytes[offset..]),
        None => as_number(&contents.bytes[offset..][..size]),
    }
}

fn size_of(slot: &Slot) -> usize {
    nvconform_ir::Layout::default().store_size(&slot.ty) as usize
}

fn inputs(forms: &Forms, launch: &Invocation, thread: usize) -> String {
    let values: Vec<_> = match &forms.entry.records {
        Some([record, _]) => {
            let of_slot = |slot: &Slot| {
                (
                    slot.parameter,
                    value(launch, &launch.buffers[0].1, thread * record.stride() + slot.offset, size_of(slot)),
                )
            };
            record.slots.iter().map(of_slot).collect()
        }
        None => launch.arguments.iter().map(|own| value(launch, own, 0, own.bytes.len())).enumerate().collect(),
    };
    let parameter = |own: &[(usize, String)]| {
        let leaves: Vec<_> = own.iter().take(SHOWN_INPUTS).map(|(_, value)| value.as_str()).collect();
        format!("\n  %{} = {}", forms.parameters[own[0].0], leaves.join(", "))
    };
    let parameters: String = values.chunk_by(|a, b| a.0 == b.0).take(SHOWN_INPUTS).map(parameter).collect();
    if parameters.is_empty() { parameters } else { format!(", given{parameters}") }
}

/// The thread and the leaf of a result that a byte of the results belongs to.
fn result_at(record: &Record, at: usize) -> Option<(usize, usize, std::ops::Range<usize>)> {
    let (thread, offset) = (at / record.stride(), at % record.stride());
    let leaf = record.slots.iter().rposition(|slot| slot.offset <= offset)?;
    let start = at - offset + record.slots[leaf].offset;
    Some((thread, leaf, start..start + size_of(&record.slots[leaf])))
}

pub fn describe(forms: &Forms, launch: &Invocation, mismatch: &Mismatch) -> String {
    let (thread, sentence) = match mismatch {
        Mismatch::Memory { name, range, expected, actual } => {
            let record = forms.entry.records.as_ref().map(|[_, results]| results).filter(|_| name == "results");
            match record.and_then(|record| Some((record.slots.len(), result_at(record, range.start)?))) {
                Some((leaves, (thread, leaf, bytes))) => {
                    let what = if leaves == 1 { "the result".into() } else { format!("member {leaf} of the result") };
                    (
                        thread,
                        format!(
                            "{what} is {}, and should be {}",
                            as_number(&actual[bytes.clone()]),
                            as_number(&expected[bytes])
                        ),
                    )
                }
                None => {
                    let start = range.start / 8 * 8;
                    let shown = start..range.end.next_multiple_of(8).min(expected.len()).min(actual.len());
                    (
                        0,
                        format!(
                            "from byte {start}, {name} holds {}, and should hold {}",
                            as_bytes(&actual[shown.clone()]),
                            as_bytes(&expected[shown])
                        ),
                    )
                }
            }
        }
        Mismatch::Event(difference) if difference.is_weakening() => {
            let mut instructions = forms.input.functions().flat_map(|function| function.instructions());
            let promise = instructions
                .find(|own| Some(own.line) == difference.line)
                .map_or("one of the input".into(), |own| format!("`{own}`"));
            return format!("no access or fence that it makes is as strong as {promise}");
        }
        Mismatch::Shrunk(name, needed, declared) => {
            return format!("@{name} needs {needed} bytes, and gets {declared}");
        }
        Mismatch::Event(difference) => {
            let operands = |side: &Option<(u32, Vec<u64>)>| side.as_ref().map(|(_, operands)| format!("{operands:x?}"));
            let both = operands(&difference.actual)
                .zip(operands(&difference.expected))
                .filter(|(actual, expected)| actual != expected);
            let values = both.map_or(String::new(), |(actual, expected)| {
                format!(": its operands are {actual}, and should be {expected}")
            });
            (
                difference.thread.min(launch.block.map_or(1, |block| block[0] as usize) - 1),
                format!("{difference}{values}"),
            )
        }
        Mismatch::Stop(ending) => (0, format!("the compiled form stops at line {}: {}", ending.site.line, ending.stop)),
        Mismatch::LostTrap => (0, "the input traps, and the compiled form ends cleanly".into()),
    };
    let is_alone = launch.block.is_some_and(|block| block == [1; 3]) || forms.entry.records.is_none();
    format!(
        "{}{sentence}{}",
        if is_alone { String::new() } else { format!("in thread {thread}, ") },
        inputs(forms, launch, thread)
    )
}
