//! Demangles kernel names, and matches the different ways in which tools spell them.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, DemangleWrite, ParseOptions, Symbol};

/// Nested lambdas and templates go well past the demangler's default depth.
const MAX_DEPTH: u32 = 512;
/// Back references let a short name stand for an enormous one.
const MAX_LENGTH: usize = 1 << 16;
/// The demangler recurses; a thread's default stack does not hold that depth in an unoptimised build.
const STACK_SIZE: usize = 64 << 20;
/// The depth that is tried first, on the caller's own stack.
const SHALLOW_DEPTH: u32 = 64;

/// The demangler's output. Writing fails once it is longer than [`MAX_LENGTH`].
struct BoundedString(String);

impl DemangleWrite for BoundedString {
    fn write_string(&mut self, text: &str) -> fmt::Result {
        if self.0.len() > MAX_LENGTH { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}

fn demangle(name: &str, depth: u32) -> Option<String> {
    let symbol = Symbol::new_with_options(name, &ParseOptions::default().recursion_limit(depth)).ok()?;
    let mut text = BoundedString(String::new());
    symbol.structured_demangle(&mut text, &DemangleOptions::new().recursion_limit(depth)).ok()?;
    Some(text.0)
}

/// Removes the words `typeinfo name for`. SYCL names a kernel by a type, and users leave out the words that say so.
pub fn without_typeinfo(name: &str) -> &str {
    name.strip_prefix("typeinfo name for ").unwrap_or(name)
}

/// Demangles a name that is nested too deeply for the caller's stack.
fn demangle_on_large_stack(name: &str) -> Option<String> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
        thread.spawn_scoped(scope, || demangle(name, MAX_DEPTH)).ok()?.join().ok()?
    })
}

/// The demangled name, or the name as it is if it cannot be demangled.
pub fn display_name(name: &str) -> String {
    let demangled = if name.starts_with("_Z") {
        demangle(name, SHALLOW_DEPTH).or_else(|| demangle_on_large_stack(name))
    } else {
        None
    };
    without_typeinfo(demangled.as_deref().unwrap_or(name)).to_owned()
}

/// A key that is equal for one kernel's mangled name and for its spellings by GNU, LLVM, VTune and unitrace.
///
/// They differ in spaces, in literals (`(int)8`, `8ul`, `(bool)0`), and in lambdas (`{lambda(T)#2}`, `'lambda0'(T)`).
pub fn spelling_key(name: &str) -> String {
    let display = display_name(name.trim());
    let text =
        display.replace("(bool)0", "false").replace("(bool)1", "true").replace("(anonymous namespace)", "{anonymous}");
    let text: String = text.split_whitespace().collect();
    let mut key = String::with_capacity(text.len());
    let mut rest = text.as_str();
    // For each open parenthesis: the lambda number to write after it closes.
    let mut open_parentheses: Vec<Option<u64>> = Vec::new();
    while let Some(first) = rest.chars().next() {
        let starts_a_word = !key.ends_with(|last: char| last.is_alphanumeric() || last == '_');
        if let Some((number, after)) = rest.strip_prefix("'lambda").and_then(|rest| rest.split_once("'(")) {
            // LLVM's `'lambda'` is GNU's #1, and `'lambda0'` is #2.
            key.push_str("{lambda(");
            open_parentheses.push(Some(number.parse().map_or(1, |number: u64| number.saturating_add(2))));
            rest = after;
        } else if starts_a_word && let Some(literal) = after_cast(rest) {
            rest = literal;
        } else if starts_a_word && first.is_ascii_digit() {
            // A number keeps its digits and loses its suffix.
            let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
            key.push_str(&rest[..rest.len() - after.len()]);
            rest = after.trim_start_matches(['u', 'l', 'U', 'L']);
        } else {
            key.push(first);
            rest = &rest[first.len_utf8()..];
            if first == '(' {
                open_parentheses.push(None);
            } else if first == ')'
                && let Some(Some(number)) = open_parentheses.pop()
            {
                key.push_str(&format!("#{number}}}"));
            }
        }
    }
    key
}

/// The literal after a cast such as `(unsignedlong)`.
fn after_cast(text: &str) -> Option<&str> {
    let after = text.strip_prefix('(')?.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_' || c == ':');
    after.strip_prefix(')').filter(|literal| literal.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_spelling_gives_one_key() {
        let lambda = "_ZTSZ3runRN4sycl3_V15queueEPKfS4_PfiEUlNS0_7nd_itemILi1EEEE0_";
        let arguments = "run(sycl::_V1::queue&, float const*, float const*, float*, int)";
        for (mangled, spelled) in [
            ("_ZTS4Gemm", "typeinfo name for Gemm".to_owned()),
            ("_ZTS6submitILi8ELb0EE", "submit<(int)8, (bool)0>".into()),
            ("_ZTS4fillILm16EE", "fill<16ul>".into()),
            (lambda, format!("{arguments}::'lambda0'(sycl::_V1::nd_item<1>)")),
            (lambda, format!("{arguments}::{{lambda(sycl::_V1::nd_item<(int)1>)#2}}")),
        ] {
            assert_eq!(spelling_key(mangled), spelling_key(&spelled));
        }
        assert_ne!(spelling_key(lambda), spelling_key(&format!("{arguments}::'lambda'(sycl::_V1::nd_item<1>)")));
    }

    #[test]
    fn a_deeply_nested_lambda_is_demangled() {
        let name = (0..30).fold("Z4mainEUlvE_".to_owned(), |inner, _| format!("ZN{}I{inner}E3runEvEUlvE_", "4Wrap"));
        let shown = display_name(&format!("_ZTS{name}"));
        assert_eq!(shown.matches("{lambda()#1}").count(), 31, "{shown}");
    }
}
