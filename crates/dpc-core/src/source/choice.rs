//! Which frame of a chain is the answer.

use serde::{Deserialize, Serialize};

use super::{Origin, SourceFile};

/// How an answer was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Via {
    /// The innermost frame is the user's.
    Direct,
    /// An outer frame is the user's.
    Inline,
    /// Where the innermost function that the user wrote is declared.
    Function,
    /// The one user site whose call leads here.
    Call,
    /// No user line explains the instruction.
    None,
}

impl Via {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Inline => "inline",
            Self::Function => "function",
            Self::Call => "call",
            Self::None => "none",
        }
    }
}

/// What the choice needs to know of a frame.
pub struct Candidate<'a> {
    pub file: &'a SourceFile,
    pub line: u32,
    /// Where its function is declared.
    pub declared_in: Option<&'a SourceFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// Position in the chain, innermost first.
    pub frame: usize,
    /// Never `Call`, which takes more than the chain to find.
    pub via: Via,
}

/// `None` where no frame has a line and the user wrote none of the functions.
pub fn choose(chain: &[Candidate<'_>]) -> Option<Choice> {
    let users = |file_of: &dyn Fn(&Candidate<'_>) -> Option<(Origin, bool)>| {
        let in_project = chain.iter().position(|frame| file_of(frame) == Some((Origin::User, true)));
        in_project.or_else(|| chain.iter().position(|frame| file_of(frame) == Some((Origin::User, false))))
    };
    if let Some(frame) = users(&|frame| (frame.line > 0).then_some((frame.file.origin, frame.file.in_project))) {
        return Some(Choice { frame, via: if frame == 0 { Via::Direct } else { Via::Inline } });
    }
    if let Some(frame) = users(&|frame| frame.declared_in.map(|file| (file.origin, file.in_project))) {
        return Some(Choice { frame, via: Via::Function });
    }
    chain.iter().position(|frame| frame.line > 0).map(|frame| Choice { frame, via: Via::None })
}
