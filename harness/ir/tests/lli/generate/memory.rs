//! Aggregates, variables, calls, and the instructions and intrinsics that reach memory.

use super::{Builder, Ty};

impl Builder {
    pub fn memory_operation(&mut self, ty: Ty) {
        let is_atomic = ty.lanes == 1 && ty == ty.widened() && ty.bits() <= 64;
        match self.rng.u8(..6) {
            0..3 if is_atomic => self.atomic(ty),
            0..3 if ty.lanes > 1 && ty == ty.widened() => self.masked(ty),
            3 => self.bytes(ty.widened()),
            _ => self.aggregate(ty),
        }
    }

    fn atomic(&mut self, ty: Ty) {
        let (pointer, value) = (self.drawn_slot(ty), self.operand(ty));
        let ordering = self.word("monotonic acquire release acq_rel seq_cst");
        if ty.is_integer() && self.rng.u8(..4) == 0 {
            let expected =
                if self.rng.bool() { self.assign(format!("load {ty}, ptr {pointer}")) } else { self.operand(ty) };
            let pair =
                self.assign(format!("cmpxchg ptr {pointer}, {ty} {expected}, {ty} {value} {ordering} monotonic"));
            self.result(ty, format!("extractvalue {{ {ty}, i1 }} {pair}, 0"));
            return self.result(Ty::integer(1), format!("extractvalue {{ {ty}, i1 }} {pair}, 1"));
        }
        let name = self.word(match ty.is_integer() {
            true => "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat",
            false => "xchg fadd fsub fmax fmin fmaximum fminimum",
        });
        self.result(ty, format!("atomicrmw {name} ptr {pointer}, {ty} {value} {ordering}"));
    }

    fn masked(&mut self, ty: Ty) {
        let (base, mask, value) = (self.drawn_slot(ty), self.operands(&[ty.with_bits(1)]), self.operands(&[ty]));
        let (load, store, pointer) = if self.rng.bool() {
            ("load", "store", format!("ptr {base}"))
        } else {
            let indices = self.constant_of(ty.with_bits(32), |rng| rng.u128(..u128::from(ty.lanes)));
            let all = self.assign(format!("getelementptr {}, ptr {base}, {} {indices}", ty.scalar(), ty.with_bits(32)));
            ("gather", "scatter", format!("<{} x ptr> {all}", ty.lanes))
        };
        self.result(ty, format!("call {ty} @llvm.masked.{load}({pointer}, i32 1, {mask}, {value})"));
        self.emit(format!("call void @llvm.masked.{store}({value}, {pointer}, i32 1, {mask})"));
    }

    /// Copies or fills a part of some bytes, and loads across it.
    fn bytes(&mut self, ty: Ty) {
        let contents: Vec<_> = (0..48).map(|_| self.rng.u8(..)).collect();
        let (base, length) = (self.slot(&contents), self.rng.u8(..=16));
        let [near, far, loaded] = [0..8, 20..32, 0..8].map(|offsets| {
            let offset = self.rng.u8(offsets);
            self.assign(format!("getelementptr nuw i8, ptr {base}, i16 {offset}"))
        });
        let (name, source) = match self.rng.u8(..3) {
            0 => ("memcpy", format!("ptr {far}")),
            1 => ("memmove", format!("ptr {loaded}")),
            _ => ("memset", self.operands(&[Ty::integer(8)])),
        };
        self.emit(format!("call void @llvm.{name}(ptr {near}, {source}, i64 {length}, i1 false)"));
        self.result(ty, format!("load {ty}, ptr {loaded}, align 1"));
    }

    /// Puts a struct in a variable or on the stack, and reads a member back, perhaps in a callee's copy.
    fn aggregate(&mut self, ty: Ty) {
        // Where the elements of a vector of odd integers lie is the target's choice.
        let ty = if ty.lanes > 1 { ty.widened() } else { ty };
        let (first, (open, close)) = (self.any_type().scalar(), self.pick(&[("{", "}"), ("<{", "}>")]));
        let record = format!("{open} {first}, [2 x {ty}] {close}");
        let [head, a, b] = [first, ty, ty].map(|ty| format!("{ty} {}", self.constant(ty)));
        let constant = format!("{record} {open} {head}, [2 x {ty}] [{a}, {b}] {close}");
        let base = if self.rng.bool() {
            let (name, kind) = (self.global_name(), self.word("global constant"));
            self.case.text += &format!("{name} = internal {kind} {constant}, align 16\n");
            name
        } else {
            // The x86 back end drops a store of `undef`, and then takes the spare bits of an odd integer for zeros.
            let value = if ty == ty.widened() { self.operand(ty) } else { self.input(ty) };
            let place = self.assign(format!("alloca {record}, align 16"));
            let whole = self.assign(format!("insertvalue {constant}, {ty} {value}, 1, 1"));
            self.emit(format!("store {record} {whole}, ptr {place}, align 16"));
            place
        };
        let (bit, flags) = (self.operand(Ty::integer(1)), self.flags("inbounds nusw nuw"));
        let index = self.assign(format!("zext i1 {bit} to i32"));
        let member =
            |base: &str, index: &str| format!("getelementptr {flags}{record}, ptr {base}, i32 0, i32 1, i32 {index}");
        if self.rng.bool() {
            let (callee, pointer) = (self.global_name(), format!("ptr byval({record}) align 16"));
            self.case.text += &format!(
                "define internal {ty} {callee}({pointer} %copy, i32 %index) {{\n  %member = {}\n  \
                 %old = load {ty}, ptr %member, align 1\n  store {a}, ptr %member, align 1\n  ret {ty} %old\n}}\n",
                member("%copy", "%index")
            );
            self.result(ty, format!("call {ty} {callee}({pointer} {base}, i32 {index})"));
        }
        let pointer = self.assign(member(&base, &index));
        self.result(ty, format!("load {ty}, ptr {pointer}, align 1"));
        // The offset tests the layout.
        let [start, end] = [base, pointer].map(|pointer| self.assign(format!("ptrtoint ptr {pointer} to i4")));
        self.result(Ty::integer(4), format!("sub i4 {end}, {start}"));
    }
}
