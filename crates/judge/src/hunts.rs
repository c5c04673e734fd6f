//! Sets aside what a hunt has seen that may be no bug.

use farm_model::{
    Cell, Detail, Finding, Gap, Kind, Reason, Run,
    derived::Fact,
    hunt::{Doubt, Hunted, Question},
    symbols::{is_one_function, names_a_narrow_float, names_an_odd_complex},
};

/// `None` unless the run is a hunt.
pub(crate) fn sum_up(run: &Run, cells: &mut Vec<Cell>) -> Option<Hunted> {
    run.review.hunt.as_ref()?;
    let of_cell =
        |cell: &Cell| if let Detail::Hunt(_, hunted) = &cell.detail { Some((**hunted).clone()) } else { None };
    let mut hunted = cells.iter().find_map(of_cell).unwrap_or_default();
    let question_in = |cell: &Cell| withdrawn(run, cell).or_else(|| perhaps_corrected(cell));
    hunted.questions.extend(cells.iter().filter_map(question_in));
    cells.retain(|cell| question_in(cell).is_none());
    let is_a_finding = |question: &Question| cells.iter().any(|cell| subject_of(cell) == question.subject);
    let mut asked = Vec::new();
    for question in std::mem::take(&mut hunted.questions) {
        let is_the_same =
            |other: &Question| is_one_function(&other.subject, &question.subject) && other.doubt == question.doubt;
        if !is_a_finding(&question) && !asked.iter().any(is_the_same) {
            asked.push(question);
        }
    }
    hunted.questions = asked;
    // Every hunt ends with its budget, and the next one goes on.
    let is_usual = |gap: &Gap| gap.is_thin_evidence() || matches!(gap.reason, Reason::NoTimeToConfirm(_));
    for cell in cells {
        cell.checks.iter_mut().for_each(|checked| checked.left_out.retain(|gap| !is_usual(gap)));
        cell.checks.retain(|checked| checked.has_failed() || !checked.proof.as_ref().is_err_and(is_usual));
    }
    Some(hunted)
}

fn subject_of(cell: &Cell) -> &str {
    if let Detail::Use(derived) = &cell.detail { &derived.subject } else { &cell.case }
}

/// Between releases, libraries take names and overloads away on purpose. The error is then in the use, and not in them.
fn withdrawn(run: &Run, cell: &Cell) -> Option<Question> {
    let (_, Finding { kind, file, title, .. }) = cell.checks.iter().flat_map(|checked| &checked.findings).next()?;
    let code = if let Detail::Use(derived) = &cell.detail { format!("{}\n", derived.code) } else { String::new() };
    let is_in_the_use = !run.project.has_in_its_folders(file) || names_an_odd_complex(&code);
    (*kind == Kind::CompileError && is_in_the_use).then(|| Question {
        subject: subject_of(cell).into(),
        doubt: Doubt::Withdrawn,
        code: format!("{code}// {title}"),
    })
}

/// What mirrors the standard library is judged by that, and not by its own past. Short floats gain accuracy all the time.
fn perhaps_corrected(cell: &Cell) -> Option<Question> {
    let Detail::Use(derived) = &cell.detail else { return None };
    let may_be_a_fix = derived.subject.contains("::std::")
        || names_a_narrow_float(&derived.code)
        || names_an_odd_complex(&derived.code);
    (derived.fact == Fact::Value && may_be_a_fix).then(|| Question {
        subject: derived.subject.clone(),
        doubt: Doubt::Changed,
        code: derived.code.clone(),
    })
}
