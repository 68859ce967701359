//! Writes SPIR-V that has debug info and calls, and as little else as a reader needs.

use std::collections::HashMap;

const MAGIC: u32 = 0x0723_0203;
const OP_STRING: u32 = 7;
const OP_LINE: u32 = 8;
const OP_EXT_INST_IMPORT: u32 = 11;
const OP_EXT_INST: u32 = 12;
const OP_ENTRY_POINT: u32 = 15;
const OP_CONSTANT: u32 = 43;
const OP_FUNCTION: u32 = 54;
const OP_FUNCTION_END: u32 = 56;
const OP_FUNCTION_CALL: u32 = 57;
const OP_FADD: u32 = 129;
const OP_LABEL: u32 = 248;
const DEBUG_FUNCTION: u32 = 20;
const DEBUG_SCOPE: u32 = 23;
const DEBUG_INLINED_AT: u32 = 25;
const DEBUG_SOURCE: u32 = 35;
const DEBUG_LINE: u32 = 103;
const KERNEL_MODEL: u32 = 6;

/// Stands wherever an id is needed that no reader follows, such as a type.
const UNUSED: u32 = 1;
const DEBUG_SET: u32 = 2;
/// The functions' ids start here, and all other ids follow them.
const FIRST_FUNCTION: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    OpenCl100,
    Shader100,
    Shader200,
}

/// A frame. Its function is declared on line 1 of the same file.
#[derive(Clone, Copy)]
pub struct SourceLine {
    pub function: &'static str,
    pub file: &'static str,
    pub line: u32,
}

#[derive(Clone)]
pub struct Operation {
    /// Innermost first.
    pub chain: Vec<SourceLine>,
    /// The index of the function that it calls. Without one, it is an addition.
    pub callee: Option<u32>,
}

/// Each function is a list of operations. The first is the entry point of `kernel`.
pub fn spirv(dialect: Dialect, kernel: &str, functions: &[Vec<Operation>]) -> Vec<u8> {
    let next_id = FIRST_FUNCTION + functions.len() as u32;
    let mut writer = Writer { dialect, next_id, globals: Vec::new(), code: Vec::new(), scopes: HashMap::new() };
    let set_name = match dialect {
        Dialect::OpenCl100 => "OpenCL.DebugInfo.100",
        Dialect::Shader100 => "NonSemantic.Shader.DebugInfo.100",
        Dialect::Shader200 => "NonSemantic.Shader.DebugInfo.200",
    };
    push(&mut writer.globals, OP_EXT_INST_IMPORT, &[&[DEBUG_SET], &text(set_name)]);
    push(&mut writer.globals, OP_ENTRY_POINT, &[&[KERNEL_MODEL, FIRST_FUNCTION], &text(kernel)]);
    for (id, operations) in (FIRST_FUNCTION..).zip(functions) {
        writer.function(id, operations);
    }
    let header = [MAGIC, 0x1_0000, 0, writer.next_id, 0];
    [&header[..], &writer.globals, &writer.code].concat().into_iter().flat_map(u32::to_le_bytes).collect()
}

fn push(words: &mut Vec<u32>, opcode: u32, operands: &[&[u32]]) {
    let operands = operands.concat();
    words.push((operands.len() as u32 + 1) << 16 | opcode);
    words.extend(operands);
}

fn text(text: &str) -> Vec<u32> {
    let padded = [text.as_bytes(), &[0; 4]].concat();
    padded.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

struct Writer {
    dialect: Dialect,
    next_id: u32,
    globals: Vec<u32>,
    code: Vec<u32>,
    /// By the function's name.
    scopes: HashMap<&'static str, FunctionScope>,
}

#[derive(Clone, Copy)]
struct FunctionScope {
    path: u32,
    source: u32,
    function: u32,
}

impl Writer {
    fn id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    fn string(&mut self, value: &str) -> u32 {
        let id = self.id();
        push(&mut self.globals, OP_STRING, &[&[id], &text(value)]);
        id
    }

    fn number(&mut self, value: u32) -> u32 {
        if self.dialect == Dialect::OpenCl100 {
            return value;
        }
        let id = self.id();
        push(&mut self.globals, OP_CONSTANT, &[&[UNUSED, id, value]]);
        id
    }

    fn debug_global(&mut self, kind: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        push(&mut self.globals, OP_EXT_INST, &[&[UNUSED, id, DEBUG_SET, kind], operands]);
        id
    }

    fn debug_in_code(&mut self, kind: u32, operands: &[u32]) {
        let id = self.id();
        push(&mut self.code, OP_EXT_INST, &[&[UNUSED, id, DEBUG_SET, kind], operands]);
    }

    fn scope(&mut self, frame: SourceLine) -> FunctionScope {
        if let Some(&known) = self.scopes.get(frame.function) {
            return known;
        }
        let (name, path, line) = (self.string(frame.function), self.string(frame.file), self.number(1));
        let source = self.debug_global(DEBUG_SOURCE, &[path]);
        let function = self.debug_global(DEBUG_FUNCTION, &[name, UNUSED, source, line]);
        *self.scopes.entry(frame.function).or_insert(FunctionScope { path, source, function })
    }

    fn function(&mut self, id: u32, operations: &[Operation]) {
        push(&mut self.code, OP_FUNCTION, &[&[UNUSED, id, 0, UNUSED]]);
        let label = self.id();
        push(&mut self.code, OP_LABEL, &[&[label]]);
        for operation in operations {
            self.position(&operation.chain);
            let result = self.id();
            match operation.callee {
                Some(callee) => push(&mut self.code, OP_FUNCTION_CALL, &[&[UNUSED, result, FIRST_FUNCTION + callee]]),
                None => push(&mut self.code, OP_FADD, &[&[UNUSED, result, UNUSED, UNUSED]]),
            }
        }
        push(&mut self.code, OP_FUNCTION_END, &[]);
    }

    fn position(&mut self, chain: &[SourceLine]) {
        let mut inlined_at = None;
        for &call in chain[1..].iter().rev() {
            let mut operands = vec![self.number(call.line)];
            if self.dialect == Dialect::Shader200 {
                operands.push(self.number(5));
            }
            operands.push(self.scope(call).function);
            operands.extend(inlined_at);
            inlined_at = Some(self.debug_global(DEBUG_INLINED_AT, &operands));
        }
        let scope = self.scope(chain[0]);
        self.debug_in_code(DEBUG_SCOPE, &[scope.function].into_iter().chain(inlined_at).collect::<Vec<_>>());
        let (line, column) = (self.number(chain[0].line), self.number(0));
        match self.dialect {
            Dialect::OpenCl100 => push(&mut self.code, OP_LINE, &[&[scope.path, line, column]]),
            Dialect::Shader100 | Dialect::Shader200 => {
                self.debug_in_code(DEBUG_LINE, &[scope.source, line, line, column, column])
            }
        }
    }
}
