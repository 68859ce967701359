//! Writes a parsed name as a key that is equal for all of its spellings.

use super::syntax::{Component, ComponentName, Part, Term};

/// How much of a name its key has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Whole,
    /// VTune prints a function template's return type as its first parameter. This leaves that one out.
    WithoutReturnParameter,
    /// Demanglers disagree on parameters that come from packs, or from an outer template.
    WithoutFunctionParameters,
    /// Lambdas lose their parameters too.
    WithoutParameters,
}

pub fn key(term: &Term, detail: Detail) -> String {
    let mut writer = KeyWriter { detail, key: String::new() };
    match term.as_path() {
        Some(path) => writer.path(path, true),
        None => writer.term(term),
    }
    writer.key
}

pub fn whole_list(terms: &[Term]) -> String {
    let mut writer = KeyWriter { detail: Detail::Whole, key: String::new() };
    writer.list("", terms, "");
    writer.key
}

struct KeyWriter {
    detail: Detail,
    key: String,
}

impl KeyWriter {
    fn is_loose(&self) -> bool {
        matches!(self.detail, Detail::WithoutFunctionParameters | Detail::WithoutParameters)
    }

    fn list(&mut self, open: &str, terms: &[Term], close: &str) {
        self.key += open;
        for (index, term) in terms.iter().enumerate() {
            if index > 0 {
                self.key.push(',');
            }
            self.term(term);
        }
        self.key += close;
    }

    fn term(&mut self, term: &Term) {
        let parts = match term {
            // People leave out a literal's type.
            Term::Literal { value, .. } if self.is_loose() => return self.key += value,
            Term::Literal { type_name, value } => return self.key.extend(["(", type_name, ")", value]),
            Term::Type(parts) => parts,
        };
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                self.key.push(' ');
            }
            match part {
                Part::Path(path) => self.path(path, false),
                Part::Token(token) => self.key += token,
                Part::Parenthesized(terms) => self.list("(", terms, ")"),
            }
        }
    }

    fn path(&mut self, path: &[Component], is_whole_name: bool) {
        for (index, component) in path.iter().enumerate() {
            if index > 0 {
                self.key += "::";
            }
            // Parameters at the end of a template's argument are those of a function type.
            let may_be_function = is_whole_name || index + 1 < path.len();
            self.component(component, may_be_function);
        }
    }

    fn component(&mut self, component: &Component, may_be_function: bool) {
        match &component.name {
            ComponentName::Word(word) => self.key += word,
            ComponentName::Lambda(number) => self.key += &format!("{{lambda#{number}}}"),
            ComponentName::UnnamedType(number) => self.key += &format!("{{unnamed#{number}}}"),
        }
        if let Some(arguments) = &component.arguments {
            self.list("<", arguments, ">");
        }
        let Some(mut parameters) = component.parameters.as_deref() else { return };
        let is_lambda = component.word().is_none();
        let is_function = may_be_function && !is_lambda;
        match self.detail {
            Detail::WithoutFunctionParameters | Detail::WithoutParameters if is_function => return,
            Detail::WithoutParameters if is_lambda => return,
            Detail::WithoutReturnParameter if is_function && component.arguments.is_some() => {
                parameters = parameters.get(1..).unwrap_or_default();
            }
            _ => {}
        }
        self.list("(", parameters, ")");
        self.key += &component.qualifiers;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_of(name: &str, detail: Detail) -> String {
        key(&Term::of_name(name), detail)
    }

    #[test]
    fn a_function_or_a_null_pointer_as_an_argument_has_one_key() {
        for (mangled, spelled) in [
            ("_ZTS5bcastIXadL_ZL6op_addffEEE", "bcast<&(op_add(float, float))>"),
            ("_ZTS5bcastIXadL_Z2opIfET_S1_EEE", "bcast<&(float op<float>(float))>"),
            ("_ZTS4takeIDnE", "take<decltype(nullptr)>"),
            ("_ZTS4takeIDnE", "take<std::nullptr_t>"),
        ] {
            assert_eq!(key_of(mangled, Detail::Whole), key_of(spelled, Detail::Whole));
        }
    }

    #[test]
    fn a_template_lambda_is_never_taken_for_a_generic_one() {
        let loose = |name| key_of(name, Detail::WithoutParameters);
        let template = loose("_ZTSZZ4mainENKUlTyT_E_clIiEEDaS_EUlvE_");
        assert_eq!(template, loose("main::{lambda<typename $T0>($T0)#1}::operator()<int>(int) const::{lambda()#1}"));
        assert_eq!(template, loose("auto main::'lambda'<typename $T>($T)::operator()<int>($T) const::'lambda'()"));
        assert_ne!(template, loose("_ZTSZZ4mainENKUlT_E_clIiEEDaS_EUlvE_"));
    }
}
