//! The instructions and intrinsics that only compute. LLVM declares an intrinsic, and mangles its name, by its use.

use super::{Builder, Element, Ty};

const FAST_MATH: &str = "nnan ninf nsz arcp contract reassoc afn";

impl Builder {
    fn intrinsic(&mut self, result: Ty, flags: &str, name: &str, operands: &[Ty], immediate: &str) {
        let operands = self.operands(operands);
        self.result(result, format!("call {flags}{result} @llvm.{name}({operands}{immediate})"));
    }

    fn binary(&mut self, result: Ty, operation: String, ty: Ty) {
        let (a, b) = (self.operand(ty), self.operand(ty));
        self.result(result, format!("{operation} {ty} {a}, {b}"));
    }

    pub fn integer_operation(&mut self, ty: Ty) {
        let bits = ty.bits();
        match self.rng.u8(..15) {
            0 | 1 => {
                let operation = format!("{} {}", self.word("add sub mul"), self.flags("nuw nsw"));
                self.binary(ty, operation, ty)
            }
            2 => {
                let operation = self.pick(&["and", "or", "xor", "or disjoint"]);
                self.binary(ty, operation.into(), ty)
            }
            3 | 4 => {
                let (name, flags) = self.pick(&[("shl", "nuw nsw"), ("lshr", "exact"), ("ashr", "exact")]);
                let (flags, value) = (self.flags(flags), self.operand(ty));
                let amount = self.constant_of(ty, |rng| rng.u128(..=u128::from(bits)));
                self.result(ty, format!("{name} {flags}{ty} {value}, {amount}"))
            }
            5 => {
                let (name, flags) = self.pick(&[("udiv", "exact"), ("sdiv", "exact"), ("urem", ""), ("srem", "")]);
                let operation = format!("{name} {}", self.flags(flags));
                self.binary(ty, operation, ty)
            }
            6 => {
                let flags = self.flags("samesign");
                let operation = format!("icmp {flags}{}", self.word("eq ne ugt uge ult ule sgt sge slt sle"));
                self.binary(ty.with_bits(1), operation, ty)
            }
            7 => {
                let (name, is_strict) = (self.word("abs ctlz cttz"), self.rng.bool());
                self.intrinsic(ty, "", name, &[ty], &format!(", i1 {is_strict}"))
            }
            8 => {
                let name =
                    self.word(if bits.is_multiple_of(16) { "bswap ctpop bitreverse" } else { "ctpop bitreverse" });
                self.intrinsic(ty, "", name, &[ty], "")
            }
            9 => {
                let name = self.word("fshl fshr");
                self.intrinsic(ty, "", name, &[ty; 3], "")
            }
            10 => {
                let (name, result) = (self.word("scmp ucmp"), self.pick(&[2, 8, 32]));
                self.intrinsic(ty.with_bits(result), "", name, &[ty; 2], "")
            }
            11 => {
                let (name, operands) = (self.word("sadd uadd ssub usub smul umul"), self.operands(&[ty; 2]));
                let pair = format!("{{ {ty}, {} }}", ty.with_bits(1));
                let both = self.assign(format!("call {pair} @llvm.{name}.with.overflow({operands})"));
                self.result(ty, format!("extractvalue {pair} {both}, 0"));
                self.result(ty.with_bits(1), format!("extractvalue {pair} {both}, 1"))
            }
            12 if ty.lanes > 1 => {
                let name = format!("vector.reduce.{}", self.word("add mul and or xor smax smin umax umin"));
                self.intrinsic(ty.scalar(), "", &name, &[ty], "")
            }
            13 => {
                let (name, value) = (self.word("sshl ushl"), self.operand(ty));
                let amount = self.constant_of(ty, |rng| rng.u128(..=u128::from(bits)));
                self.result(ty, format!("call {ty} @llvm.{name}.sat({ty} {value}, {ty} {amount})"))
            }
            _ => {
                let name = self.word("smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat");
                self.intrinsic(ty, "", name, &[ty; 2], "")
            }
        }
    }

    pub fn float_operation(&mut self, ty: Ty) {
        let flags = if self.rng.u8(..3) == 0 { self.flags(FAST_MATH) } else { String::new() };
        match self.rng.u8(..15) {
            0..4 => {
                let operation = format!("{} {flags}", self.word("fadd fsub fmul fdiv frem"));
                self.binary(ty, operation, ty)
            }
            4 => {
                let predicate = self.word("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true");
                self.binary(ty.with_bits(1), format!("fcmp {flags}{predicate}"), ty)
            }
            5 => {
                let value = self.operand(ty);
                self.result(ty, format!("fneg {flags}{ty} {value}"))
            }
            6 | 7 => {
                let name = self.word("sqrt fabs floor ceil trunc round rint nearbyint roundeven");
                self.intrinsic(ty, &flags, name, &[ty], "")
            }
            8 => {
                let name = self.word("sin cos tan tanh exp exp2 exp10 log log2 log10 pow");
                self.intrinsic(ty, &flags, name, &vec![ty; 1 + usize::from(name == "pow")], "")
            }
            // The x86 back end computes an `fma` of bfloat in float, and so rounds twice.
            9 if ty.element != Element::BFloat => {
                let name = self.word("fma fmuladd");
                self.intrinsic(ty, &flags, name, &[ty; 3], "")
            }
            10 => {
                let classes = format!(", i32 {}", self.rng.u32(..1024));
                self.intrinsic(ty.with_bits(1), "", "is.fpclass", &[ty], &classes)
            }
            11 if ty.lanes > 1 => {
                let name = self.word("fadd fmul fmax fmin fmaximum fminimum");
                let operands = if ["fadd", "fmul"].contains(&name) { &[ty.scalar(), ty][..] } else { &[ty] };
                self.intrinsic(ty.scalar(), &flags, &format!("vector.reduce.{name}"), operands, "")
            }
            11 => self.intrinsic(ty, &flags, "ldexp", &[ty, ty.with_bits(32)], ""),
            // The x86 back end crashes on some vectors.
            13 if ty.lanes == 1 => self.intrinsic(ty, &flags, "canonicalize", &[ty], ""),
            12 if ty.lanes == 1 && ty.bits() > 16 => {
                let name = self.word("lrint llrint lround llround");
                self.intrinsic(Ty::integer(64), "", name, &[ty], "")
            }
            _ => {
                let name = self.word("copysign minnum maxnum minimum maximum minimumnum maximumnum");
                self.intrinsic(ty, &flags, name, &[ty; 2], "")
            }
        }
    }

    /// Operations that feed each other under the same flags, of which only the last is an output. An optimiser
    /// rewrites no value that has other users.
    pub fn float_chain(&mut self, ty: Ty) {
        let (flags, mut value) = (self.flags(FAST_MATH) + self.word("arcp contract reassoc nsz afn"), self.input(ty));
        let mut steps = Vec::new();
        for _ in 0..self.rng.u8(2..4) {
            let mut pair = [value, self.operand(ty)];
            self.rng.shuffle(&mut pair);
            steps.push(format!("{} {flags} {ty} {}", self.word("fadd fsub fmul fdiv"), pair.join(", ")));
            value = self.assign(steps[steps.len() - 1].clone());
        }
        self.publish(ty, value, steps.join("; "));
    }

    pub fn cast(&mut self, from: Ty) {
        let mut to = from.with(self.any_element());
        // The x86 back end reaches bfloat through float, and so rounds twice, or calls a routine that libgcc may lack.
        if to.element == Element::BFloat && from.bits() > 24 && from.element != Element::Float {
            to = from.with(Element::Float);
        }
        let is_narrowing = to.bits() < from.bits();
        let (name, flags) = match (from.is_integer(), to.is_integer()) {
            (false, true) if self.rng.u8(..3) > 0 => {
                let name = self.word("fptosi.sat fptoui.sat");
                return self.intrinsic(to, "", name, &[from], "");
            }
            _ if from.bits() == to.bits() && (from.is_integer() == to.is_integer() || self.rng.bool()) => {
                ("bitcast", "")
            }
            (false, true) => (self.word("fptosi fptoui"), ""),
            (true, false) => self.pick(&[("sitofp", ""), ("uitofp", "nneg")]),
            (true, true) if is_narrowing => ("trunc", "nuw nsw"),
            (true, true) => self.pick(&[("sext", ""), ("zext", "nneg")]),
            (false, false) => (if is_narrowing { "fptrunc" } else { "fpext" }, ""),
        };
        let (flags, value) = (self.flags(flags), self.operand(from));
        self.result(to, format!("{name} {flags}{from} {value} to {to}"))
    }

    /// An instruction that chooses or moves values without changing them.
    pub fn rearrangement(&mut self, ty: Ty) {
        let (index, value) = (self.rng.u32(..=ty.lanes), self.operands(&[ty]));
        match self.rng.u8(..if ty.lanes > 1 { 8 } else { 3 }) {
            0 => self.result(ty, format!("freeze {value}")),
            1 | 2 => {
                let condition = self.pick(&[ty.with_bits(1), Ty::integer(1)]);
                let first = self.operands(&[condition, ty]);
                self.result(ty, format!("select {first}, {value}"))
            }
            3 => self.result(ty.scalar(), format!("extractelement {value}, i32 {index}")),
            4 => {
                let element = self.operands(&[ty.scalar()]);
                self.result(ty, format!("insertelement {value}, {element}, i32 {index}"))
            }
            5 | 6 if ty.bits() * ty.lanes <= 128 => {
                let whole = Ty::integer(ty.bits() * ty.lanes);
                self.result(whole, format!("bitcast {value} to {whole}"));
                let packed = self.operands(&[whole]);
                self.result(ty, format!("bitcast {packed} to {ty}"))
            }
            _ => {
                let (other, result) = (self.operands(&[ty]), Ty { lanes: self.rng.u32(2..5), ..ty });
                let mask = self.constant_of(result.with_bits(32), |rng| rng.u128(..u128::from(2 * ty.lanes)));
                self.result(result, format!("shufflevector {value}, {other}, {} {mask}", result.with_bits(32)))
            }
        }
    }
}
