//! Branches, switches and loops, with their phis.

use super::{Builder, Ty};

impl Builder {
    fn start_block(&mut self, label: &str) {
        self.body += &format!("{label}:\n");
        self.block = label.into();
    }

    /// Adds a nested statement, and returns a value that may come from it.
    fn nested(&mut self, ty: Ty) -> String {
        let outer = self.values.len();
        self.depth += 1;
        self.statement();
        let value = self.operand(ty);
        self.depth -= 1;
        self.values.truncate(outer);
        value
    }

    pub fn control_flow(&mut self, ty: Ty) {
        let [first, second, join] = [(); 3].map(|()| self.fresh_name());
        let (before, start) = (self.block.clone(), self.operand(ty));
        let mut incoming = Vec::new();
        match self.rng.u8(..3) {
            0 => return self.counted_loop(ty, &start),
            1 => {
                let condition = self.operand(Ty::integer(1));
                self.emit(format!("br i1 {condition}, label %{first}, label %{second}"));
            }
            _ => {
                // Two cases share an edge, which the phi must then list twice.
                let selector = self.operand(Ty::integer(3));
                let cases = format!("i3 0, label %{second} i3 -1, label %{join} i3 3, label %{join}");
                self.emit(format!("switch i3 {selector}, label %{first} [ {cases} ]"));
                incoming = vec![format!("[ {start}, %{before} ]"); 2];
            }
        }
        for label in [first, second] {
            self.start_block(&label);
            let value = self.nested(ty);
            incoming.push(format!("[ {value}, %{} ]", self.block));
            self.emit(format!("br label %{join}"));
        }
        self.start_block(&join);
        self.result(ty, format!("phi {ty} {}", incoming.join(", ")));
    }

    /// One phi takes the other's old value, which goes wrong unless all phis read before any is written.
    fn counted_loop(&mut self, ty: Ty, start: &str) {
        let [head, latch, exit, count, next, newer, older, carried] = [(); 8].map(|()| self.fresh_name());
        let (before, other, trips) = (self.block.clone(), self.operand(ty), self.rng.u8(1..5));
        self.emit(format!("br label %{head}"));
        self.start_block(&head);
        self.emit(format!("%{count} = phi i8 [ 0, %{before} ], [ %{next}, %{latch} ]"));
        self.emit(format!("%{newer} = phi {ty} [ {start}, %{before} ], [ %{carried}, %{latch} ]"));
        self.emit(format!("%{older} = phi {ty} [ {other}, %{before} ], [ %{newer}, %{latch} ]"));
        self.values.extend([(ty, format!("%{newer}")), (Ty::integer(8), format!("%{count}"))]);
        let value = self.nested(ty);
        self.emit(format!("br label %{latch}"));
        self.start_block(&latch);
        self.emit(format!("%{carried} = {} {ty} {value}, %{older}", if ty.is_integer() { "add" } else { "fadd" }));
        self.emit(format!("%{next} = add nuw i8 %{count}, 1"));
        let goes_on = self.assign(format!("icmp ult i8 %{next}, {trips}"));
        self.emit(format!("br i1 {goes_on}, label %{head}, label %{exit}"));
        self.start_block(&exit);
        self.publish(ty, format!("%{older}"), "phi".into());
    }
}
