//! Says whether a bisection has a culprit, a range or nothing, and lists its evidence as a check would.

use crate::{
    attribution::attribute,
    judgement::{About, Answer, Judgement, Searched},
};
use farm_model::{Bisection, Cell, Checked, Evidence, Status, Verdict};
use farm_plan::sources::bisect::result::{BisectionResult, CulpritStep, Difference, Record, Stop};

pub(crate) fn judge(bisection: &Bisection, result: BisectionResult) -> Judgement {
    let mut judgement = Judgement::default();
    for culprit in result.record.iter().flat_map(|record| &record.culprits) {
        judgement.add_entries(&cell_of(bisection, culprit), culprit.target.case.algorithm.clone());
    }
    judgement.sort_changes();
    attribute(&mut judgement, &[], &[]);
    let steps = steps(bisection, &result);
    let answer = match result.stop {
        _ if steps.is_empty() => Answer::Invalid,
        Some(_) => Answer::Range,
        None => Answer::Found,
    };
    if answer == Answer::Found {
        judgement.verdict = if bisection.finds_fix { Verdict::Clean } else { Verdict::Regressed };
    }
    let suspects = result.record.as_ref().and_then(|record| record.suspects.as_ref());
    let confidence = suspects.filter(|_| answer != Answer::Invalid).map_or(0.0, |suspects| suspects.confidence);
    Judgement { about: About::Bisection(Searched { answer, steps, confidence, result }.into()), ..judgement }
}

fn steps(bisection: &Bisection, result: &BisectionResult) -> Vec<usize> {
    // What the search made of such ends means nothing.
    let has_false_ends = matches!(result.stop, Some(Stop::GoodEndIsFlaky | Stop::EndsEquallyFast(_)));
    let Some(Record { suspects: Some(suspects), culprits, .. }) = result.record.as_ref().filter(|_| !has_false_ends)
    else {
        return Vec::new();
    };
    if !culprits.is_empty() {
        return culprits.iter().map(|culprit| culprit.step).collect();
    }
    let mut steps = suspects.steps.clone();
    steps.sort_by_key(|&step| bisection.position(step));
    steps
}

fn cell_of(bisection: &Bisection, culprit: &CulpritStep) -> Cell {
    let status = if bisection.finds_fix { Status::Fixed } else { Status::New };
    let mut checked = Checked::new(culprit.difference.check(), Ok(Evidence::RanToEnd));
    checked.kernels.clone_from(&culprit.kernels);
    match &culprit.difference {
        Difference::InBuild(finding) | Difference::InRun { finding, .. } => {
            checked.findings.push((status, finding.clone()))
        }
        Difference::Slower(slower) => {
            checked.rows.push(slower.row.clone());
            checked.gpu = Some(slower.gpu.clone());
        }
    }
    Cell::new(&culprit.target.case.name, Some(culprit.target.arch), vec![checked])
}
