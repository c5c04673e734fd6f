//! Plans the cell of a changed header that no case reads.

use crate::{
    cell::{Revisions, build, without_outcome},
    checks::{self, context::Context, coverage},
    ledger::{Ledger, Missing},
};
use farm_model::{
    Arch, Built, Case, Cell, Check, Checked, Finding, HeaderCheck, Kind, Note, Reason, Run, Source, Status,
    finding::difference_after, header::HEADER_CASE,
};
use std::sync::Arc;

/// `None` while a build is outstanding.
pub(super) fn examine<'a>(
    run: &'a Run,
    header: &HeaderCheck,
    arch: Arch,
    revisions: Revisions<'a>,
    ledger: &mut Ledger<'a>,
) -> Option<Cell> {
    match try_routes(run, header, arch, revisions, ledger) {
        Ok(cell) => Some(cell),
        Err(missing) => Some(own_cell(header, arch, without_outcome(Check::Build, missing)?)),
    }
}

fn own_cell(header: &HeaderCheck, arch: Arch, checked: Checked) -> Cell {
    Cell::new(&format!("{HEADER_CASE}{}", header.routes[0]), Some(arch), vec![checked])
}

/// The first route that shows something decides: head compiles and reads the header, or only base compiles.
fn try_routes<'a>(
    run: &'a Run,
    header: &HeaderCheck,
    arch: Arch,
    revisions: Revisions<'a>,
    ledger: &mut Ledger<'a>,
) -> Result<Cell, Missing<'a>> {
    let at_base = revisions.base;
    let mut first_error = None;
    for (index, route) in header.routes.iter().enumerate() {
        let case = Arc::new(Case::for_header(&run.project.name, route, vec![arch], header.files.clone()));
        let is_new_and_alone = header.is_added && index == 0;
        let revisions = Revisions { base: revisions.base.filter(|_| !is_new_and_alone), ..revisions };
        let context = build(run, &case, arch, revisions, 0.0, ledger)?;
        let errors = &context.head.built.findings;
        let reach = coverage::reach_of(&context, ledger);
        let decides = match context.base {
            _ if context.head.code().is_some() => reach.iter().any(|own| own.file == header.path),
            Some(base) => base.code().is_some(),
            // A new header that no other includes is for users to include.
            None if header.routes.len() > 1 || errors.iter().any(|error| is_by_design(error, &context)) => false,
            None => !failed_under_an_old_name(header, &context, at_base, ledger)?,
        };
        if decides {
            let mut checked = checks::examine(Check::Build, &context, ledger)?;
            checked.notes.retain(|note| !matches!(note, Note::Resources(_)));
            return Ok(Cell { reach, ..Cell::new(&case.name, Some(arch), vec![checked]) });
        }
        first_error = first_error.or(errors.first().map(|error| error.title.clone()));
    }
    let why = first_error.unwrap_or_else(|| "the compiler did not list it among what it read".into());
    Ok(own_cell(header, arch, Checked::inconclusive(Check::Build, Reason::HeaderDoesNotBuild(why))))
}

fn failed_under_an_old_name<'a>(
    header: &HeaderCheck,
    cell: &Context,
    base: Option<&Source>,
    ledger: &mut Ledger<'a>,
) -> Result<bool, Missing<'a>> {
    let Some(base) = base else { return Ok(false) };
    let Context { run, target, head, .. } = cell;
    let job = |name: &String| {
        let case = Case::for_header(&run.project.name, name, vec![target.arch], header.files.clone());
        run.build(&run.target(&Arc::new(case), target.arch), base)
    };
    let has_the_same_errors = |old: &Built| {
        let errors = difference_after(&run.review.renames, &old.findings, &head.built.findings);
        errors.iter().all(|(status, _)| *status != Status::New)
    };
    Ok(ledger.ask_all(header.old_names.iter().map(job))?.into_iter().any(has_the_same_errors))
}

/// The header says that it needs something else, or includes a library that the farm lacks.
fn is_by_design(error: &Finding, cell: &Context) -> bool {
    let missing = error.title.split_once(": No such file").map(|(name, _)| format!("/include/{name}"));
    let lacks_a_library = missing.is_some_and(|path| !cell.target.project.owns_header(&path));
    error.kind == Kind::CompileError && (error.title.starts_with("#error") || lacks_a_library)
}
