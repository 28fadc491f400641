//! Kernels around functions, and bodies for the functions of other modules, so that any function can be launched.
//!
//! Both are IR, and go through the compiler with the module. So nothing here knows the calling convention, and a caller
//! and a callee that disagree on it are caught.

use crate::{
    Attributes, CLUSTER, CONSTANT, Entity, Function, GENERIC, GLOBAL, LOCAL, Layout, Module, Op, Parameter, SHARED,
    Type,
};
use std::fmt::Write;

/// The names of all that is added start with it.
pub const ADDED_PREFIX: &str = "nvconform_";

/// What a pointer into shared, local or constant memory points to.
pub const NARROW_BYTES: u64 = 256;

/// The calls of a function of another module whose arguments are kept, before the first are overwritten.
const KEPT_CALLS: u32 = 128;

const MOST_LEAVES: u64 = 512;

/// How a function is launched.
#[derive(Clone, Debug)]
pub struct Entry {
    pub function: String,
    pub kernel: String,
    /// `None` if the function is the kernel. Otherwise the kernel takes two arrays of records, one for each thread.
    pub records: Option<[Record; 2]>,
}

/// The leaves of a function's arguments, or those of its result.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub slots: Vec<Slot>,
    pub size: usize,
}

#[derive(Clone, Debug)]
pub struct Slot {
    /// The parameter that it belongs to, if any.
    pub parameter: usize,
    /// A global pointer stands for one into shared or local memory, and an integer for one that points to no memory.
    pub ty: Type,
    pub offset: usize,
}

/// A function's text as it is being written.
#[derive(Default)]
struct Body {
    layout: Layout,
    text: String,
    values: usize,
    /// The variables that it needs.
    variables: String,
    /// What must run after the call.
    epilogue: Vec<String>,
}

const GLOBAL_POINTER: Type = Type::Pointer(GLOBAL);
const BARRIER: &str = r#"call void asm sideeffect "bar.sync 0;", "~{memory}"() convergent"#;

/// The type in which a leaf lies in a record.
fn stored_type(leaf: &Type, layout: Layout) -> Type {
    match *leaf {
        Type::Pointer(SHARED | CLUSTER | LOCAL) => GLOBAL_POINTER,
        Type::Pointer(GENERIC | GLOBAL) | Type::Float(_) => leaf.clone(),
        _ => Type::Int(layout.bits(leaf).next_power_of_two().max(8)),
    }
}

impl Record {
    fn add(&mut self, parameter: usize, ty: Type, layout: Layout) -> usize {
        let offset = self.size.next_multiple_of(layout.size(&ty) as usize);
        self.size = offset + layout.size(&ty) as usize;
        self.slots.push(Slot { parameter, ty, offset });
        offset
    }

    /// The distance between two threads' records.
    pub fn stride(&self) -> usize {
        self.size.max(1).next_multiple_of(16)
    }
}

impl Body {
    fn run(&mut self, instruction: &str) {
        _ = writeln!(self.text, "  {instruction}");
    }

    fn value(&mut self, instruction: String) -> String {
        self.values += 1;
        self.run(&format!("%v{} = {instruction}", self.values));
        format!("%v{}", self.values)
    }

    fn at(&mut self, record: &str, offset: usize) -> String {
        if offset == 0 {
            record.into()
        } else {
            self.value(format!("getelementptr i8, {GLOBAL_POINTER} {record}, i64 {offset}"))
        }
    }

    /// A value of any type, from what `leaf` gives for each of its leaves.
    fn build(&mut self, ty: &Type, leaf: &mut dyn FnMut(&mut Body, &Type) -> String) -> String {
        let Some(count) = ty.members() else { return leaf(self, ty) };
        (0..count).filter_map(|index| Some((index, ty.member(index)?))).fold(
            "zeroinitializer".into(),
            |whole, (index, member)| {
                let part = self.build(member, leaf);
                self.value(match ty {
                    Type::Vector(..) => format!("insertelement {ty} {whole}, {member} {part}, i32 {index}"),
                    _ => format!("insertvalue {ty} {whole}, {member} {part}, {index}"),
                })
            },
        )
    }

    fn load_leaf(&mut self, ty: &Type, (base, record): (&str, &mut Record), parameter: usize) -> (Type, String) {
        let stored = stored_type(ty, self.layout);
        let address = self.at(base, record.add(parameter, stored.clone(), self.layout));
        if let (Type::Int(_), Some(slot)) = (ty, record.slots.last_mut()) {
            slot.ty = ty.clone();
        }
        let value = self.value(format!("load {stored}, {GLOBAL_POINTER} {address}"));
        match ty {
            _ if *ty == stored || stored == GLOBAL_POINTER => (stored, value),
            Type::Pointer(_) => (ty.clone(), self.value(format!("inttoptr {stored} {value} to {ty}"))),
            _ => (ty.clone(), self.value(format!("trunc {stored} {value} to {ty}"))),
        }
    }

    /// Stores each leaf of a value in a record.
    fn store(&mut self, ty: &Type, value: &str, base: &str, record: &mut Record) {
        let Some(count) = ty.members() else {
            let stored = Type::Int(self.layout.bits(ty).next_power_of_two().max(8));
            let (stored, value) = match ty {
                Type::Void => return,
                Type::Int(_) if *ty != stored => (&stored, self.value(format!("zext {ty} {value} to {stored}"))),
                _ => (ty, value.into()),
            };
            let address = self.at(base, record.add(0, stored.clone(), self.layout));
            return self.run(&format!("store {stored} {value}, {GLOBAL_POINTER} {address}"));
        };
        for (index, member) in (0..count).filter_map(|index| Some((index, ty.member(index)?))) {
            let part = self.value(match ty {
                Type::Vector(..) => format!("extractelement {ty} {value}, i32 {index}"),
                _ => format!("extractvalue {ty} {value}, {index}"),
            });
            self.store(member, &part, base, record);
        }
    }

    /// A pointer into shared or local memory, which holds a copy of a buffer for the time of the call.
    fn lend(&mut self, space: u32, buffer: &str, name: &str) -> String {
        let (own_space, own, length) = if space == LOCAL {
            (GENERIC, self.value(format!("alloca [{NARROW_BYTES} x i8], align 32")), NARROW_BYTES.to_string())
        } else {
            _ = writeln!(
                self.variables,
                "@{name} = internal addrspace(3) global [{NARROW_BYTES} x i8] undef, align 128"
            );
            let is_first = self.value("icmp eq i32 %thread, 0".into());
            (SHARED, format!("@{name}"), self.value(format!("select i1 {is_first}, i64 {NARROW_BYTES}, i64 0")))
        };
        let copy = |to: (u32, &str), from: (u32, &str)| {
            let (target, source) = (Type::Pointer(to.0), Type::Pointer(from.0));
            format!(
                "call void @llvm.memcpy.p{}.p{}.i64({target} {}, {source} {}, i64 {length}, i1 false)",
                to.0, from.0, to.1, from.1
            )
        };
        let barrier = (space != LOCAL).then(|| BARRIER.to_string());
        [copy((own_space, &own), (GLOBAL, buffer))].into_iter().chain(barrier.clone()).for_each(|line| self.run(&line));
        self.epilogue.extend(barrier.into_iter().chain([copy((GLOBAL, buffer), (own_space, &own))]));
        let own_type = Type::Pointer(own_space);
        let (through, own) = if space == CLUSTER {
            (Type::Pointer(GENERIC), self.value(format!("addrspacecast {own_type} {own} to ptr")))
        } else {
            (own_type, own)
        };
        if space == SHARED {
            own
        } else {
            self.value(format!("addrspacecast {through} {own} to {}", Type::Pointer(space)))
        }
    }
}

fn require_plain(function: &Function) -> Result<(), String> {
    let types = || function.parameters.iter().map(|own| &own.ty).chain([&function.result]);
    match types().find(|ty| !ty.is_runnable()) {
        Some(ty) => Err(format!("the core has no values of type {ty}")),
        None if types().map(Type::leaf_count).fold(0, u64::saturating_add) > MOST_LEAVES => {
            Err(format!("it takes or gives more than {MOST_LEAVES} values"))
        }
        None => Ok(()),
    }
}

/// Those of some attributes that a call must repeat, since they decide how values are passed.
fn convention(attributes: &Attributes) -> Attributes {
    let decides = |name: &str| {
        ["byval", "sret", "align", "alignstack", "zeroext", "signext", "inreg", "ptx_device"].contains(&name)
            || name.ends_with("cc")
    };
    Attributes(attributes.0.iter().filter(|own| decides(&own.name)).cloned().collect())
}

fn wrapper(function: &Function, kernel: &str, layout: Layout) -> (String, [Record; 2]) {
    let (mut body, mut inputs, mut outputs) =
        (Body { layout, ..Body::default() }, Record::default(), Record::default());
    let mut arguments = Vec::new();
    for (index, parameter) in function.parameters.iter().enumerate() {
        let value = body.build(&parameter.ty, &mut |body, leaf| {
            let name = format!("{kernel}_{}", body.values);
            if *leaf == Type::Pointer(CONSTANT) {
                body.values += 1;
                _ = writeln!(body.variables, "@{name} = addrspace(4) externally_initialized global [{NARROW_BYTES} x i8] zeroinitializer, align 128");
                return format!("@{name}");
            }
            match (body.load_leaf(leaf, ("%in", &mut inputs), index), leaf) {
                ((ty, buffer), &Type::Pointer(space)) if ty != *leaf => body.lend(space, &buffer, &name),
                ((_, value), _) => value,
            }
        });
        arguments.push(format!("{}{} {value}", parameter.ty, convention(&parameter.attributes)));
    }
    let types: Vec<_> = function.parameters.iter().map(|own| own.ty.to_string()).chain(["...".into()]).collect();
    let signature = if function.is_variadic { format!(" ({})", types.join(", ")) } else { String::new() };
    let call = format!(
        "call{} {}{signature} @{}({}) noinline nobuiltin",
        convention(&function.prefix),
        function.result,
        function.name,
        arguments.join(", ")
    );
    if function.result == Type::Void {
        body.run(&call)
    } else {
        let result = body.value(call);
        body.store(&function.result, &result, "%out", &mut outputs)
    }
    std::mem::take(&mut body.epilogue).iter().for_each(|line| body.run(line));
    let (Body { text, variables, .. }, strides) = (body, [inputs.stride(), outputs.stride()]);
    let text = format!(
        "{variables}define ptx_kernel void @{kernel}({GLOBAL_POINTER} %arguments, {GLOBAL_POINTER} %results) {{\n  \
         %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n  \
         %in = getelementptr [{} x i8], {GLOBAL_POINTER} %arguments, i32 %thread\n  \
         %out = getelementptr [{} x i8], {GLOBAL_POINTER} %results, i32 %thread\n{text}  ret void\n}}\n",
        strides[0], strides[1]
    );
    (text, [inputs, outputs])
}

/// A body for a function of another module. It counts its calls, keeps the arguments of each in a record of its own,
/// and takes its result from a variable.
fn stand_in(declared: &Function, layout: Layout) -> String {
    let (mut body, mut inputs, mut outputs) =
        (Body { layout, ..Body::default() }, Record::default(), Record::default());
    let name: String =
        declared.plain_name().chars().map(|own| if own.is_ascii_alphanumeric() { own } else { '_' }).collect();
    let [calls, given, taken] = ["calls", "arguments", "result"].map(|role| format!("@{ADDED_PREFIX}{name}_{role}"));
    let mut parameters = Vec::new();
    for (index, Parameter { ty, attributes, .. }) in declared.parameters.iter().enumerate() {
        parameters.push(format!("{ty}{} %a{index}", convention(attributes)));
        match attributes.by_value().filter(|own| own.is_runnable() && own.leaf_count() <= MOST_LEAVES) {
            Some(pointee) => {
                let value = body.value(format!("load {pointee}, {ty} %a{index}, align 1"));
                body.store(pointee, &value, "%record", &mut outputs)
            }
            None => body.store(ty, &format!("%a{index}"), "%record", &mut outputs),
        }
    }
    parameters.extend(declared.is_variadic.then(|| "...".into()));
    let result = match &declared.result {
        Type::Void => String::new(),
        ty => body.build(ty, &mut |body, leaf| match leaf {
            Type::Pointer(SHARED | CLUSTER | LOCAL) => "null".into(),
            _ => body.load_leaf(leaf, (&taken, &mut inputs), 0).1,
        }),
    };
    let (prefix, ty, record) = (convention(&declared.prefix), &declared.result, format!("[{} x i8]", outputs.stride()));
    let lines = [
        format!("{calls} = addrspace(1) global i32 0"),
        format!("{given} = addrspace(1) global [{KEPT_CALLS} x {record}] zeroinitializer, align 16"),
        format!(
            "{taken} = addrspace(1) externally_initialized global [{} x i8] zeroinitializer, align 16",
            inputs.stride()
        ),
        format!("define{prefix} {ty} @{}({}) noinline nobuiltin {{", declared.name, parameters.join(", ")),
        format!("  %call = atomicrmw add {GLOBAL_POINTER} {calls}, i32 1 syncscope(\"device\") monotonic"),
        format!("  %kept = urem i32 %call, {KEPT_CALLS}"),
        format!("  %record = getelementptr {record}, {GLOBAL_POINTER} {given}, i32 %kept"),
        format!("{}  ret {ty} {result}\n}}\n", body.text),
    ];
    lines.join("\n")
}

impl Module {
    /// The text of the module with all that it takes to launch some of its functions, and how each is launched. The
    /// text is `None` if nothing had to be added.
    pub fn harness(&self, functions: &[&str], layout: Layout) -> (Option<String>, Vec<Result<Entry, String>>) {
        let (mut module, mut added) = (self.clone(), String::new());
        let mut entry = |(index, &name): (usize, &&str)| {
            let obstacle = || {
                self.text(&format!("@{name}"))
                    .and_then(|text| text.obstacle.clone())
                    .unwrap_or("it is no function".into())
            };
            let function = self.function(name).filter(|own| own.is_defined()).ok_or_else(obstacle)?;
            if function.is_kernel() {
                return Ok(Entry { function: name.into(), kernel: name.into(), records: None });
            }
            require_plain(function)?;
            let kernel = format!("{ADDED_PREFIX}{index}");
            let (text, records) = wrapper(function, &kernel, layout);
            added += &text;
            Ok(Entry { function: name.into(), kernel, records: Some(records) })
        };
        let entries = functions.iter().enumerate().map(&mut entry).collect();

        let is_foreign = |own: &Function| {
            !own.is_defined()
                && !own.is_kernel()
                && !own.name.starts_with("llvm.")
                && !own.name.starts_with("__nvvm_")
                && require_plain(own).is_ok()
        };
        let foreign: Vec<_> = self.functions().filter(|own| is_foreign(own)).collect();
        added.extend(foreign.iter().map(|own| stand_in(own, layout)));
        module.entities.retain(|entity| !matches!(entity, Entity::Function(function) if is_foreign(function)));
        // What a call promised of the unknown function, such as that it touches no memory, does not hold for this one.
        for instruction in module.instructions_mut() {
            let is_stood_in = instruction.callee().is_some_and(|name| foreign.iter().any(|own| *own.name == *name));
            if let (Op::Call(call), true) = (&mut instruction.op, is_stood_in) {
                call.suffix = Attributes::default();
            }
        }
        let memcpy = |to: u32, from: u32| {
            (
                format!("llvm.memcpy.p{to}.p{from}.i64"),
                format!("void @{{}}({}, {}, i64, i1)", Type::Pointer(to), Type::Pointer(from)),
            )
        };
        let thread = ("llvm.nvvm.read.ptx.sreg.tid.x".into(), "i32 @{}()".into());
        for (name, signature) in
            [thread, memcpy(GENERIC, GLOBAL), memcpy(GLOBAL, GENERIC), memcpy(SHARED, GLOBAL), memcpy(GLOBAL, SHARED)]
        {
            if added.contains(&name) && self.function(&name).is_none() {
                _ = writeln!(added, "declare {}", signature.replace("{}", &name));
            }
        }
        ((!added.is_empty()).then(|| format!("{module}{added}")), entries)
    }
}
