//! Turns a run's cells into its verdict. Nothing else decides one.

use farm_model::{Arch, Cause, Cell, Check, Checked, Conclusion, Gap, Verdict};

/// `required` are the architectures on which everything must have run.
pub fn of(cells: &[Cell], required: &[Arch]) -> Verdict {
    let checks = || cells.iter().flat_map(|cell| &cell.checks);
    if checks().any(|checked| checked.has_failed() && !checked.is_excused) {
        Verdict::Regressed
    } else if checks().flat_map(Checked::gaps).any(Gap::leaves_the_run_incomplete)
        || !cells.iter().any(proves_something)
        || required.iter().any(|&arch| !ran_fully_on(cells, arch))
    {
        Verdict::Incomplete
    } else {
        Verdict::Clean
    }
}

/// A build alone is proof enough where nothing more could be tried, and not where more was tried in vain.
pub fn proves_something(cell: &Cell) -> bool {
    let mut built = false;
    let mut tried_in_vain = false;
    for checked in &cell.checks {
        match checked.conclusion() {
            Conclusion::Passed(_) if checked.check == Check::Build => built = true,
            Conclusion::Passed(_) | Conclusion::Failed { .. } => return true,
            Conclusion::Inconclusive(gap) => tried_in_vain |= gap.reason.cause() != Cause::Hardware,
        }
    }
    built && !tried_in_vain
}

pub fn ran_fully_on(cells: &[Cell], arch: Arch) -> bool {
    // PTX may have run on another GPU.
    let is_the_same = |own: Arch| own.capability() == arch.capability() && own.has_ptx() == arch.has_ptx();
    let own = || cells.iter().filter(|cell| cell.arch.is_some_and(is_the_same));
    let mut gaps = own().flat_map(|cell| &cell.checks).flat_map(Checked::gaps);
    let is_harmless =
        |gap: &Gap| matches!(gap.reason.cause(), Cause::NotApplicable | Cause::Undecided | Cause::Toolchain);
    own().any(proves_something) && gaps.all(is_harmless)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::{Clean, Incomplete, Regressed};
    use farm_model::{Evidence, Finding, Kind, Reason, Status};

    /// Every way in which a check can end.
    #[derive(Clone, Copy, Debug)]
    enum End {
        Passed,
        Failed,
        Excused,
        Farm,
        Unfinished,
        Skipped,
        Lost,
        Blocked,
        Hardware,
        NotApplicable,
        Undecided,
    }

    fn checked(check: Check, end: End) -> Checked {
        let passed = Checked::new(check, Ok(Evidence::RanToEnd));
        let reason = match end {
            End::Passed => return passed,
            End::Failed => {
                return Checked { findings: vec![(Status::New, Finding::new(Kind::Race, "", ""))], ..passed };
            }
            End::Excused => return Checked { is_excused: true, ..checked(check, End::Failed) },
            End::Farm => Reason::FarmFault(String::new()),
            End::Unfinished => Reason::CutLog,
            End::Skipped | End::Lost => Reason::Skipped(String::new()),
            End::Blocked => Reason::DoesNotBuild,
            End::Hardware => Reason::NoGpu,
            End::NotApplicable => Reason::NothingToBuild,
            End::Undecided => Reason::Undecided(1),
        };
        Checked::inconclusive(check, Gap { reason, worked_at_base: matches!(end, End::Lost) })
    }

    fn cell(checks: &[(Check, End)]) -> Cell {
        let checks = checks.iter().map(|&(check, end)| checked(check, end)).collect();
        Cell::new("case", "sm_90".parse().ok(), checks)
    }

    /// The verdict of a check that ends so: alone, after its build, beside another cell's pass, and there if required.
    const TABLE: [(End, [Verdict; 4]); 11] = [
        (End::Passed, [Clean, Clean, Clean, Clean]),
        (End::Failed, [Regressed, Regressed, Regressed, Regressed]),
        (End::Excused, [Clean, Clean, Clean, Clean]),
        (End::Farm, [Incomplete, Incomplete, Incomplete, Incomplete]),
        (End::Unfinished, [Incomplete, Incomplete, Incomplete, Incomplete]),
        (End::Lost, [Incomplete, Incomplete, Incomplete, Incomplete]),
        (End::Skipped, [Incomplete, Incomplete, Clean, Incomplete]),
        (End::Blocked, [Incomplete, Incomplete, Clean, Incomplete]),
        (End::Hardware, [Incomplete, Clean, Clean, Incomplete]),
        (End::NotApplicable, [Incomplete, Incomplete, Clean, Clean]),
        (End::Undecided, [Incomplete, Incomplete, Clean, Clean]),
    ];

    #[test]
    fn each_end_of_a_check_in_each_company() {
        for (end, expected) in TABLE {
            let beside_a_pass = [cell(&[(Check::Run, end)]), cell(&[(Check::Run, End::Passed)])];
            let verdicts = [
                of(&beside_a_pass[..1], &[]),
                of(&[cell(&[(Check::Build, End::Passed), (Check::Run, end)])], &[]),
                of(&beside_a_pass, &[]),
                of(&beside_a_pass, &["sm_90a".parse().unwrap()]),
            ];
            assert_eq!(verdicts, expected, "{end:?}");
        }
    }

    #[test]
    fn of_any_two_ends_beside_a_pass_the_worse_decides() {
        let rank = |verdict: &Verdict| [Clean, Incomplete, Regressed].iter().position(|other| other == verdict);
        for (one, [_, _, with_one, _]) in TABLE {
            for (other, [_, _, with_other, _]) in TABLE {
                let cells = [one, other, End::Passed].map(|end| cell(&[(Check::Run, end)]));
                assert_eq!(of(&cells, &[]), std::cmp::max_by_key(with_one, with_other, rank), "{one:?} {other:?}");
            }
        }
    }

    #[test]
    fn nothing_at_all_and_a_required_architecture_without_a_cell_are_incomplete() {
        assert_eq!([of(&[], &[]), of(&[cell(&[])], &[])], [Incomplete; 2]);
        assert_eq!(of(&[cell(&[(Check::Run, End::Passed)])], &["sm_120".parse().unwrap()]), Incomplete);
    }
}
