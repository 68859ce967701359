//! Parses a demangled name, in any tool's spelling, into a tree.
//!
//! The tree leaves out what only some tools print: spaces, ABI tags and the return types of function templates.
//! Any text gives a tree, so this also reads what people type.

use super::demangle::{TEMPLATE_LAMBDA_MARK, parsable_name};

/// Anything that is nested deeper is kept as plain text.
const MAX_DEPTH: usize = 100;
pub const ANONYMOUS_NAMESPACE: &str = "{anonymous}";
/// The longest first.
const NULL_POINTER_SPELLINGS: [(&str, &str); 4] = [
    ("(decltype(nullptr))0", "nullptr"),
    ("(std::nullptr_t)0", "nullptr"),
    ("decltype(nullptr)", "nullptr_t"),
    ("std::nullptr_t", "nullptr_t"),
];

/// A type, or a value that is a template's argument.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// Such as `float const*`, which has three parts.
    Type(Vec<Part>),
    Literal {
        type_name: String,
        value: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// Such as `sycl::item<1>`, or a keyword.
    Path(Vec<Component>),
    /// A number or a sign.
    Token(String),
    Parenthesized(Vec<Term>),
}

/// What stands between two `::`.
#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    pub name: ComponentName,
    pub arguments: Option<Vec<Term>>,
    /// Those of a function or a lambda.
    pub parameters: Option<Vec<Term>>,
    /// Such as `const`, after a method's parameters.
    pub qualifiers: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ComponentName {
    Word(String),
    /// Counted from 1.
    Lambda(u64),
    UnnamedType(u64),
}

impl Term {
    /// Reads a name that is mangled or demangled.
    pub fn of_name(name: &str) -> Self {
        let mut text = parsable_name(name.trim());
        for (spelling, ours) in NULL_POINTER_SPELLINGS {
            if text.contains(spelling) {
                text = text.replace(spelling, ours);
            }
        }
        let mut parser = Parser { rest: &text, depth: 0 };
        let mut parts = parser.parts();
        if !parser.rest.is_empty() {
            parts.push(parser.rest_as_token());
        }
        drop_return_type(&mut parts, is_function);
        Self::from_parts(parts)
    }

    /// The components, if the term is nothing but a path.
    pub fn as_path(&self) -> Option<&[Component]> {
        match self {
            Self::Type(parts) if let [Part::Path(components)] = &parts[..] => Some(components),
            _ => None,
        }
    }

    fn from_parts(mut parts: Vec<Part>) -> Self {
        // Some tools put parentheses around what an argument takes the address of.
        if let [Part::Token(sign), Part::Parenthesized(terms)] = &mut parts[..]
            && sign == "&"
            && let [Self::Type(inner)] = &mut terms[..]
        {
            let inner = std::mem::take(inner);
            parts.splice(1.., inner);
        }
        if matches!(parts.first(), Some(Part::Token(sign)) if sign == "&") {
            let mut addressed = parts.split_off(1);
            drop_return_type(&mut addressed, is_function);
            parts.append(&mut addressed);
        }
        drop_return_type(&mut parts, is_local);
        literal(&parts).unwrap_or(Self::Type(parts))
    }
}

impl Component {
    pub fn word(&self) -> Option<&str> {
        match &self.name {
            ComponentName::Word(word) => Some(word),
            _ => None,
        }
    }

    fn named(name: ComponentName) -> Self {
        Self { name, arguments: None, parameters: None, qualifiers: String::new() }
    }
}

/// Whether the path names something inside a function.
fn is_local(path: &[Component]) -> bool {
    path.split_last().is_some_and(|(_, outer)| outer.iter().any(|component| component.parameters.is_some()))
}

fn is_function(path: &[Component]) -> bool {
    path.last().is_some_and(|last| last.word().is_some() && last.parameters.is_some())
}

/// Only a return type can stand before a function's name.
fn drop_return_type(parts: &mut Vec<Part>, names_function: fn(&[Component]) -> bool) {
    if let Some(start) = parts.iter().rposition(|part| matches!(part, Part::Path(path) if names_function(path))) {
        parts.drain(..start);
    }
}

/// Reads `8ul`, `(unsigned long)8`, `true` and `(bool)1`.
fn literal(parts: &[Part]) -> Option<Term> {
    let (cast, number) = match parts {
        [Part::Token(number)] => (None, number),
        [Part::Parenthesized(cast), Part::Token(number)] => (Some(super::key::whole_list(cast)), number),
        [Part::Path(path)] if let [only] = &path[..] => {
            let value = only.word().filter(|word| matches!(*word, "true" | "false"))?;
            return Some(Term::Literal { type_name: "bool".into(), value: value.into() });
        }
        _ => return None,
    };
    let digits = number.trim_end_matches(['u', 'l', 'U', 'L']);
    if !starts_with_number(digits) {
        return None;
    }
    let by_suffix = match number[digits.len()..].to_ascii_lowercase().as_str() {
        "u" => "unsigned int",
        "l" => "long",
        "ul" => "unsigned long",
        "ll" => "long long",
        "ull" => "unsigned long long",
        _ => "int",
    };
    let type_name = cast.unwrap_or_else(|| by_suffix.into());
    let value = match (type_name.as_str(), digits) {
        ("bool", "0") => "false",
        ("bool", "1") => "true",
        _ => digits,
    };
    Some(Term::Literal { type_name, value: value.into() })
}

fn starts_with_number(text: &str) -> bool {
    text.strip_prefix('-').unwrap_or(text).starts_with(|first: char| first.is_ascii_digit())
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

struct Parser<'a> {
    rest: &'a str,
    /// How many brackets are open.
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Moves past `text` if it comes next, after any spaces.
    fn eat(&mut self, text: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(text);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|next| !test(next)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn skip_past(&mut self, end: char) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    fn rest_as_token(&mut self) -> Part {
        Part::Token(std::mem::take(&mut self.rest).split_whitespace().collect())
    }

    /// Reads up to the next comma or closing bracket.
    fn parts(&mut self) -> Vec<Part> {
        let mut parts = Vec::new();
        loop {
            self.rest = self.rest.trim_start();
            match self.rest.chars().next() {
                None | Some(',' | ')' | '>') => return parts,
                Some(_) if self.depth > MAX_DEPTH => parts.push(self.rest_as_token()),
                Some(next) => parts.push(self.part(next)),
            }
        }
    }

    fn part(&mut self, next: char) -> Part {
        if starts_with_number(self.rest) {
            let sign = if self.eat("-") { "-" } else { "" };
            return Part::Token(format!("{sign}{}", self.take_while(is_word_character)));
        }
        if let Some(first) = self.component() {
            return Part::Path(self.path_after(first));
        }
        if self.eat("(") {
            return Part::Parenthesized(self.list(")"));
        }
        self.rest = &self.rest[next.len_utf8()..];
        Part::Token(next.into())
    }

    /// Reads terms up to the bracket `close`. An empty parameter pack leaves empty terms, which are dropped.
    fn list(&mut self, close: &str) -> Vec<Term> {
        self.depth += 1;
        let mut terms = Vec::new();
        loop {
            let mut parts = self.parts();
            // Between parentheses, this is an operator of an expression.
            while close == ")" && self.eat(">") {
                parts.push(Part::Token(">".into()));
                parts.extend(self.parts());
            }
            if !parts.is_empty() {
                terms.push(Term::from_parts(parts));
            }
            if !self.eat(",") {
                self.eat(close);
                self.depth -= 1;
                return terms;
            }
        }
    }

    fn path_after(&mut self, first: Component) -> Vec<Component> {
        let mut path = vec![first];
        while self.eat("::") {
            // Only GNU says that a lambda is in a default argument.
            if self.eat("{default arg#") {
                self.skip_past('}');
                continue;
            }
            let Some(next) = self.component() else { break };
            path.push(next);
        }
        path
    }

    fn component(&mut self) -> Option<Component> {
        if self.eat("(anonymous namespace)") || self.eat(ANONYMOUS_NAMESPACE) {
            return Some(Component::named(ComponentName::Word(ANONYMOUS_NAMESPACE.into())));
        }
        if let Some(unnamed) = self.lambda_or_unnamed_type() {
            return Some(unnamed);
        }
        let mut component = Component::named(ComponentName::Word(self.identifier()?));
        while self.eat("[abi:") {
            self.skip_past(']');
        }
        component.arguments = self.eat("<").then(|| self.list(">"));
        if !self.rest.trim_start().starts_with("(anonymous namespace)") {
            component.parameters = self.parameters();
        }
        // In deeply nested lambdas, our demangler moves a call operator's parameters into the lambda's.
        if component.word() == Some("operator()") {
            component.parameters.get_or_insert_default();
        }
        if component.parameters.is_some() {
            component.qualifiers = self.qualifiers();
        }
        Some(component)
    }

    /// GNU writes `{lambda(int)#2}` and `{unnamed type#2}`. LLVM writes `'lambda0'(int)` and `'unnamed0'`.
    fn lambda_or_unnamed_type(&mut self) -> Option<Component> {
        if self.eat("{unnamed type") {
            return Some(Component::named(ComponentName::UnnamedType(self.gnu_number())));
        }
        if self.eat("'unnamed") {
            return Some(Component::named(ComponentName::UnnamedType(self.llvm_number())));
        }
        let llvm_number = self.eat("'lambda").then(|| self.llvm_number());
        if llvm_number.is_none() && !self.eat("{lambda") {
            return None;
        }
        // Tools name a lambda's own template parameters differently, so all that counts is that it has some.
        let is_template = self.eat("<");
        if is_template {
            self.list(">");
        }
        let (is_template, parameters) = if self.eat(TEMPLATE_LAMBDA_MARK) {
            (true, Some(self.list(")")))
        } else {
            (is_template, self.parameters().or(Some(Vec::new())))
        };
        let number = llvm_number.unwrap_or_else(|| self.gnu_number());
        let arguments = is_template.then(Vec::new);
        Some(Component { arguments, parameters, ..Component::named(ComponentName::Lambda(number)) })
    }

    fn gnu_number(&mut self) -> u64 {
        self.eat("#");
        let number = self.take_while(|next| next.is_ascii_digit()).parse().unwrap_or(1);
        self.eat("}");
        number
    }

    /// LLVM's first has no number, and its second has 0.
    fn llvm_number(&mut self) -> u64 {
        let number = self.take_while(|next| next.is_ascii_digit()).parse();
        self.eat("'");
        number.map_or(1, |number: u64| number.saturating_add(2))
    }

    fn identifier(&mut self) -> Option<String> {
        self.rest = self.rest.trim_start();
        let tilde = if self.rest.starts_with('~') && self.rest[1..].starts_with(is_word_character) { "~" } else { "" };
        self.eat(tilde);
        let word = self.take_while(is_word_character);
        match word {
            "" => None,
            "operator" => Some(format!("operator{}", self.operator())),
            // GNU numbers a generic lambda's parameters.
            "auto" if self.rest.strip_prefix(':').is_some_and(starts_with_number) => {
                self.eat(":");
                self.take_while(|next| next.is_ascii_digit());
                Some(word.into())
            }
            _ => Some(format!("{tilde}{word}")),
        }
    }

    /// What follows the word `operator`.
    fn operator(&mut self) -> String {
        const SIGNS: [&str; 13] = ["()", "[]", "->*", "->", "<=>", "<<=", ">>=", "<<", ">>", "<=", ">=", "<", ">"];
        if let Some(sign) = SIGNS.into_iter().find(|sign| self.eat(sign)) {
            return sign.into();
        }
        let other_sign = self.take_while(|next| "+-*/%^&|~!=,".contains(next));
        if !other_sign.is_empty() {
            return other_sign.into();
        }
        // A conversion, `new` or `delete`.
        self.take_while(|next| next != '(').split_whitespace().fold(String::new(), |words, word| words + " " + word)
    }

    fn parameters(&mut self) -> Option<Vec<Term>> {
        let mut parameters = self.eat("(").then(|| self.list(")"))?;
        // VTune writes an empty list as `(void)`.
        if matches!(&parameters[..], [only] if super::key::whole_list(std::slice::from_ref(only)) == "void") {
            parameters.clear();
        }
        Some(parameters)
    }

    /// Those of a method that encloses the next component.
    fn qualifiers(&mut self) -> String {
        let start = self.rest;
        let mut qualifiers = String::new();
        while let Some(found) = ["const", "volatile", "&"].into_iter().find(|qualifier| self.eat(qualifier)) {
            qualifiers += found;
        }
        if self.rest.is_empty() || self.rest.trim_start().starts_with("::") {
            return qualifiers;
        }
        self.rest = start;
        String::new()
    }
}
