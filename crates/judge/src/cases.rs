//! Finds the case that builds and runs just what a cell stands for.

use farm_model::{Case, Cell, Note, Run, Selected, header::HEADER_CASE};
use farm_probes::probe_case::PROBE_CASE;
use std::{collections::HashMap, sync::Arc};

pub struct Cases<'a> {
    run: &'a Run,
    by_name: HashMap<&'a String, &'a Selected>,
}

impl<'a> Cases<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self {
            run,
            by_name: run
                .cases
                .iter()
                .chain(&run.review.programs)
                .map(|selected| (&selected.case.name, selected))
                .collect(),
        }
    }

    pub fn behind(&self, cell: &Cell) -> Option<Selected> {
        let of_a_suite = cell.member.clone().map(|case| Selected { case, path: None });
        let selected = of_a_suite.or_else(|| self.by_name.get(&cell.case).copied().cloned());
        Some(with_added_flags(selected.or_else(|| made_case(self.run, cell))?, cell))
    }
}

fn with_added_flags(mut selected: Selected, cell: &Cell) -> Selected {
    for note in cell.checks.iter().flat_map(|checked| &checked.notes) {
        if let Note::AddedFlags(flags) = note {
            Arc::make_mut(&mut selected.case).config.flags.extend_from_slice(flags);
        }
    }
    selected
}

/// The case of a header or a probe, which the run made for itself.
fn made_case(run: &Run, cell: &Cell) -> Option<Selected> {
    let project = &run.project.name;
    let case = match cell.case.strip_prefix(PROBE_CASE) {
        Some(name) => farm_probes::probe_case::named(run.review.sweep.as_ref()?, project, name, &[cell.arch?]).ok()?,
        None => {
            let name = cell.case.strip_prefix(HEADER_CASE)?;
            Case::for_header(project, name, vec![cell.arch?], run.review.headers.first()?.files.clone())
        }
    };
    Some(Selected { case: case.into(), path: None })
}
