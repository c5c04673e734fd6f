//! Says what a hunt has been through, and what it is unsure of.

use crate::{gaps::some_of, report::Report};
use farm_model::{
    hunt::{Doubt, Question},
    text::{counted, grouped},
};

pub const QUESTIONS: &str = "Questions (these may be no bugs, and count for nothing)";

pub fn describe(question: &Question) -> String {
    let doubt = match question.doubt {
        Doubt::Precondition => "crashes, hangs or has undefined behaviour. Are these inputs allowed?",
        Doubt::Unspecified => "differs from the standard library at an edge. Is it meant to agree there?",
        Doubt::OtherMeaning => "differs from its namesake in the standard library. Does it mean the same?",
        Doubt::Withdrawn => "no longer compiles in this use. Was that taken away on purpose?",
        Doubt::InAKernel => "gives another result in a kernel than on the host. Are these inputs allowed?",
        Doubt::Changed => "gives another result than before. Is that a fix?",
    };
    format!("{} {doubt}", question.subject)
}

impl Report {
    pub fn questions(&self) -> &[Question] {
        self.hunt.as_ref().map_or(&[], |hunt| &hunt.questions)
    }

    /// "Hunted through 40 of 2,100 headers. The next hunt goes on with the others."
    pub(crate) fn hunt_in_words(&self) -> Option<String> {
        let hunt = self.hunt.as_ref().filter(|hunt| hunt.of > 0)?;
        let mut sentences =
            vec![format!("Hunted through {} of {}.", grouped(hunt.headers.len()), counted(hunt.of, "header"))];
        sentences
            .extend((!hunt.unparsed.is_empty()).then(|| format!("clang cannot parse {}.", some_of(&hunt.unparsed))));
        Some(sentences.join(" "))
    }
}
